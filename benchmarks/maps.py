"""The fit and the speed of maps, against scikit-learn, s_gd2 and vegan."""

import json
from itertools import product

import numpy as np
import polars as pl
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
from scipy.spatial.distance import pdist, squareform
from sklearn import manifold
from sklearn.datasets import load_breast_cancer, load_digits

import proxmap as pm

LEVELS = {
    "ratio": {"level": "ratio"},
    "ordinal": {"level": "ordinal"},
    "ordinal_secondary": {"level": "ordinal", "ties": "secondary"},
}
# The lowest stress-1 that any search has found for these tables' z-scores. Yeast, ecoli and statlog
# collapse at ordinal level, and theirs is that of the refit with 10% of ratio stress.
BEST_OF_TABLES = {
    "ecoli": {"ratio": 0.161901, "ordinal": 0.131658},
    "ionosphere": {"ratio": 0.229722, "ordinal": 0.198401},
    "wdbc": {"ratio": 0.172299, "ordinal": 0.118476},
    "yeast": {"ratio": 0.206656, "ordinal": 0.156305},
    "statlog": {"ratio": 0.169352, "ordinal": 0.118897},
}


def reference_dissimilarities(name, entry):
    data = pm.read(SHARED / f"reference/data/{name}.csv")
    if entry["measure"] == "precomputed":
        return data
    return pm.dissimilarities(data, entry["measure"], standardize=entry["standardize"])


def best_known(reference):
    excess = [
        pm.mds(d, seed=seed, **options).stress1 / entry["stress1_2d"][key]["best_known"] - 1
        for name, entry in reference.items()
        for d in [reference_dissimilarities(name, entry)]
        for key, options in LEVELS.items()
        for seed in range(10)
    ]
    job = f"stress against the best known: {len(reference)} data sets, 3 levels, 10 seeds"
    return Row(job, f"{min(excess):+.3%} to {max(excess):+.3%}", "≤ +0.1%", max(excess) <= 1e-3)


def z_scores(values):
    values = values[:, values.std(axis=0) > 0]
    return (values - values.mean(axis=0)) / values.std(axis=0)


def real_tables(folder):
    excess, shares_differ = [], False
    for name, levels in BEST_OF_TABLES.items():
        table = pl.read_csv(folder / f"{name}.csv", infer_schema_length=None)
        d = pm.Dissimilarities(pdist(z_scores(table.select(pl.exclude("^class.*$")).to_numpy())))
        for level, best in levels.items():
            maps = [pm.mds(d, level=level, seed=seed) for seed in range(5)]
            excess += [each.stress1 / best - 1 for each in maps]
            shares_differ |= len({each.metric_share for each in maps}) > 1
    job = "stress against the best known: 5 tables of 336 to 2,310 rows, 2 levels, 5 seeds"
    measured = f"at worst {max(excess):+.3%}" + "; the seed decides a metric share" * shares_differ
    return Row(job, measured, "≤ +0.2%", max(excess) <= 2e-3 and not shares_differ)


def hard_landscapes():
    """Where no best is known: every seed against the lowest of all seeds and of a long search."""
    random = np.random.default_rng(0)
    excess, plain_misses, cases = [], 0, 0
    for objects in 15, 30, 60, 100:
        cloud = pdist(random.normal(size=(objects, 8)))
        binary = pdist(random.random((objects, 14)) < 0.4, "cityblock")
        graded = np.ceil(5 * cloud / cloud.max() + random.random(len(cloud)))
        for d in map(pm.Dissimilarities, (cloud, binary, graded)):
            for options in LEVELS.values():
                found = [pm.mds(d, seed=seed, **options).stress1 for seed in range(5)]
                plain = min(pm.mds(d, start="random", seed=s, **options).stress1 for s in range(40))
                best = min(*found, plain, pm.mds(d, starts=1000, seed=99, **options).stress1)
                excess.append((max(found) - best) / max(best, 1e-3))
                plain_misses, cases = plain_misses + (plain > 1.001 * best + 1e-6), cases + 1
    measured = f"at worst {max(excess):+.3%}; forty plain starts miss on {plain_misses} of {cases}"
    job = "stress against 1,000 starts: noisy, binary and graded data, 15 to 100 objects, 5 seeds"
    return Row(job, measured, "≤ +0.1%", max(excess) <= 1e-3)


def against(job, rival, square, ours, theirs, at_least, level="ratio"):
    """Compare two (seconds, coordinates), both scored by one formula."""
    stress = [pm.stress(square, points, level=level).stress1 for _, points in (ours, theirs)]
    detail = f"; stress {stress[0]:.5f} against {stress[1]:.5f}"
    return speed_row(
        job, rival, ours[0], theirs[0], at_least, detail, stress[0] <= stress[1] + 1e-9
    )


