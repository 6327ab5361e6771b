# Rscript sequence.R FILE REPLICATES: prints the seconds that each step of sequence.py takes in psych and lavaan.
arguments <- commandArgs(trailingOnly = TRUE)
options(warn = -1, mc.cores = parallel::detectCores())
timed <- function(step) cat(system.time(suppressMessages(capture.output(invisible(step))))[["elapsed"]], "\n")

timed({
  library(psych); library(GPArotation); library(lavaan)
  data <- na.omit(read.csv(arguments[1]))
})
first <- data[1:1500, ]
second <- data[-(1:1500), ]
shorter <- data[, -1]
model <- function(without = "") {
  items <- sapply(split(names(data), rep(0:4, each = 5)), function(scale) paste(setdiff(scale, without), collapse = " + "))
  paste0("f", 0:4, " =~ ", items, collapse = "\n")
}
# The baseline, which is several times as quick as psych's own bootstrap.
bootstrap <- function(rows) {
  x <- as.matrix(rows)
  parallel::mclapply(seq_len(as.integer(arguments[2])), function(i) {
    fit <- factanal(covmat = cor(x[sample.int(nrow(x), replace = TRUE), ]), factors = 5, rotation = "none")
    oblimin(unclass(fit$loadings))$loadings
  })
}

timed(list(KMO(data), cortest.bartlett(data), mardia(data, plot = FALSE)))
timed(fa.parallel(data, fa = "pc", n.iter = 100, plot = FALSE))
timed(fa(data, 5))
timed(fa(data, 6))
timed(fa(data, 4))
timed(fa(shorter, 5))
timed(fa(first, 5))
timed(fa(data, 5, fm = "ml"))
timed(fa(shorter, 5, fm = "ml"))
timed(bootstrap(data))
timed(bootstrap(first))
timed(bootstrap(shorter))
timed(factor.scores(data, fa(data, 5), method = "Thurstone"))
timed(fitMeasures(cfa(model(), second)))
timed(fitMeasures(cfa(paste0(model(), "\n", names(data)[16], " ~~ ", names(data)[17]), second)))
timed(fitMeasures(cfa(model(without = names(data)[25]), second)))
