# Rscript items.R FILE FACTORS METHOD: prints the wall-clock seconds, the CPU seconds and the log likelihood of one fit
# by mirt, which keeps its default tolerance, its quadrature and its single start.
arguments <- commandArgs(trailingOnly = TRUE)
items <- read.csv(arguments[1])
items <- items[rowSums(!is.na(items)) > 0, ]
suppressMessages(library(mirt))
set.seed(1)
taken <- system.time(
  fit <- mirt(items, as.integer(arguments[2]), "graded", method = arguments[3], verbose = FALSE)
)
cat("\n", taken[["elapsed"]], taken[["user.self"]] + taken[["sys.self"]], sprintf("%.3f", extract.mirt(fit, "logLik")), "\n")
