# Transformations, by decostand. Each is fitted to the whole table and kept for 4 rows.

first_rows <- function(x) unname(as.matrix(x)[1:4, ])

list(
  meadows = lapply(list(
    shares = decostand(meadows, "total"),
    sqrt = sqrt(meadows),
    log1p = log1p(meadows),
    wisconsin = wisconsin(meadows),
    clr = decostand(meadows, "clr", pseudocount = 1),
    presence = decostand(meadows, "pa"),
    `shares,sqrt` = decostand(meadows, "hellinger"),
    `sqrt,wisconsin` = wisconsin(sqrt(meadows))
  ), first_rows),
  # The number of species that 20 individuals of each site are expected to hold.
  richness_of_20 = as.vector(rarefy(meadows, 20)),
  ranked = as.vector(dist(decostand(apply(wine, 2, rank), "range")[1:6, ]))
)
