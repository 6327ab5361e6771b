# Rscript peers.R JOB FILE FACTORS COUNT CORES: prints the seconds that COUNT runs of a job take.
# The peers keep their default tolerances, which are looser than jaxfa's, and their single start.
arguments <- commandArgs(trailingOnly = TRUE)
everything <- as.matrix(read.csv(arguments[2]))
x <- na.omit(everything)
k <- as.integer(arguments[3])
count <- as.integer(arguments[4])
options(mc.cores = as.integer(arguments[5]), warn = -1)
set.seed(1)

delayedAssign("unrotated", unclass(factanal(covmat = cor(x), factors = k, rotation = "none")$loadings))
delayedAssign("factored", psych::fa(x, k))
delayedAssign("confirmed", lavaan::cfa(Sys.getenv("CFA_MODEL"), as.data.frame(x)))
# lavaan would otherwise lose seconds in trying other markers for scales with reversed items.
by_group <- function(equal, data = as.data.frame(x), ...) {
  lavaan::cfa(Sys.getenv("CFA_MODEL"), data, group = "group", group.equal = equal, bad.marker.crit = 0, ...)
}
delayedAssign("scalar", by_group(c("loadings", "intercepts")))
resample <- function(data) data[sample.int(nrow(data), replace = TRUE), ]
on_all_cores <- function(work) function(times) {
  results <- parallel::mclapply(seq_len(times), function(i) try(work(), silent = TRUE))
  stopifnot(mean(sapply(results, inherits, "try-error")) < 0.5)
}

in_turn <- function(work) function(times) for (i in seq_len(times)) work()

jobs <- list(
  baseline = on_all_cores(function() {
    fit <- factanal(covmat = cor(resample(x)), factors = k, rotation = "none")
    GPArotation::oblimin(unclass(fit$loadings))$loadings
  }),
  geomin = on_all_cores(function() GPArotation::geominQ(unrotated, Tmat = GPArotation::Random.Start(k))),
  psych = function(times) psych::fa(x, k, rotate = "oblimin", n.iter = times),
  draw = on_all_cores(function() eigen(cor(matrix(rnorm(length(x)), nrow(x))), TRUE, only.values = TRUE)),
  adequacy = in_turn(function() {
    r <- psych::corr.test(x, ci = FALSE)$r
    list(psych::KMO(r), psych::cortest.bartlett(r, nrow(x)), psych::mardia(x, plot = FALSE))
  }),
  retention = in_turn(function() capture.output(psych::fa.parallel(x, fa = "pc", n.iter = 100, plot = FALSE))),
  fa = in_turn(function() psych::fa(x, k)),
  indices = in_turn(function() psych::fa(x, k, fm = "ml")),
  scores = in_turn(function() psych::factor.scores(x, factored, method = "Thurstone")),
  reliability = in_turn(function() capture.output(psych::alpha(x, check.keys = TRUE), psych::fa(x, 1, fm = "ml"))),
  higher_order = in_turn(function() psych::schmid(cor(x), k)),
  cfa = function(times) lavaan::bootstrapLavaan(confirmed, R = times, parallel = "multicore", ncpus = getOption("mc.cores")),
  # Its steps are shared among the cores.
  ladder = in_turn(function() {
    steps <- list("", "loadings", c("loadings", "intercepts"), c("loadings", "intercepts", "residuals"))
    fits <- parallel::mclapply(steps, function(equal) list(fit <- by_group(equal), lavaan::fitMeasures(fit)))
    do.call(lavaan::lavTestLRT, c(lapply(fits, `[[`, 1), model.names = list(paste0("step", 1:4))))
  }),
  two_groups = function(times) lavaan::bootstrapLavaan(scalar, R = times, parallel = "multicore", ncpus = getOption("mc.cores")),
  permutation = on_all_cores(function() {
    data <- transform(as.data.frame(x), group = sample(group))
    lapply(c("", "loadings"), function(equal) by_group(equal, data, se = "none", baseline = FALSE)@test[[1]]$stat)
  }),
  spearman = on_all_cores(function() cor(resample(x), method = "spearman")),
  pairwise = on_all_cores(function() cor(resample(everything), use = "pairwise")),
  fiml = on_all_cores(function() lavaan::lavCor(as.data.frame(resample(everything)), missing = "fiml")),
  polychoric = on_all_cores(function() lavaan::lavCor(as.data.frame(resample(x)), ordered = colnames(x))),
  mixed = on_all_cores(function() {
    lavaan::lavCor(as.data.frame(resample(x)), ordered = colnames(x)[apply(x, 2, function(v) length(unique(v)) < 12)])
  })
)

job <- jobs[[arguments[1]]]
if (arguments[1] == "ladder") invisible(lavaan::fitMeasures(scalar))
invisible(loadNamespace("GPArotation"))
# One run in this process loads and compiles the R code before the workers are forked.
invisible(suppressMessages(job(1)))
cat("\n", system.time(suppressMessages(job(count)))[["elapsed"]], "\n")
