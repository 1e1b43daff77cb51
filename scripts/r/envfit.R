# What is laid over a map: variables by envfit, species by wascores, another map by procrustes.

points <- cmdscale(examples$meadows)
other <- cmdscale(vegdist(meadows, "hellinger"))
fit <- envfit(points, sites, permutations = 9999)
moved <- procrustes(points, other)

vector <- function(name) {
  with(fit$vectors, list(
    direction = unname(arrows[name, ]), r_squared = r[[name]], p_value = pvals[names(r) == name]
  ))
}

list(
  points = unname(points),
  vectors = sapply(names(fit$vectors$r), vector, simplify = FALSE),
  management = with(fit$factors, list(centroids = unname(centroids), r_squared = r[[1]])),
  wascores = unname(wascores(points, meadows)),
  procrustes = list(
    other = unname(other), scale = moved$scale, rotation = moved$rotation,
    residuals = unname(residuals(moved)),
    sum_of_squares = procrustes(points, other, symmetric = TRUE)$ss
  )
)
