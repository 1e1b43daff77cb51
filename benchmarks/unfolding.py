"""Unfolding: real rankings, planted people, the verdict on noise, speed and growth.

The penalties' weights were chosen on `breakfast` and on seeds below 100.
"""

import json
import tracemalloc

import numpy as np
from harness import SHARED, Row, best_time, not_run, optional, speed_row
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist
from scipy.stats import rankdata, spearmanr

import proxmap as pm

SEEDS = range(7000, 7040)


def planted(people, seed, items=15, noise=0.15):
    """Return normal people and items, and each person's ranks of the noisy distances."""
    random = np.random.default_rng(seed)
    rows, columns = random.normal(size=(people, 2)), random.normal(size=(items, 2))
    distances = cdist(rows, columns) * random.lognormal(sigma=noise, size=(people, items))
    return rows, columns, rankdata(distances, axis=1)


def breakfast():
    path, job = SHARED / "reference/data/breakfast.csv", "Breakfast rankings"
    if not path.exists():
        yield Row(job, "not run: the reference data are absent")
        return
    models = json.loads((SHARED / "reference/models.json").read_text())
    theirs, ranks = models["breakfast_unfolding_ordinal_by_row"]["mean_spearman"], pm.read(path)
    figures = []
    for seed in SEEDS[:5]:
        u = pm.unfold(ranks, seed=seed)
        distances = cdist(u.row_coordinates, u.column_coordinates)
        each = [spearmanr(*rows).statistic for rows in zip(ranks.values, distances, strict=True)]
        figures.append((np.mean(each), np.mean(distances.std(axis=1) / distances.mean(axis=1))))
    spearman, variation = np.min(figures, axis=0)
    yield Row(f"{job}: mean Spearman", f"{spearman:.3f}", f"> {theirs:.3f}", spearman > theirs)
    yield Row(f"{job}: variation of distances", f"{variation:.3f}", "≥ 0.40", variation >= 0.4)


def recovery():
    found = []
    for seed in SEEDS:
        rows, columns, ranks = planted(100, seed)
        u = pm.unfold(ranks)
        pairs = (columns, u.column_coordinates), (rows, u.row_coordinates)
        found.append([1 - procrustes(*pair)[2] for pair in pairs])
    for name, each, least in zip(
        ("items", "people"), np.transpose(found), (0.98, 0.9), strict=True
    ):
        measured = (
            f"median {np.median(each):.3f}, lowest {each.min():.3f}; "
            f"{(each >= least).sum()} of {len(each)} tables reach it"
        )
        yield Row(f"Planted {name}: 1 − m²", measured, f"≥ {least}", np.median(each) >= least)


def noise():
    """Random orders of 10 items by 30 people, of which 5% should pass for more than chance."""
    maps = [pm.unfold(np.random.default_rng(seed).random((30, 10))) for seed in range(7000, 7100)]
    passed = sum(u.p_value <= 0.05 for u in maps)
    people = np.mean([u.p_values <= 0.05 for u in maps])
    measured = f"{passed} of {len(maps)} tables, {people:.1%} of people"
    yield Row("Noise taken for order", measured, "≤ 10%", passed <= 10 and people <= 0.1)


def speed():
    times, peaks = {}, {}
    for people in 100, 1000, 10_000:
        ranks = planted(people, SEEDS[0])[2]
        times[people] = best_time(lambda ranks=ranks: pm.unfold(ranks), 2, warm=people == 100)[0]
        if people > 100:
            tracemalloc.start()
            pm.unfold(ranks)
            peaks[people] = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
    for name, figures, unit in ("Time", times, "s"), ("Memory", peaks, "MiB"):
        few, many = figures[1000], figures[10_000]
        measured = f"{many / few:.2g}× ({many:.3g} {unit} and {few:.3g} {unit})"
        yield Row(f"{name} of 10,000 people against 1,000", measured, "≤ 12×", many <= 12 * few)
    if not (manifold := optional("sklearn.manifold")):
        yield not_run("Unfolding against MDS of 1,000 objects", "scikit-learn")
        return
    rival = manifold.MDS(n_init=1, init="random", random_state=0)
    theirs = best_time(lambda: rival.fit(planted(1000, SEEDS[0])[2]), 1, warm=False)[0]
    for people in 100, 1000:
        job = f"Unfolding {people:,} people, against MDS of 1,000 objects"
        yield speed_row(job, "scikit-learn", times[people], theirs, 1)


def rows():
    for part in breakfast, recovery, noise, speed:
        yield from part()
