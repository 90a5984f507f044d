# DHARMa's residuals and tests of the arrays in a binary file. Prints each step's CPU seconds in each run.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(arguments[2])
table <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), nrow = rows, byrow = TRUE)
observed <- table[, 1]
simulated <- table[, -1]
suppressPackageStartupMessages(library(DHARMa))
invisible(loadNamespace("qgam"))
seconds <- function(step) sum(system.time(step)[c("user.self", "sys.self")])
for (run in seq_len(as.integer(arguments[3]))) {
  making <- seconds(residuals <- createDHARMa(simulated, observed, rowMeans(simulated), integerResponse = FALSE))
  basic <- seconds({
    testUniformity(residuals, plot = FALSE)
    testDispersion(residuals, plot = FALSE)
    testOutliers(residuals, type = "binomial", plot = FALSE)
  })
  quantiles <- seconds(testQuantiles(residuals, plot = FALSE))
  cat("\nresult", making, basic, quantiles, as.character(packageVersion("DHARMa")), "\n")
}