def scikit_learn_mds(square, metric, repeats=1):
    model = manifold.MDS(metric="precomputed", metric_mds=metric, init="classical_mds")
    return best_time(lambda: model.fit_transform(square), repeats, warm=repeats > 1)


def timed_in_r(call, repeats, **matrices):
    script = f"""
        times <- c()
        for (k in 1:{repeats}) {{
            set.seed(k); began <- Sys.time(); fit <- {call}
            times <- c(times, as.double(Sys.time() - began, units="secs"))
        }}
        result <- c(median(times), t(fit$points))"""
    result = run_vegan(script, **matrices)
    return None if result is None else (result[0], result[1:].reshape(-1, 2))


def digits():
    square = squareform(pdist(load_digits().data))
    ours = best_time(lambda: pm.classical(square).coordinates, repeats=7)
    theirs = best_time(lambda: manifold.ClassicalMDS(metric="precomputed").fit_transform(square))
    yield against("classical, digits", "scikit-learn", square, ours, theirs, 15)

    ours = best_time(lambda: pm.mds(square).coordinates, repeats=5)
    yield against(
        "ratio, digits", "scikit-learn", square, ours, scikit_learn_mds(square, True), 100
    )
    if s_gd2 := optional("s_gd2"):
        pairs = squareform(square)
        theirs = best_time(lambda: s_gd2.mds_direct(len(square), pairs, random_seed=0), warm=False)
        yield against("ratio, digits", "s_gd2", square, ours, theirs, 20)
    else:
        yield not_run("ratio, digits", "s_gd2")

    ours = best_time(lambda: pm.mds(square, level="ordinal").coordinates)
    if theirs := timed_in_r(
        "monoMDS(as.dist(D), y=start)", 1, D=square, start=pm.classical(square).coordinates
    ):
        yield against("ordinal, digits", "monoMDS", square, ours, theirs, 20, "ordinal")
    else:
        yield not_run("ordinal, digits", "vegan")
    theirs = scikit_learn_mds(square, False)
    yield against("ordinal, digits", "scikit-learn", square, ours, theirs, 30, "ordinal")


def median_of_seeds(square, level):
    """The seed decides how many starts a small map takes."""
    runs = [
        best_time(lambda seed=seed: pm.mds(square, level=level, seed=seed).coordinates)
        for seed in range(7)
    ]
    return sorted(runs, key=lambda run: run[0])[3]


def small_maps():
    tables = {
        "tumours": z_scores(load_breast_cancer().data),
        "rows in 12 clusters": gaussian_clusters(200, 20),
    }
    for (name, table), objects in product(tables.items(), (20, 50, 100, 200)):
        square = squareform(pdist(table[:objects]))
        ours = median_of_seeds(square, "ratio")
        theirs = scikit_learn_mds(square, True, repeats=7)
        job = f"ratio, {objects} {name}, all starts"
        yield against(job, "scikit-learn, one start", square, ours, theirs, 1)


def spare_dimensions():
    table = np.random.default_rng(0).normal(size=(1500, 12))
    few, many = (best_time(lambda dims=dims: pm.mds(table, dims))[0] for dims in (5, 30))
    measured = f"{many:.3g} s, {many / few:.2g} times as long as 5 dimensions"
    return Row("30 dimensions for 1,500 rows of 12 features", measured, "≤ 6×", many <= 6 * few)


def communities(reference):
    for name in "dune", "bci":
        square = reference_dissimilarities(name, reference[name]).square()
        ours = median_of_seeds(square, "ordinal")
        job = f"ordinal, {name}, all starts"
        if theirs := timed_in_r("metaMDS(as.dist(D), trace=0)", 7, D=square):
            yield against(job, "metaMDS", square, ours, theirs, 3, "ordinal")
        else:
            yield not_run(job, "vegan")


def rows():
    yield from digits()
    yield from small_maps()
    yield spare_dimensions()
    if (path := SHARED / "reference/maps.json").exists():
        reference = json.loads(path.read_text())
        yield from communities(reference)
        yield best_known(reference)
    else:
        yield not_run("ordinal, dune and bci; stress against the best known", "the reference data")
    if (folder := SHARED / "groups/real").exists():
        yield real_tables(folder)
    else:
        yield not_run("stress of large tables against the best known", "the reference data")
    yield hard_landscapes()


if __name__ == "__main__":
    show(rows())
