# Have R compute the figures that tests/r compares with: Rscript scripts/r_figures.R [TOPIC ...]
#
# Each scripts/r/TOPIC.R ends in a named list, which becomes tests/r/TOPIC.json. R reads the bundled
# files itself, so no figure has passed through proxmap. Needs vegan, cluster and jsonlite.

suppressPackageStartupMessages(library(vegan))

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
root <- dirname(dirname(normalizePath(script)))

read_example <- function(name, row.names = 1) {
  path <- file.path(root, "src/proxmap/example_data", paste0(name, ".csv"))
  read.csv(path, row.names = row.names, check.names = FALSE, encoding = "UTF-8")
}

wine <- read_example("wine")
cultivar <- factor(wine$cultivar)
wine <- as.matrix(wine[names(wine) != "cultivar"])
# proxmap's standard deviation divides by n, and that of scale() by n - 1.
wine_z <- scale(wine) * sqrt(nrow(wine) / (nrow(wine) - 1))
meadows <- as.matrix(read_example("meadows"))
sites <- read_example("meadows-sites")[rownames(meadows), ]
sites$management <- factor(sites$management)

# The same dissimilarities as `dissimilarities` in tests/r_figures.py.
examples <- list(
  cities = as.dist(read_example("cities")),
  `textbook-matrix` = as.dist(read_example("textbook-matrix")),
  meadows = vegdist(meadows, "bray"),
  wine = dist(wine_z)
)

topics <- commandArgs(trailingOnly = TRUE)
if (!length(topics)) topics <- sub("[.]R$", "", dir(file.path(root, "scripts/r"), "[.]R$"))
for (topic in topics) {
  set.seed(1)
  figures <- source(file.path(root, "scripts/r", paste0(topic, ".R")), local = new.env())$value
  packages <- sapply(c("vegan", "cluster"), packageDescription, fields = "Version")
  origin <- c(list(script = sprintf("scripts/r/%s.R", topic), R = format(getRversion())), packages)
  path <- file.path(root, "tests/r", paste0(topic, ".json"))
  jsonlite::write_json(
    c(list(origin = origin), figures), path, auto_unbox = TRUE, digits = I(12), pretty = TRUE
  )
}
