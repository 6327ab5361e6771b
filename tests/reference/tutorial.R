# Writes tutorial.json: the analysis of docs/tutorial.md, by psych, lavaan and semTools. From the checkout, run
#   Rscript tests/reference/tutorial.R
suppressMessages({library(psych); library(lavaan); library(semTools)})
items <- c(paste0("A", 1:5), paste0("C", 1:5), paste0("N", 1:5))
survey <- bfi[c(items, "gender")]
explore <- na.omit(survey[c(TRUE, FALSE), items])
confirm <- survey[c(FALSE, TRUE), ]
model <- "Agreeable =~ A2 + A1 + A3 + A4 + A5; Conscientious =~ C1 + C2 + C3 + C4 + C5; Neurotic =~ N1 + N2 + N3 + N4 + N5"
indices <- function(fit) {
  measures <- fitMeasures(fit)
  lapply(c(chi_square = "chisq.scaled", df = "df", cfi = "cfi.scaled", robust_cfi = "cfi.robust", robust_rmsea = "rmsea.robust"),
         function(name) unname(measures[name]))
}

polychorics <- unclass(lavCor(explore, ordered = items))
factors <- fa(polychorics, 3, fm = "minres", rotate = "oblimin")
block <- paste('efa("e")*f + efa("e")*g + efa("e")*h =~', paste(items, collapse = " + "))
efa <- c(
  list(n = nrow(explore), kmo = KMO(polychorics)$MSA, loadings = unclass(factors$loadings), phi = factors$Phi),
  indices(cfa(block, explore, ordered = TRUE, estimator = "ULSMV", rotation = "none"))
)

fit <- cfa(model, confirm, ordered = items, std.lv = TRUE)
loadings <- subset(standardizedSolution(fit), op == "=~")
confirmed <- c(indices(fit), list(
  srmr = unname(fitMeasures(fit, "srmr")), std_all = loadings$est.std, std_se = loadings$se,
  ave = unclass(AVE(fit)), htmt = unclass(htmt(model, na.omit(confirm), ordered = items))
))

kinds <- c("thresholds", "loadings", "intercepts", "residuals")
step <- function(count, partial = "") {
  form <- if (count < 4) "delta" else "theta"
  written <- measEq.syntax(model, data = survey, ordered = items, group = "gender", parameterization = form,
                           group.equal = if (count) kinds[1:count] else "", group.partial = partial,
                           ID.cat = "Wu.Estabrook.2016")
  cfa(as.character(written), survey, ordered = items, group = "gender", parameterization = form)
}
effect_sizes <- function(fit) {
  variances <- sapply(lavInspect(fit, "cov.lv"), diag) %*% prop.table(lavInspect(fit, "nobs"))
  as.numeric(lavInspect(fit, "mean.lv")[[2]] / sqrt(variances))
}
steps <- lapply(0:4, step)
ladder <- list(
  table = do.call(rbind, lapply(steps, function(fit) as.data.frame(indices(fit))[c("chi_square", "df", "cfi")])),
  delta_chi_square = mapply(function(a, b) lavTestLRT(a, b)[2, "Chisq diff"], head(steps, -1), steps[-1]),
  robust_rmsea = indices(steps[[1]])$robust_rmsea, d = effect_sizes(steps[[4]]), partial_d = effect_sizes(step(3, "N5 ~ 1"))
)
values <- list(describe = as.list(describe(survey[items], type = 2)[c("mean", "sd", "skew")]),
               efa = efa, cfa = confirmed, invariance = ladder)
jsonlite::write_json(values, "tests/reference/tutorial.json", digits = 6, auto_unbox = TRUE, dataframe = "columns")
