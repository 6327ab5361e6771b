# Writes cfa.json: what lavaan makes of some models. From the checkout, run
#   Rscript tests/reference/cfa.R
suppressMessages(library(lavaan))
nine <- read.csv("jaxfa/data/holzinger9.csv")
cuts <- list(c(4, 5, 6), 6, c(1, 2, 3, 4), c(2, 4), 3.5, c(1, 2, 3), c(3.5, 4.5), c(4.5, 5.5, 6.5), 6)
items <- as.data.frame(Map(findInterval, nine, cuts))
holed <- function(x) replace(x, (row(x) * (2 * col(x) + 1) + col(x)^2) %% 23 < 2, NA)
three <- "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
looser <- paste(three, "; visual =~ x9; x2 ~~ x7")

# Each case is a model, its data and lavaan's options.
cases <- list(
  ml = list(three, nine),
  std_lv = list(looser, nine, std.lv = TRUE, meanstructure = TRUE),
  constrained = list("f =~ NA*x1 + a*x2 + a*x3; f ~~ 2*f; g =~ x4 + 1.1*x5 + x6; x2 + x3 ~~ x4; x4 ~ m*1; x6 ~ m*1", nine),
  latent_mean = list("f =~ x4 + x5 + x6 + x1; x4 ~ 0*1; x6 ~ 0*1; f ~ 1; s =~ x9", nine),
  second_order = list(paste(three, "; g =~ visual + textual + speed"), nine),
  bifactor = list("g =~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9; t =~ x4 + x5 + x6; s =~ x7 + x8 + x9", nine, orthogonal = TRUE),
  poor_marker = list("f =~ x7 + x2 + x3 + x1", nine),
  mlm = list(three, nine, estimator = "MLM"),
  mlr = list(three, nine, estimator = "MLR"),
  fiml = list(three, holed(nine), missing = "fiml"),
  fiml_mlr = list(three, holed(nine), missing = "fiml", estimator = "MLR"),
  weights = list(three, cbind(nine, w = 1 + (1:301) %% 4), sampling.weights = "w", estimator = "MLR"),
  uls = list(three, nine, estimator = "ULS"),
  gls = list(three, nine, estimator = "GLS"),
  wls = list(three, nine, estimator = "WLS"),
  wlsmv = list(three, items, ordered = TRUE),
  ordinal_wls = list("t =~ x4 + x5 + x6 + x1 + x3", items, ordered = TRUE, estimator = "WLS"),
  indefinite = list(three, items[131:180, ], ordered = TRUE),
  clusters = list(three, cbind(nine, school = (0:300) %/% 7), cluster = "school"),
  ulsmv = list(three, items, ordered = TRUE, estimator = "ULSMV")
)
fitted <- function(case) suppressWarnings(do.call(cfa, case))

described <- function(case) {
  fit <- fitted(case)
  measures <- fitMeasures(fit)
  scaled <- function(name) unname(measures[if (paste0(name, ".scaled") %in% names(measures)) paste0(name, ".scaled") else name])
  names <- c(chi_square = "chisq", df = "df", cfi = "cfi", tli = "tli", rmsea = "rmsea", rmsea_upper = "rmsea.ci.upper",
             srmr = "srmr", aic = "aic", bic = "bic")
  table <- parameterEstimates(fit, standardized = TRUE)
  list(model = case[[1]], indices = lapply(names, scaled),
       parameters = as.data.frame(table)[table$op != "~*~", c("lhs", "op", "rhs", "est", "se", "std.lv", "std.all")],
       modification = as.data.frame(head(suppressWarnings(modindices(fit, sort. = TRUE)), 3))[c("lhs", "op", "rhs", "mi", "epc")])
}
difference <- function(case) lavTestLRT(fitted(case), fitted(replace(case, 1, looser)))[2, "Chisq diff"]
scores <- function(case) lapply(c(regression = "regression", bartlett = "Bartlett"), function(method)
  unname(unclass(lavPredict(fitted(case), method = method))[1:12, ]))
by_design <- replace(nine, cbind(rep(which(nine$x4 > median(nine$x4)), each = 2), 5:6), NA)
scored <- c(cases[c("std_lv", "second_order", "fiml", "constrained", "latent_mean")],
            list(by_design = list(three, by_design, missing = "fiml")))
ordinal_omega <- unlist(semTools::compRelSEM(fitted(cases$wlsmv), obs.var = FALSE, ord.scale = TRUE))

values <- list(lavaan = format(packageVersion("lavaan")), cases = lapply(cases, described),
               differences = lapply(cases[c("ml", "mlm", "mlr", "wlsmv")], difference),
               scores = lapply(scored, scores), ordinal_omega = unname(ordinal_omega))
jsonlite::write_json(values, "tests/reference/cfa.json", digits = 7, auto_unbox = TRUE, na = "null", dataframe = "columns")
