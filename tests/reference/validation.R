# Writes validation.json: tests of exploratory models, descriptive statistics and validity. From the checkout, run
#   Rscript tests/reference/validation.R
suppressMessages({library(lavaan); library(semTools)})
nine <- read.csv("jaxfa/data/holzinger9.csv")
cuts <- list(c(4, 5, 6), 6, c(1, 2, 3, 4), c(2, 4), 3.5, c(1, 2, 3), c(3.5, 4.5), c(4.5, 5.5, 6.5), 6)
items <- as.data.frame(Map(findInterval, nine, cuts))
holed <- function(x) replace(x, (row(x) * (2 * col(x) + 1) + col(x)^2) %% 23 < 2, NA)
three <- "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
two <- paste('efa("e")*f + efa("e")*g =~', paste(names(nine), collapse = " + "))

tested <- function(data, ...) {
  measures <- fitMeasures(cfa(two, data, rotation = "none", ...))
  scaled <- function(name) unname(measures[if (paste0(name, ".scaled") %in% names(measures)) paste0(name, ".scaled") else name])
  lapply(c(chi_square = "chisq", cfi = "cfi", tli = "tli", rmsea = "rmsea", robust_cfi = "cfi.robust",
           robust_tli = "tli.robust", robust_rmsea = "rmsea.robust", robust_rmsea_upper = "rmsea.ci.upper.robust"), scaled)
}
valid <- function(fit) list(ave = unclass(AVE(fit)), composite_reliability = as.numeric(compRelSEM(fit, obs.var = FALSE)))
values <- list(
  efa = list(
    wlsmv = tested(items, ordered = TRUE),
    ulsmv = tested(items, ordered = TRUE, estimator = "ULSMV"),
    fiml = tested(holed(nine), missing = "fiml"),
    mlm = tested(nine, estimator = "MLM")
  ),
  describe = as.list(psych::describe(holed(nine), type = 2)[c("n", "mean", "sd", "skew", "kurtosis")]),
  validity = c(valid(cfa(three, nine)), list(htmt = unclass(htmt(three, nine)))),
  ordinal_validity = c(valid(cfa(three, items, ordered = TRUE)), list(htmt = unclass(htmt(three, items, ordered = names(items)))))
)
jsonlite::write_json(values, "tests/reference/validation.json", digits = 7, auto_unbox = TRUE)
