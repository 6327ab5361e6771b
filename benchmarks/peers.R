# Rscript peers.R JOB FILE FACTORS COUNT CORES: prints the seconds that COUNT runs of a job take.
# The peers keep their default tolerances, which are looser than jaxfa's, and their single start.
arguments <- commandArgs(trailingOnly = TRUE)
everything <- as.matrix(read.csv(arguments[2]))
x <- na.omit(everything)
k <- as.integer(arguments[3])
count <- as.integer(arguments[4])
options(mc.cores = as.integer(arguments[5]), warn = -1)
set.seed(1)

resample <- function(data) data[sample.int(nrow(data), replace = TRUE), ]
on_all_cores <- function(work) function(times) {
  results <- parallel::mclapply(seq_len(times), function(i) try(work(), silent = TRUE))
  stopifnot(mean(sapply(results, inherits, "try-error")) < 0.5)
}

jobs <- list(
  baseline = on_all_cores(function() {
    fit <- factanal(covmat = cor(resample(x)), factors = k, rotation = "none")
    GPArotation::oblimin(unclass(fit$loadings))$loadings
  }),
  psych = function(times) psych::fa(x, k, rotate = "oblimin", n.iter = times)
)

job <- jobs[[arguments[1]]]
invisible(loadNamespace("GPArotation"))
invisible(suppressMessages(job(if (arguments[1] == "psych") 1 else 2)))
cat("\n", system.time(suppressMessages(job(count)))[["elapsed"]], "\n")
