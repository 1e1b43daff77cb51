# Classical scaling, by cmdscale and wcmdscale, and principal components, by prcomp.

plain <- function(d) {
  fit <- cmdscale(d, k = 2, eig = TRUE)
  list(
    eigenvalues = fit$eig, points = unname(fit$points),
    share_absolute = fit$GOF[1], share_positive = fit$GOF[2]
  )
}

corrected <- function(d, add) {
  fit <- wcmdscale(d, eig = TRUE, add = add)
  list(constant = fit$ac, eigenvalues = unname(fit$eig[1:2]))
}

not_euclidean <- examples[c("cities", "textbook-matrix", "meadows")]
components <- prcomp(wine_z)

list(
  cmdscale = lapply(not_euclidean, plain),
  lingoes = lapply(not_euclidean, corrected, "lingoes"),
  cailliez = lapply(not_euclidean, corrected, "cailliez"),
  prcomp = list(variances = components$sdev^2, first_scores = unname(components$x[1:10, 1:3]))
)
