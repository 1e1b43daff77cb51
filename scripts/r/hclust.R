# Hierarchies by hclust, k-medoids by cluster's pam, and k-means with many starts.

linked <- function(d, method) {
  tree <- hclust(d, method)
  list(
    heights = tree$height,
    four_groups = unname(cutree(tree, 4)),
    cophenetic_correlation = cor(d, cophenetic(tree))
  )
}

methods <- c(ward = "ward.D2", average = "average", complete = "complete")
compared <- examples[c("wine", "meadows")]
set.seed(1)
list(
  hierarchies = lapply(compared, function(d) lapply(methods, linked, d = d)),
  pam_5 = lapply(compared, function(d) attr(d, "Size") * unname(cluster::pam(d, 5)$objective["swap"])),
  kmeans_5_wine = kmeans(cmdscale(examples$wine, 13), 5, 100, nstart = 50)$tot.withinss
)
