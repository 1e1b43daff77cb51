"""Grouping against its rivals, and how often the test of structure is right.

Name some of the functions in `PARTS` to run only those.
"""

import sys
from itertools import product

import numpy as np
from harness import Row, best_time, gaussian_clusters, not_run, optional, show, speed_row
from known_classes import COLLECTIONS

import proxmap as pm
from proxmap.clustering.clusterer import GroupingTask
from proxmap.clustering.structure import LEVEL, structure_test

#: The numbers of objects, each with its number of simulated data sets.
RUNS = {15: 100, 50: 50, 150: 50, 1000: 20}
TARGETS = {
    ("shapes", True): 0.87,
    ("real", True): 0.57,
    ("shapes", False): 0.78,
    ("real", False): 0.46,
}


def raw(values):
    return pm.dissimilarities(pm.Table(values), standardize="none")


def many_features():
    values = gaussian_clusters(20_000, 32)
    pm.balls(raw(values[:2000]))
    ours, tree = best_time(lambda: pm.dendrite(raw(values)), repeats=2)
    job = "dendrite, 20,000 × 32 in 12 clusters"
    if rival := optional("fastcluster"):
        theirs, merges = best_time(lambda: rival.linkage_vector(values), repeats=1, warm=False)
        same = np.isclose(tree.length, merges[:, 2].sum(), rtol=1e-9)
        yield speed_row(job, "fastcluster", ours, theirs, 3, also=same)
    else:
        yield not_run(job, "fastcluster")
    in_balls, _ = best_time(lambda: pm.balls(raw(values)), repeats=2, warm=False)
    yield speed_row("balls, 20,000 × 32", "our dendrite", in_balls, ours, 0.33)


def many_rows():
    """Time the whole way from the array, which includes making a million labels."""
    random, rival = np.random.default_rng(0), optional("quitefastmst")
    pm.dendrite(raw(random.random((20_000, 2))))
    for shape, values in {
        "uniform": random.random((1_000_000, 2)),
        "12 clusters": gaussian_clusters(1_000_000, 2),
        "25 distinct rows": random.integers(5, size=(1_000_000, 2)).astype(float),
    }.items():
        job = f"dendrite, 1,000,000 × 2, {shape}"
        ours, tree = best_time(lambda x=values: pm.dendrite(raw(x)), repeats=2, warm=False)
        if shape == "25 distinct rows":
            yield Row(job, f"{ours:.3g} s")
        elif rival:
            theirs, arcs = best_time(lambda x=values: rival.mst_euclid(x), repeats=2, warm=False)
            same = np.isclose(tree.length, arcs[0].sum(), rtol=1e-9)
            yield speed_row(job, "quitefastmst", ours, theirs, 0.67, also=same)
        else:
            yield not_run(job, "quitefastmst")


def ten_features():
    job, values = "dendrite, 100,000 × 10 in 12 clusters", gaussian_clusters(100_000, 10)
    if rival := optional("quitefastmst"):
        ours, tree = best_time(lambda: pm.dendrite(raw(values)), repeats=1)
        theirs, arcs = best_time(lambda: rival.mst_euclid(values), repeats=1, warm=False)
        same = np.isclose(tree.length, arcs[0].sum(), rtol=1e-9)
        yield speed_row(job, "quitefastmst", ours, theirs, 2, also=same)
    else:
        yield not_run(job, "quitefastmst")


def million_rows():
    from sklearn.cluster import KMeans

    values = gaussian_clusters(1_000_000, 20)
    pm.cluster(raw(values[:21_000]), 12)
    ours, found = best_time(lambda: pm.cluster(raw(values), 12), repeats=1, warm=False)
    theirs, rival = best_time(lambda: KMeans(12, n_init=10, random_state=0).fit(values), 1, False)
    agreement = pm.adjusted_rand(found.membership, rival.labels_)
    job, detail = "12 groups of 1,000,000 × 20", f", adjusted Rand {agreement:.3f} between them"
    yield speed_row(job, "KMeans, ten starts", ours, theirs, 1, detail)


