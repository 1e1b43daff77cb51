# The minimum spanning tree by spantree, single linkage by hclust, and silhouettes by cluster.

tree <- function(d) {
  clusters <- cutree(hclust(d, "single"), 3)
  list(
    arcs = sort(spantree(d)$dist, decreasing = TRUE),
    three_groups = unname(clusters),
    silhouette = mean(cluster::silhouette(clusters, d)[, "sil_width"])
  )
}

given <- function(d, groups, table) {
  widths <- summary(cluster::silhouette(as.integer(groups), d))
  medoid <- function(members) labels(d)[members][which.min(rowSums(as.matrix(d)[members, members]))]
  list(
    names = levels(groups),
    silhouette = widths$avg.width,
    group_silhouettes = as.vector(widths$clus.avg.widths),
    medoids = unname(sapply(split(seq_along(groups), groups), medoid)),
    variance_shares = unname(apply(table, 2, function(x) summary(lm(x ~ groups))$r.squared))
  )
}

list(
  trees = lapply(examples, tree),
  cultivar = given(examples$wine, cultivar, wine),
  management = given(examples$meadows, sites$management, meadows)
)
