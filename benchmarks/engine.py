"""What the stress pass costs, how time and memory grow, and how long the first run takes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import Row, best_time, gaussian_clusters, show
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn import manifold

import proxmap as pm
from proxmap.core.threads import using_threads
from proxmap.scaling.loss import Loss
from proxmap.scaling.pairs import WeightedPairs
from proxmap.scaling.problem import lay_out
from proxmap.scaling.transformations import Ratio

PLOT = Path(__file__).resolve().parents[1] / "docs/images/time-against-n.png"
PEAK = """
import sys, numpy as np, proxmap as pm, psutil
from harness import peak_memory
from scipy.spatial.distance import pdist
objects, level = int(sys.argv[1]), sys.argv[2]
rows = np.random.default_rng(0).normal(size=(objects, 6))
pm.mds(pm.Dissimilarities(pdist(rows[:600])), level=level)
pairs = pdist(rows)
before = psutil.Process().memory_info().rss
pm.mds(pm.Dissimilarities(pairs), level=level, solver="exact")
print((peak_memory() - before) / len(pairs))
"""


def pass_time(delta, dims=2, weights=None, threads=1):
    """Return the nanoseconds a pair of one loss and gradient, and the cells that it reads."""
    pairs = WeightedPairs(delta, weights)
    problem = lay_out(pairs, np.arange(pairs.objects), Ratio())
    loss_at = Loss(problem, dims)
    points = np.random.default_rng(0).normal(size=(1, dims, pairs.objects))
    with using_threads(threads):
        seconds, _ = best_time(lambda: loss_at(points, points.copy()), repeats=25)
    return seconds / len(delta) * 1e9, problem.cells


def passes():
    random = np.random.default_rng(0)
    delta = pdist(random.normal(size=(6000, 5)))
    plain, cells = pass_time(delta)
    reading = best_time(cells.view(np.uint32).max, repeats=25)[0] / len(delta) * 1e9
    yield Row(
        "stress pass, 6,000 objects, one thread",
        f"{plain:.2f} ns a pair; reading the same bytes {reading:.2f} ns",
    )
    yield Row("the same, two threads", f"{plain / pass_time(delta, threads=2)[0]:.2f}× as fast")
    variants = {
        "three dimensions": (delta, 3),
        "weights": (delta, 2, random.uniform(0.1, 1, len(delta))),
        "missing pairs": (np.where(random.random(len(delta)) < 0.2, np.nan, delta),),
    }
    for name, arguments in variants.items():
        cost = pass_time(*arguments)[0] / plain
        yield Row(f"the same, {name}", f"{cost:.2f}× the time", "≤ 2×", cost <= 2)


def memory():
    for objects, level, most in (20_000, "ratio", 12), (10_000, "ordinal", 32):
        command = [sys.executable, "-c", PEAK, str(objects), level]
        peak = float(subprocess.check_output(command, cwd=Path(__file__).parent))
        job = f"peak memory beyond the input, exact {level} fit of {objects:,}"
        yield Row(job, f"{peak:.1f} bytes a pair", f"< {most}", peak < most)


def growth():
    rows = gaussian_clusters(1_000_000, 20)

    def ours(level, solver):
        return lambda n: pm.mds(
            pm.dissimilarities(rows[:n], standardize="none"), level=level, solver=solver
        )

    exact = 25, 50, 100, 250, 500, 1000, 2000, 4000, 8000, 16_000
    large = 16_000, 100_000, 1_000_000
    curves = {
        "scikit-learn, ratio": (
            exact[:7],
            "#666666",
            "-",
            lambda n: manifold.MDS(init="classical_mds").fit(rows[:n]),
        ),
        "ordinal, exact": (exact[:9], "#D55E00", "-", ours("ordinal", "exact")),
        "ordinal, landmarks": (large, "#D55E00", "--", ours("ordinal", "landmarks")),
        "ratio, exact": (exact, "#0072B2", "-", ours("ratio", "exact")),
        "ratio, landmarks": (large, "#0072B2", "--", ours("ratio", "landmarks")),
    }
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="objects", ylabel="seconds, whole call")
    for name, (sizes, colour, style, fit) in curves.items():
        seconds = [
            best_time(lambda n=n, fit=fit: fit(n), 1, warm=n <= 1000 or n == sizes[0])[0]
            for n in sizes
        ]
        axes.loglog(sizes, seconds, style, marker="o", markersize=3, color=colour, label=name)
        if "exact" in name:
            each = [seconds[k] / sizes[k] ** 2 * 2e9 for k in (6, -1)]
            measured = (
                f"{each[0]:.0f} ns at {sizes[6]:,} objects, {each[1]:.0f} ns at {sizes[-1]:,}"
            )
            allowed = each[0] * np.log(sizes[-1]) / np.log(sizes[6])
            yield Row(
                f"time a pair, {name}", measured, "grows as log n at most", each[1] <= allowed
            )
    axes.legend(frameon=False)
    axes.grid(alpha=0.25)
    figure.savefig(PLOT, dpi=110)


def first_runs():
    for job in "map", "map --method ordinal", "analyze":
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "proxmap", *job.split(), "--example", "regions"]
            environment = {**os.environ, "NUMBA_CACHE_DIR": folder}
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
            seconds = time.perf_counter() - started
        yield Row(
            f"first `proxmap {job}`, compiling included", f"{seconds:.1f} s", "< 20 s", seconds < 20
        )


def rows():
    for part in passes, memory, growth, first_runs:
        yield from part()


if __name__ == "__main__":
    show(rows())
