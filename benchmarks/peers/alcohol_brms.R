# The alcohol model in brms, on CmdStan. Prints sampling seconds, smallest bulk ESS and largest R-hat for each seed.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
formula <- Percentage ~ factor(Grade) + Gender + MedDays + (1 | County)
code <- brms::stancode(formula, data, family = brms::Beta(), backend = "cmdstanr")
model <- cmdstanr::cmdstan_model(cmdstanr::write_stan_file(code), stanc_options = list("O1"))
inputs <- as.list(brms::standata(formula, data, family = brms::Beta()))
for (seed in as.integer(arguments[-1])) {
  fit <- model$sample(inputs, chains = 4, parallel_chains = parallel::detectCores(), seed = seed, refresh = 0)
  table <- fit$summary(c("b", "b_Intercept", "phi", "sd_1"))
  cat("\nresult", fit$time()$total, min(table$ess_bulk), max(table$rhat), "\n")
}
