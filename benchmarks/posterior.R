# Rscript posterior.R FILE FACTORS DRAWS CORES OUT: prints the seconds that MCMCfactanal takes for a chain of DRAWS on
# each core, without its burn-in, and writes the communalities of the draws to OUT. The priors are jaxfa's defaults.
arguments <- commandArgs(trailingOnly = TRUE)
x <- as.matrix(na.omit(read.csv(arguments[1])))
k <- as.integer(arguments[2])
draws <- as.integer(arguments[3])
cores <- as.integer(arguments[4])
suppressMessages(library(MCMCpack))

# Each chain starts at the maximum of the likelihood, so it needs no burn-in.
start <- factanal(covmat = cor(x), factors = k, rotation = "none")
chain <- function(seed) {
  found <- MCMCfactanal(
    x, k, burnin = 0, mcmc = draws, seed = seed, L0 = 1, a0 = 2, b0 = 0.2,
    lambda.start = matrix(start$loadings, ncol(x)), psi.start = start$uniquenesses
  )
  common <- t(rowsum(t(found[, seq_len(ncol(x) * k)]^2), rep(seq_len(ncol(x)), each = k)))
  common / (common + found[, -seq_len(ncol(x) * k)])
}
taken <- system.time(chains <- parallel::mclapply(seq_len(cores), chain, mc.cores = cores))
write.csv(do.call(rbind, chains), arguments[5], row.names = FALSE)
cat("\n", taken[["elapsed"]], "\n")
