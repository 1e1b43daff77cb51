# PERMANOVA, by adonis2, and the test of dispersion around centroids, by betadisper.

test <- function(d, groups) {
  terms <- adonis2(d ~ groups, permutations = 9999)
  spread <- betadisper(d, groups, type = "centroid")
  list(
    groups = as.character(groups),
    df = terms$Df[1:2], f = terms$F[1], r_squared = terms$R2[1], p_value = terms$`Pr(>F)`[1],
    dispersion_f = anova(spread)$`F value`[1], spreads = as.vector(spread$group.distances)
  )
}

list(
  management = test(examples$meadows, sites$management),
  # Groups without an effect, whose p is not merely the least that is possible.
  alternate = test(examples$meadows, factor(seq_len(nrow(meadows)) %% 2)),
  cultivar = test(examples$wine, cultivar)
)
