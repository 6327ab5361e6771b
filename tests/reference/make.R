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
rotated <- function(method, ..., eps = 1e-7, from = unrotated) {
  found <- method(from, ..., randomStarts = 40, eps = eps, maxit = 1e5)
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
  target = rotated(targetQ, Target = target),
  bentler = rotated(bentlerQ),
  infomax = rotated(infomaxQ),
  entropy = rotated(entropy),
  mccammon = rotated(mccammon),
  tandem1 = rotated(tandemI),
  tandem2 = rotated(tandemII),
  oblimax = oblimax(plain(ml(cor(nine), 2)$loadings), eps = 1e-7)[c("loadings", "Phi")] |> lapply(plain) |>
    setNames(c("loadings", "phi")),  # with more factors it collapses
  binormamin = rotated(binormamin),
  varimin = rotated(varimin),
  simplimax = rotated(simplimax),
  bi_quartimin = rotated(bifactorQ),
  bi_geomin = rotated(bigeominQ),
  bi_geomin_orthogonal = rotated(bigeominT),
  lp = rotated(lpQ, eps = 1e-5),
  lp_orthogonal = rotated(lpT, eps = 1e-5),
  # GPArotation takes the first column for the first principal axis.
  cureton_mulaik = rotated(cfQ, kappa = 1 / 24, normalize = "CM", from = unrotated %*% svd(unrotated)$v),
  echelon = list(loadings = plain(echelon(unrotated)$loadings), phi = diag(4))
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

# Items with two to five categories, and gaps, made by the same rules as in tests/support.py.
cuts <- list(c(4, 5, 6), 6, c(1, 2, 3, 4), c(2, 4), 3.5, c(1, 2, 3), c(3.5, 4.5), c(4.5, 5.5, 6.5), 6)
items <- sapply(1:9, function(j) findInterval(nine[, j], cuts[[j]]))
colnames(items) <- colnames(nine)
holed <- function(x) replace(x, (row(x) * (2 * col(x) + 1) + col(x)^2) %% 23 < 2, NA)
both <- cbind(items[, 1:4], nine[, 5:9])
latent <- function(x, ordered, ...) plain(lavaan::lavCor(as.data.frame(x), ordered = ordered, ...))
weights <- 1 + (1:301) %% 4
efa <- function(x, ...) plain(lavaan::efa(as.data.frame(x), nfactors = 3, rotation = "none", se = "none", ...)$loadings)
# Between two measured variables we follow cor(), where lavaan takes each one's mean from all its rows.
mixed_pairwise <- latent(holed(both), colnames(items)[1:4], missing = "pairwise")
mixed_pairwise[5:9, 5:9] <- cor(holed(both)[, 5:9], use = "pairwise")
correlations <- list(
  pairwise = plain(cor(holed(nine), use = "pairwise")),
  pairwise_covariance = plain(cov(holed(nine), use = "pairwise")),
  spearman = plain(cor(nine, method = "spearman")),
  spearman_items = plain(cor(items, method = "spearman")),
  spearman_pairwise = plain(cor(holed(nine), method = "spearman", use = "pairwise")),
  spearman_items_pairwise = plain(cor(holed(items), method = "spearman", use = "pairwise")),
  weighted = plain(cov.wt(nine, weights / sum(weights), cor = TRUE)$cor),
  fiml = latent(holed(nine), NULL, missing = "fiml", em.h1.args = list(tol = 1e-12)),
  fiml_covariance = latent(holed(nine), NULL, missing = "fiml", output = "cov", em.h1.args = list(tol = 1e-12)),
  polychoric = latent(items, colnames(items)),
  polychoric_pairwise = latent(holed(items), colnames(items), missing = "pairwise"),
  mixed = latent(both, colnames(items)[1:4]),
  mixed_pairwise = mixed_pairwise,
  empty_cell = latent(cbind(a = rep(c(0, 1, 1), c(50, 10, 40)), b = rep(c(0, 0, 1), c(50, 10, 40))), c("a", "b")),
  dwls = efa(items, ordered = colnames(items), estimator = "DWLS")
)

# The steps around a fit, by psych.
suppressMessages(library(psych))
keyed <- all24[, 1:6] %*% diag(c(1, -1, 1, 1, 1, -1))
scale <- suppressWarnings(psych::alpha(as.data.frame(keyed), keys = c(1, -1, 1, 1, 1, -1), warnings = FALSE))
factored <- fa(all24, 4, fm = "ml", rotate = "oblimin")
normality <- mardia(nine, plot = FALSE)
hierarchical <- suppressMessages(omega(cor(all24), 4, fm = "ml", plot = FALSE))
analysis <- list(
  kmo = KMO(cor(all24))$MSA, msa = unname(KMO(cor(all24))$MSAi), bartlett = cortest.bartlett(cor(all24), 301)$chisq,
  anti_image = plain(KMO(cor(all24))$ImCov),
  mardia = c(normality$b1p, normality$b2p), distances = unname(mahalanobis(nine, colMeans(nine), cov(nine))),
  map = vss(all24, 8, plot = FALSE, rotate = "none")$map,
  indices = c(chi_square = factored$STATISTIC, df = factored$dof, bic = factored$BIC, tli = factored$TLI,
              rmsea_lower = factored$RMSEA[["lower"]], rmsea_upper = factored$RMSEA[["upper"]]) |> as.list(),
  loadings = plain(factored$loadings), determinacy = unname(sqrt(diag(t(factored$Structure) %*% solve(cor(all24), factored$Structure)))),
  weights = lapply(c(regression = "Thurstone", bartlett = "Bartlett", tenberge = "tenBerge", component = "components"),
                   function(method) plain(factor.scores(all24, factored, method = method)$weights)),
  scores = plain(factor.scores(all24, factored, method = "Thurstone")$scores[1:5, ]),
  alpha = scale$total$raw_alpha, standardized_alpha = scale$total$std.alpha, alpha_without = scale$alpha.drop$raw_alpha,
  item_rest = scale$item.stats$r.drop, item_total = scale$item.stats$raw.r,
  omega = hierarchical$omega.tot, omega_hierarchical = hierarchical$omega_h, general = unname(hierarchical$schmid$sl[, 1])
)

versions <- sapply(c("base", "psych", "GPArotation", "lavaan"), function(name) format(packageVersion(name)), simplify = FALSE)
values <- list(versions = versions, extraction = extraction, target = target, rotation = rotation, jackknife = jackknife,
               correlations = correlations, analysis = analysis)
jsonlite::write_json(values, "tests/reference/values.json", digits = 8, auto_unbox = TRUE, na = "null")
