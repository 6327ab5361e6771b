# Writes values.json: what R makes of the Holzinger and Swineford data. From the checkout, run
#   Rscript tests/reference/make.R
suppressMessages(library(GPArotation))
set.seed(1)
nine <- as.matrix(read.csv("jaxfa/data/holzinger9.csv"))
all24 <- as.matrix(read.csv("jaxfa/data/holzinger24.csv"))
plain <- function(x) unname(unclass(x)[, , drop = FALSE])

ml <- function(r, k) factanal(covmat = r, factors = k, rotation = "none", control = list(opt = list(factr = 10)))
paf <- function(r, k) psych::fa(r, k, fm = "pa", rotate = "none", min.err = 1e-13, max.iter = 1e5)
extraction <- list(
  ml = plain(ml(cor(all24), 4)$loadings),
  minres = plain(paf(cor(all24), 4)$loadings),
  pca = plain(psych::principal(cor(all24), 4, rotate = "none")$loadings),
  pca_covariance = plain(psych::principal(cov(all24), 4, rotate = "none", covar = TRUE)$loadings),
  smc = unname(psych::smc(cor(all24))),
  overfactored_ml_discrepancy = lapply(5:8, function(k) unname(ml(cor(all24), k)$criteria["objective"]))
)

unrotated <- extraction$ml
target <- ifelse(abs(plain(varimax(unrotated)$loadings)) < 0.25, 0, NA)
rotated <- function(method, ...) {
  found <- method(unrotated, ..., randomStarts = 40, eps = 1e-7, maxit = 1e5)
  list(loadings = plain(found$loadings), phi = if (is.null(found$Phi)) diag(4) else plain(found$Phi))
}
rotation <- list(
  oblimin = rotated(oblimin),
  oblimin_normalised = rotated(oblimin, normalize = TRUE),
  oblimin_gamma = rotated(oblimin, gam = 0.3),
  varimax = rotated(Varimax, normalize = TRUE),
  quartimax = rotated(quartimax, normalize = TRUE),
  equamax = rotated(cfT, kappa = 4 / 48, normalize = TRUE),
  parsimax = rotated(cfT, kappa = 3 / 26, normalize = TRUE),
  cf_varimax = rotated(cfQ, kappa = 1 / 24),
  cf_facparsim = rotated(cfQ, kappa = 1),
  geomin = rotated(geominQ),
  geomin_orthogonal = rotated(geominT, delta = 0.05),
  target = rotated(targetQ, Target = target)
)

# Resampling of the nine tests: ML and oblimin, each fit cold and then matched to the estimate.
refit <- function(rows) plain(oblimin(plain(ml(cor(nine[rows, ]), 3)$loadings), eps = 1e-8, maxit = 1e5)$loadings)
estimate <- refit(1:301)
matched <- function(loadings) {
  overlap <- crossprod(loadings, estimate)
  order <- apply(abs(overlap), 2, which.max)
  stopifnot(!anyDuplicated(order))
  loadings[, order] %*% diag(sign(overlap[cbind(order, 1:3)]))
}
left_out <- simplify2array(lapply(1:301, function(row) matched(refit(-row))))
jackknife <- list(loadings = estimate, se = apply(left_out, 1:2, function(x) sqrt(300 * mean((x - mean(x))^2))))

versions <- sapply(c("base", "psych", "GPArotation"), function(name) format(packageVersion(name)), simplify = FALSE)
values <- list(versions = versions, extraction = extraction, target = target, rotation = rotation, jackknife = jackknife)
jsonlite::write_json(values, "tests/reference/values.json", digits = 8, auto_unbox = TRUE, na = "null")
