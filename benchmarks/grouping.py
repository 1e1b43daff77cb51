"""The dendrite and the balls against rivals, and how often the verdict on groups is right."""

import numpy as np
from harness import Row, best_time, gaussian_clusters, not_run, optional, show, speed_row

import proxmap as pm
from proxmap.clustering.search import find_groups

RUNS = 40
SIZES = 12, 24, 60, 150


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


def whole_search():
    from sklearn.datasets import load_digits

    digits = pm.dissimilarities(load_digits().data)
    yield Row(
        "groups and their verdict, digits", f"{best_time(lambda: find_groups(digits))[0]:.2g} s"
    )
    large = raw(gaussian_clusters(1_000_000, 20))
    seconds, found = best_time(lambda: find_groups(large), repeats=1, warm=False)
    measured = f"{seconds:.2g} s, {len(found.grouping.names)} groups found"
    yield Row("groups and their verdict, 1,000,000 × 20 in 12 clusters", measured)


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
    "a uniform line": lambda random, n: raw(random.random(n)),
    "a circle": lambda random, n: raw(np.sin(random.random((n, 1)) * 2 * np.pi + [0, np.pi / 2])),
    "a species gradient of 4 sd": lambda random, n: species_gradient(random, n, 4),
    "a species gradient of 16 sd": lambda random, n: species_gradient(random, n, 16),
}
PLANTED = {
    f"3 clusters {apart} sd apart, {features} features": (features, apart)
    for features, apart in ((2, 4), (2, 6), (2, 10), (10, 6), (10, 10))
}


def verdict_rates():
    def rates(make, counts):
        shares = []
        for n in SIZES:
            runs = (find_groups(make(np.random.default_rng([7, run, n]), n)) for run in range(RUNS))
            hits = [found.structure == "clear" and counts(found, n) for found in runs]
            shares.append(f"{np.mean(hits):.0%} of {n}")
        return f"{', '.join(shares)} objects ({RUNS} runs each)"

    def recovered(found, n):
        return pm.adjusted_rand(found.grouping, np.arange(n) % 3) > 0.85

    for name, make in STRUCTURELESS.items():
        yield Row(f"groups wrongly called distinct: {name}", rates(make, lambda found, n: True))
    for name, layout in PLANTED.items():
        measured = rates(lambda random, n, at=layout: three_clusters(random, n, *at), recovered)
        yield Row(f"groups found and called distinct: {name}", measured)


def cut_rules():
    truth, runs = np.arange(60) % 3, 200
    trees = [
        pm.dendrite(three_clusters(np.random.default_rng(run), 60, 2, 10)) for run in range(runs)
    ]
    for rule in "gap", "natural":
        hits = sum(pm.adjusted_rand(tree.cut(rule=rule), truth) == 1 for tree in trees)
        yield Row(f"{rule} rule recovers 3 clusters of 20, 10 sd apart", f"{hits} of {runs} runs")


def rows():
    yield from many_features()
    yield from many_rows()
    yield from whole_search()
    yield from cut_rules()
    yield from verdict_rates()


if __name__ == "__main__":
    show(rows())
