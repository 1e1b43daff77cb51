# Dissimilarities, by vegdist and dist. Each is measured on the whole table and kept for 8 rows.

first_pairs <- function(d) as.vector(as.dist(as.matrix(d)[1:8, 1:8]))
present <- meadows > 0

list(
  meadows = lapply(list(
    braycurtis = vegdist(meadows, "bray"),
    jaccard = vegdist(meadows, "jaccard", binary = TRUE),
    hellinger = vegdist(meadows, "hellinger"),
    chord = vegdist(meadows, "chord"),
    # vegan divides the sum by the number of species that are present at either site.
    canberra = vegdist(meadows, "canberra") * designdist(meadows, "A + B - J", "binary"),
    cosine = designdist(meadows, "1 - J / sqrt(A * B)", "quadratic"),
    correlation = 1 - cor(t(meadows))
  ), first_pairs),
  wine = lapply(list(
    euclidean = dist(wine_z),
    manhattan = dist(wine_z, "manhattan"),
    chebyshev = dist(wine_z, "maximum"),
    # proxmap's covariance divides by n, and vegan's by n - 1.
    mahalanobis = vegdist(wine, "mahalanobis") * sqrt(nrow(wine) / (nrow(wine) - 1)),
    gower = vegdist(wine, "gower")
  ), first_pairs),
  `meadows-sites` = list(gower = first_pairs(cluster::daisy(sites, "gower"))),
  minkowski_3 = first_pairs(dist(wine_z, "minkowski", p = 3)),
  matching = first_pairs(dist(present, "manhattan") / ncol(present))
)
