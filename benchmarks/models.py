"""The speed of a model's test, and of Mantel's, against vegan's processor time on one thread."""

import numpy as np
from harness import best_time, not_run, run_vegan, show, speed_row

import proxmap as pm

OBJECTS = 1000
ADONIS = """
d <- as.dist(square); x <- facts[, 1]; a <- factor(facts[, 2]); b <- factor(facts[, 3])
seconds <- system.time(test <- adonis2(d ~ x + a * b, by = "terms"))[["user.self"]]
result <- c(seconds, test$F[1:4])
"""
MANTEL = """
d <- as.dist(square); e <- as.dist(other)
seconds <- system.time(test <- mantel(d, e))[["user.self"]]
result <- c(seconds, test$statistic)
"""


def community(seed):
    counts = np.random.default_rng(seed).poisson(np.geomspace(0.2, 20, 50), (OBJECTS, 50))
    return pm.dissimilarities(counts, "braycurtis").square()


def model_row():
    job, random = "PERMANOVA of `x + a * b`, 1,000 objects", np.random.default_rng(0)
    facts = np.c_[random.normal(size=OBJECTS), random.integers([3, 4], size=(OBJECTS, 2))]
    square, columns = community(0), dict(zip("xab", facts.T, strict=True))
    d = pm.Dissimilarities(square)
    ours, test = best_time(lambda: pm.permanova(d, "x + a * b", metadata=columns))
    if (result := run_vegan(ADONIS, square=square, facts=facts)) is None:
        return not_run(job, "vegan")
    same = np.allclose([term.f for term in test.terms.values()], result[1:], rtol=1e-7)
    return speed_row(job, "adonis2", ours, result[0], 10, ", with two tests of dispersion", same)


def mantel_row():
    job, square, other = "Mantel's test, 1,000 objects", community(0), community(1)
    d, e = pm.Dissimilarities(square), pm.Dissimilarities(other)
    ours, test = best_time(lambda: pm.mantel(d, e))
    if (result := run_vegan(MANTEL, square=square, other=other)) is None:
        return not_run(job, "vegan")
    return speed_row(job, "vegan", ours, result[0], 10, also=np.isclose(test.r, result[1]))


def rows():
    yield model_row()
    yield mantel_row()


if __name__ == "__main__":
    show(rows())
