# Models of the meadows by adonis2 and dbrda, and Mantel's tests.

d <- examples$meadows
sites$side <- factor(seq_len(nrow(sites)) %% 2)
sites$plot <- factor((seq_len(nrow(sites)) - 1) %/% 3)
sites$slope <- factor(c(1, 2, 2, 1, 2, 1, 1, 2, 1, 2))[sites$plot]

model <- function(formula, by, permutations = 9) {
  table <- adonis2(as.formula(paste("d ~", formula)), sites, permutations, by = by)
  terms <- seq_len(nrow(table) - 2)
  list(
    formula = formula, tests = if (by == "terms") "sequential" else "marginal",
    terms = I(rownames(table)[terms]), df = table$Df, sum_of_squares = table$SumOfSqs,
    f = I(table$F[terms]), p_value = table$`Pr(>F)`[1]
  )
}
plots <- how(plots = Plots(sites$plot, type = "free"), within = Within("none"), nperm = 9999)

constrained <- dbrda(d ~ management + nitrogen + Condition(pH), sites)
axes <- function(kind) scores(constrained, display = kind, scaling = 1, const = sqrt(constrained$tot.chi))
near <- function(name) dist(sites[[name]])
correlation <- function(test) list(r = test$statistic, p_value = test$signif)

list(
  columns = lapply(sites[c("side", "plot", "slope")], as.character),
  models = list(
    model("pH + management * side", "terms"),
    model("management * moisture + side:pH", "terms"),
    model("management / side + nitrogen", "terms"),
    model("moisture + nitrogen + management + side", "margin")
  ),
  covariate = model("pH", "terms", 9999),
  whole_plots = model("slope", "terms", plots),
  within_plots = model("side", "terms", how(blocks = sites$plot, nperm = 9999)),
  dbrda = list(
    eigenvalues = unname(constrained$CCA$eig),
    conditioned = constrained$pCCA$tot.chi / constrained$tot.chi,
    adjusted = RsquareAdj(constrained)$adj.r.squared, f = anova(constrained, permutations = 9)$F[1],
    coordinates = unname(axes("lc")[, 1]), scores = unname(axes("wa")[, 1])
  ),
  mantel = list(
    pearson = correlation(mantel(d, near("pH"), permutations = 9999)),
    spearman = correlation(mantel(d, near("moisture"), "spearman", 9)),
    partial = correlation(mantel.partial(d, near("nitrogen"), near("moisture"), permutations = 9))
  )
)
