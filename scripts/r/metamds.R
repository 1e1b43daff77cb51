# Non-metric scaling: the best of metaMDS's runs of monoMDS, with primary and with secondary ties.

best <- function(d, dims, ties) {
  fit <- metaMDS(
    d, k = dims, try = 30, trymax = 30, trace = 0, weakties = ties == "primary",
    maxit = 1000, sratmax = 0.9999999, sfgrmin = 1e-9
  )
  list(dims = dims, ties = ties, stress = fit$stress, points = unname(fit$points[, ]))
}

list(
  meadows = list(best(examples$meadows, 2, "primary"), best(examples$meadows, 3, "primary")),
  # Presences tie many pairs, so the two rules differ.
  presences = lapply(c("primary", "secondary"), function(ties) {
    best(vegdist(meadows, "jaccard", binary = TRUE), 2, ties)
  })
)