def rivals(is_told):
    """Return functions from rows and a number of groups, or None, to labels."""
    from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans
    from sklearn.metrics import silhouette_score
    from sklearn.mixture import GaussianMixture

    def kmeans(x, k):
        return KMeans(k, n_init=10 if is_told else 2, random_state=0).fit_predict(x)

    def by_silhouette(x, _):
        tried = (kmeans(x, k) for k in range(2, min(16, len(x) // 2)))
        return max(tried, key=lambda y: silhouette_score(x, y, sample_size=1000, random_state=0))

    if not is_told:
        return {
            "HDBSCAN": lambda x, _: HDBSCAN(max(5, len(x) // 100), copy=True).fit_predict(x),
            "k-means by silhouette": by_silhouette,
        }
    found = {
        "k-means": kmeans,
        "Ward": lambda x, k: AgglomerativeClustering(k).fit_predict(x),
        "Gaussian mixture": lambda x, k: GaussianMixture(k, n_init=3, random_state=0).fit_predict(
            x
        ),
    }
    if genie := optional("genieclust"):
        found["Genie"] = lambda x, k: genie.Genie(k).fit_predict(x)
    if lumbermark := optional("lumbermark"):
        found["Lumbermark"] = lambda x, k: lumbermark.Lumbermark(k).fit_predict(x)
    return found


def score(method, values, answers, is_told):
    """Return the best adjusted Rand index over a set's answers. Class 0 is noise."""
    counts = [len(set(answer) - {0}) if is_told else None for answer in answers]
    labels = {k: np.asarray(method(values, k)) for k in set(counts)}
    pairs = zip(counts, answers, strict=True)
    return max(pm.adjusted_rand(labels[k][y > 0], y[y > 0]) for k, y in pairs)


def known_classes():
    for name, collection in COLLECTIONS.items():
        if not (sets := list(collection())):
            yield Row(f"known classes, {name}", "not run: the data is not at hand")
            continue
        for is_told in True, False:
            methods = {"ours": lambda x, k: pm.cluster(raw(x), k).membership, **rivals(is_told)}
            means = {
                label: np.mean([score(method, x, answers, is_told) for _, x, answers in sets])
                for label, method in methods.items()
            }
            ours = means.pop("ours")
            target = TARGETS.get((name, is_told), max(means.values()) - 0.02)
            others = ", ".join(f"{label} {mean:.3f}" for label, mean in means.items())
            job = f"adjusted Rand, {len(sets)} sets of {name}, {'told' if is_told else 'not told'}"
            yield Row(job, f"{ours:.3f} ({others})", f"≥ {target:.2f}", bool(ours >= target))


def species_gradient(random, n, length):
    """Count 40 species at sites along a gradient; `length` is in the species' deviations."""
    offsets = random.random((n, 1)) * length - np.linspace(-1, length + 1, 40)
    return pm.dissimilarities(
        pm.Table(random.poisson(20 * np.exp(-(offsets**2) / 2))), "braycurtis"
    )


def three_clusters(random, n, features, apart):
    values = random.normal(size=(n, features))
    corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    values[:, :2] += apart * corners[np.arange(n) % 3]
    return raw(values)


STRUCTURELESS = {
    "normal noise, 2 features": lambda random, n: raw(random.normal(size=(n, 2))),
    "uniform noise, 2 features": lambda random, n: raw(random.random((n, 2))),
    "normal noise, 10 features": lambda random, n: raw(random.normal(size=(n, 10))),
    "skewed noise, 3 features": lambda random, n: raw(random.lognormal(size=(n, 3))),
    "heavy-tailed noise, 2 features": lambda random, n: raw(random.standard_t(2, size=(n, 2))),
    "a uniform line": lambda random, n: raw(random.random(n)),
    "a circle": lambda random, n: raw(np.sin(random.random((n, 1)) * 2 * np.pi + [0, np.pi / 2])),
    "a species gradient of 4 sd": lambda random, n: species_gradient(random, n, 4),
    "a species gradient of 16 sd": lambda random, n: species_gradient(random, n, 16),
}
PLANTED = {
    f"3 clusters {apart} sd apart, {features} features": (features, apart)
    for features, apart in ((2, 4), (10, 4), (2, 6))
}


def error_rates():
    from scipy.stats import binom

    def called(make, number, sizes):
        counts = {}
        for n in sizes:
            made = (make(np.random.default_rng([9, number, run, n]), n) for run in range(RUNS[n]))
            counts[n] = sum(structure_test(GroupingTask.of(d, 0).core, 0) <= LEVEL for d in made)
        return counts, ", ".join(f"{counts[n]} of {RUNS[n]} at n = {n}" for n in sizes)

    for number, (name, make) in enumerate(STRUCTURELESS.items()):
        counts, text = called(make, number, RUNS)
        # Each size is judged alone too: the many small sets would hide a fault in the large ones.
        tallies = [(counts[n], RUNS[n]) for n in RUNS] + [
            (sum(counts.values()), sum(RUNS.values()))
        ]
        holds = all(count <= binom.ppf(0.99, runs, LEVEL) for count, runs in tallies)
        yield Row(f"called grouped: {name}", text, "≤ 5%, within the simulation's error", holds)
    for name, layout in PLANTED.items():
        counts, text = called(lambda r, n, at=layout: three_clusters(r, n, *at), 99, (15, 50, 150))
        is_found = bool(counts[150] >= 0.8 * RUNS[150])
        yield Row(
            f"called grouped: {name}", text, *("≥ 80% at n = 150", is_found) * (layout == (2, 4))
        )
    for name, values, _ in COLLECTIONS["real"]():
        if name in ("wine", "banknote", "iris"):
            core = GroupingTask.of(raw(values), 0).core
            worst = max(structure_test(core, seed) for seed in range(20))
            yield Row(
                f"{name}: largest p-value of 20 seeds", f"{worst:.3f}", "≤ 0.05", worst <= LEVEL
            )


def large_tables():
    """Judge tables that are grouped through a sample: without groups, and with touching ones."""
    from sklearn.datasets import load_sample_image

    def is_called(d, seed):
        task = GroupingTask.of(d, seed)
        return structure_test(task.core, seed, task.census) <= LEVEL

    def mixture(n, features, share, apart, draw):
        values = draw(np.random.default_rng([12, n]), (n, features))
        values[: int(share * n), 0] += apart
        return raw(values)

    def normal(random, shape):
        return random.normal(size=shape)

    def skewed(random, shape):
        return random.gamma(3, 3**-0.5, shape)

    cases = list(product(STRUCTURELESS.values(), (6000, 20_000, 60_000, 200_000)))
    called = sum(
        is_called(make(np.random.default_rng([11, run]), n), run)
        for run, (make, n) in enumerate(cases)
    )
    job = "called grouped: clouds and gradients of 6,000 to 200,000 rows"
    yield Row(job, f"{called} of {len(cases)}", "≤ 5%", called <= LEVEL * len(cases))
    grouped = {
        name: pm.dissimilarities(pm.Table(load_sample_image(name).reshape(-1, 3)))
        for name in ("china.jpg", "flower.jpg")
    } | {
        "halves 3.2 sd apart, 20,000 × 5": mixture(20_000, 5, 0.5, 3.2, normal),
        "a tenth 4.6 sd apart, 200,000 × 8": mixture(200_000, 8, 0.1, 4.6, normal),
        "a skewed quarter 3.2 sd apart, 50,000 × 4": mixture(50_000, 4, 0.25, 3.2, skewed),
        "a third 4 sd apart, 30,000 × 60": mixture(30_000, 60, 1 / 3, 4, normal),
    }
    for name, d in grouped.items():
        found = sum(is_called(d, seed) for seed in range(5))
        yield Row(f"called grouped: {name}", f"{found} of 5 seeds", "every seed", found == 5)


def rating_scales():
    """Judge answers on short scales, given as matrices under measures with unequal steps."""
    items = {"braycurtis": (1, 2, 3), "canberra": (1, 2, 3), "cosine": (2, 3), "euclidean": (2, 3)}

    def verdicts(draw):
        cases = ((measure, p, n) for measure in items for p in items[measure] for n in (100, 400))
        for number, (measure, p, n) in enumerate(cases):
            d = pm.dissimilarities(
                pm.Table(draw(np.random.default_rng([7, number]), n, p)), measure
            )
            yield pm.cluster(pm.Dissimilarities(d.condensed()), 2).structure

    def camps(random, n, p):
        sides = np.add.outer(np.arange(n), np.arange(p)) % 2
        return random.normal(1.7 + 2.6 * sides, 0.7).round().clip(1, 5)

    for name, draws in {
        "uniform answers": [lambda r, n, p, k=k: r.integers(1, k + 1, (n, p)) for k in (4, 5, 7)],
        "answers of two camps": [camps],
    }.items():
        found = [verdict for draw in draws for verdict in verdicts(draw)]
        text = f"{found.count('clear')} clear and {found.count('weak')} weak of {len(found)}"
        yield Row(f"called grouped: {name}", text)


def cut_rules():
    truth, runs = np.arange(60) % 3, 200
    trees = [
        pm.dendrite(three_clusters(np.random.default_rng(run), 60, 2, 10)) for run in range(runs)
    ]
    for rule in "gap", "natural":
        hits = sum(pm.adjusted_rand(tree.cut(rule=rule), truth) == 1 for tree in trees)
        yield Row(f"{rule} rule recovers 3 clusters of 20, 10 sd apart", f"{hits} of {runs} runs")


PARTS = (
    *(many_features, many_rows, ten_features, million_rows),
    *(known_classes, cut_rules, error_rates, large_tables, rating_scales),
)


def rows(names=()):
    for part in PARTS:
        if not names or part.__name__ in names:
            yield from part()


if __name__ == "__main__":
    show(rows(sys.argv[1:]))
