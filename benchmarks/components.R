# Rscript components.R FILE COMPONENTS: prints the seconds and the deviance of one Poisson fit by glmpca, which keeps
# its default optimiser, its tolerance and its offsets, the logs of the rows' sizes.
arguments <- commandArgs(trailingOnly = TRUE)
counts <- t(as.matrix(read.csv(arguments[1])))
set.seed(1)
taken <- system.time(fit <- glmpca::glmpca(counts, as.integer(arguments[2]), fam = "poi"))
cat("\n", taken[["elapsed"]], sprintf("%.3f", tail(fit$dev, 1)), "\n")
