# One of the regressions in brms, on CmdStan. For each seed, prints its chains' total seconds and smallest ESS.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[2])
family <- brms::student()
if (arguments[1] == "sleep") {
  formula <- Reaction ~ Days + (Days | Subject)
} else if (arguments[1] == "salamanders") {
  formula <- count ~ spp + mined + (1 | site)
  family <- brms::negbinomial()
} else {
  data$y <- log10(as.numeric(sub("[<>]", "", data$rna)))
  data$side <- grepl(">", data$rna) - grepl("<", data$rna)
  formula <- y | cens(side) ~ factor(month) + (1 | patient)
}
code <- brms::stancode(formula, data, family = family, backend = "cmdstanr")
model <- cmdstanr::cmdstan_model(cmdstanr::write_stan_file(code), stanc_options = list("O1"))
inputs <- as.list(brms::standata(formula, data, family = family))
for (seed in as.integer(arguments[-(1:2)])) {
  fit <- model$sample(inputs, chains = 4, parallel_chains = parallel::detectCores(), seed = seed, refresh = 0)
  population <- intersect(c("b", "b_Intercept", "sigma", "nu", "shape", "sd_1", "cor_1"), fit$metadata()$stan_variables)
  cat("\nresult", sum(fit$time()$chains$total), min(fit$summary(population)$ess_bulk), "\n")
}
