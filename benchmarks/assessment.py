"""The cost of the assessment: PERMANOVA, the chance test, and the whole analysis."""

import csv

import numpy as np
from harness import (
    SHARED,
    Row,
    best_time,
    gaussian_clusters,
    not_run,
    optional,
    run_vegan,
    show,
    speed_row,
)

import proxmap as pm

# As many default fits as the chance test makes, of tables shuffled in the same way. Only the calls
# of monoMDS are timed, while our time includes shuffling and measuring.
MONO_MDS = """
set.seed(0)
tables <- c(list(counts), replicate(FITS - 1, apply(counts, 2, sample), simplify=FALSE))
given <- lapply(tables, vegdist)
seconds <- system.time(fits <- lapply(given, monoMDS))[["elapsed"]]
result <- c(seconds, sapply(fits, function(fit) fit$stress))
"""


def permanova_row():
    job = "PERMANOVA, 5,000 objects, 999 permutations"
    distance = optional("skbio.stats.distance")
    if distance is None:
        return not_run(job, "scikit-bio")
    square = pm.dissimilarities(gaussian_clusters(5000, 10)).square()
    groups = [f"group {g}" for g in np.random.default_rng(0).integers(4, size=5000)]
    d, matrix = pm.Dissimilarities(square), distance.DistanceMatrix(square)
    ours, test = best_time(lambda: pm.permanova(d, groups), repeats=2)
    distance.permanova(matrix, groups, permutations=1)
    theirs, other = best_time(lambda: distance.permanova(matrix, groups), repeats=1, warm=False)
    same = np.isclose(test.f, other["test statistic"], rtol=1e-6)
    return speed_row(job, "scikit-bio", ours, theirs, 3, ", with the test of dispersion", same)


def chance_row():
    job = "ordinal chance test, bci"
    path = SHARED / "reference/data/bci.csv"
    if not path.exists():
        return Row(job, "not run: the reference data is absent")
    with path.open(newline="") as file:
        counts = np.array([row[1:] for row in list(csv.reader(file))[1:]], dtype=float)
    map = pm.mds(pm.dissimilarities(counts, "braycurtis"), level="ordinal")
    ours, test = best_time(lambda: pm.chance_test(map))
    result = run_vegan(MONO_MDS.replace("FITS", str(1 + test.permutations)), counts=counts)
    if result is None:
        return not_run(job, "vegan")
    detail = f"; mean stress of the random tables {test.expected:.4f} and {result[2:].mean():.4f}"
    return speed_row(job, f"{len(result) - 1} monoMDS fits", ours, result[0], 5, detail)


def analysis_row():
    from sklearn.datasets import load_digits

    table = pm.Table(load_digits().data)
    mapping, _ = best_time(lambda: pm.mds(table))
    whole, _ = best_time(lambda: pm.analyze(table))
    measured = f"{whole / mapping:.3g}× ({whole:.3g} s; the map {mapping:.3g} s)"
    return Row("`analyze` against its map, digits", measured, "≤ 20×", whole <= 20 * mapping)


def small_row():
    table = pm.Table(gaussian_clusters(50, 8, clusters=3))
    seconds, _ = best_time(lambda: pm.analyze(table))
    return Row("`analyze`, 50 objects by 8 features", f"{seconds:.3g} s")


def rows():
    for row in permanova_row, chance_row, analysis_row, small_row:
        yield row()


if __name__ == "__main__":
    show(rows())
