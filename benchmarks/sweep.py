"""Every public function and command at two sizes: how its time grows, and how its rival does.

Times are processor seconds. BLAS and OpenMP get one thread, since their waiting would count.
Commands run in this process, where starting Python does not hide their growth.
`python benchmarks/sweep.py mds "proxmap rank"` runs the named jobs only.
"""

import contextlib
import inspect
import io
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from harness import Row, gaussian_clusters, not_run, optional, show
from matplotlib import pyplot
from numba.core import event
from scipy import sparse, spatial, stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster, decomposition, manifold, metrics
from threadpoolctl import threadpool_limits

import proxmap as pm
from proxmap.cli.main import cli

# Sorting, caches and noise add up to this much to an exponent measured at two sizes.
SLACK = 0.4
# A job is repeated until it has taken this many seconds, three times at most.
ENOUGH = 0.25
FEATURES, GROUPS, SOURCES, ITEMS = 10, 4, 6, 15

# The sizes for jobs that pass over rows, over pairs, and over pairs many times.
ROWS, PAIRS, REFITS = (20_000, 200_000), (500, 2_000), (40, 160)
# And for slower jobs of these kinds, so that none takes more than a few seconds.
MIDDLE, PEOPLE, FILES = (250, 1_000), (100, 1_000), (2_000, 20_000)
MAPPED, ONCE = (30_000, 120_000), (1,)


class Inputs:
    """All that jobs start from, for n objects."""

    def __init__(self, n, folder):
        self.n, self.folder = n, Path(tempfile.mkdtemp(dir=folder))

    def random(self):
        """Return a generator with the same seed each time."""
        return np.random.default_rng(self.n)

    def new(self, name):
        """Return a path that is not taken."""
        return Path(tempfile.mkdtemp(dir=self.folder), name)

    def saved(self, name, write):
        """Write a new file, and return its path."""
        write(path := self.new(name))
        return path

    x = cached_property(lambda s: gaussian_clusters(s.n, FEATURES, GROUPS) + 30)
    table = cached_property(lambda s: pm.Table(s.x))
    condensed = cached_property(lambda s: pdist(s.x))
    square = cached_property(lambda s: squareform(s.condensed))
    d = cached_property(lambda s: pm.Dissimilarities(s.condensed))
    other = cached_property(lambda s: pm.Dissimilarities(pdist(s.x[:, :3])))
    points = cached_property(lambda s: s.x[:, :2].copy())
    turned = cached_property(lambda s: s.x[:, 1:3].copy())
    codes = cached_property(lambda s: s.random().integers(GROUPS, size=s.n))
    groups = cached_property(lambda s: np.array(list("abcd"))[s.codes])
    metadata = cached_property(lambda s: {"kind": s.groups, "dose": s.random().normal(size=s.n)})
    counts = cached_property(lambda s: pm.Table(s.random().poisson(2.0, size=(s.n, 30))))
    answers = cached_property(lambda s: s.random().integers(1, 8, size=(s.n, 30)).astype(float))
    piles = cached_property(lambda s: pm.Table(s.random().integers(8, size=(s.n, 20))))
    tallies = cached_property(lambda s: s.random().poisson(3.0, size=len(s.condensed)))
    frame = cached_property(lambda s: pl.DataFrame(s.x, schema=[f"x{j}" for j in range(FEATURES)]))
    csv = cached_property(lambda s: s.saved("rows.csv", s.frame.write_csv))
    parquet = cached_property(lambda s: s.saved("rows.parquet", s.frame.write_parquet))
    grouped = cached_property(
        lambda s: s.saved("kinds.csv", s.frame.with_columns(kind=s.groups).write_csv)
    )
    ranked = cached_property(lambda s: s.saved("ranks.csv", pl.DataFrame(s.ranks).write_csv))
    map = cached_property(lambda s: pm.mds(s.d))
    classical = cached_property(lambda s: pm.classical(s.table))
    base = cached_property(lambda s: pm.mds(s.frame[:300]))
    base_file = cached_property(
        lambda s: s.saved("base.proxmap", lambda path: pm.save_map(s.base, path))
    )
    map_file = cached_property(
        lambda s: s.saved("all.proxmap", lambda path: pm.save_map(s.classical, path))
    )
    tree = cached_property(lambda s: pm.dendrite(s.d))
    cut = cached_property(lambda s: s.tree.cut(groups=GROUPS))
    balls = cached_property(lambda s: pm.balls(s.d))
    ward = cached_property(lambda s: pm.hierarchy(s.d))
    diagram = cached_property(lambda s: pm.czekanowski(s.d))
    assessed = cached_property(lambda s: pm.assess_groups(s.table, s.groups, s.table))
    ranking = cached_property(lambda s: pm.topsis(s.table))
    screening = cached_property(lambda s: pm.screen(s.table))
    analysis = cached_property(lambda s: pm.analyze(s.table))
    community = cached_property(lambda s: pm.analyze(s.counts, measure="braycurtis"))
    constrained = cached_property(lambda s: pm.dbrda(s.d, "kind + dose", metadata=s.metadata))
    individual = cached_property(lambda s: pm.indscal(s.sources))
    regions = cached_property(lambda s: pm.bootstrap_regions(s.sources, resamples=50))
    unfolding = cached_property(lambda s: pm.unfold(s.ranks, best="low"))
    panel_map = cached_property(lambda s: pm.classical(s.panel))
    panel_ranking = cached_property(lambda s: pm.hellwig(s.panel))

    @cached_property
    def sources(self):
        """Dissimilarities of people who each stretch the axes in their own way."""
        stretches = self.random().uniform(0.3, 1, size=(SOURCES, 3))
        return np.array([pdist(self.x[:, :3] * each) for each in stretches])

    @cached_property
    def ranks(self):
        """Rankings of items by n people."""
        people, items = np.split(self.random().normal(size=(self.n + ITEMS, 2)), [self.n])
        noise = self.random().lognormal(sigma=0.15, size=(self.n, ITEMS))
        return stats.rankdata(spatial.distance.cdist(people, items) * noise, axis=1)

    @cached_property
    def graph(self):
        """A ring of n nodes, with shortcuts."""
        starts = np.tile(np.arange(self.n), 3)
        ends = (starts + np.repeat([1, 7, 31], self.n)) % self.n
        return sparse.csr_array((self.random().uniform(1, 2, len(starts)), (starts, ends)))

    @cached_property
    def panel(self):
        """The rows as objects in four years."""
        row = np.arange(self.n)
        keys = pl.DataFrame({"name": [f"r{i}" for i in row // 4], "year": 2020 + row % 4})
        return pm.read(self.saved("years.csv", keys.hstack(self.frame).write_csv), period="year")


@dataclass
class Job:
    """A call on `Inputs`, the power of n that its work needs, and the usual other way to do it."""

    name: str
    sizes: tuple[int, ...]
    needs: float
    ours: Callable
    rival: str = ""
    theirs: Callable | None = None


def plain_topsis(x):
    scaled = x / np.linalg.norm(x, axis=0)
    near, far = (np.linalg.norm(scaled - end, axis=1) for end in (scaled.max(0), scaled.min(0)))
    return stats.rankdata(-far / (near + far), "min")


def plain_hellwig(x):
    z = stats.zscore(x)
    far = np.linalg.norm(z - z.max(axis=0), axis=1)
    return stats.rankdata(far / (far.mean() + 2 * far.std()), "min")


def plain_mean(x):
    return stats.rankdata(-(x / x.mean(axis=0)).mean(axis=1), "min")


def plain_stress(s):
    d = pdist(s.points)
    return 1 - (d @ s.condensed) ** 2 / (d @ d) / (s.condensed @ s.condensed)


def plain_screen(x):
    return stats.describe(x), np.median(x, axis=0), np.linalg.inv(np.corrcoef(x.T))


def with_dask(s):
    """Start a cluster of one worker on this machine, and give it one task."""
    from distributed import LocalCluster

    local = LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with local, pm.dask_executor(local.scheduler_address) as executor:
        return executor.submit(abs, -1).result()


def with_look(s):
    with pm.plot.look(width=85):
        return pm.plot.eigenvalues(s.classical)


def command(*words):
    """Run a command; a word that starts with @ names an input, and one with > a new file."""

    def run(s):
        marks = {"@": lambda name: getattr(s, name), ">": s.new}
        line = [marks[word[0]](word[1:]) if word[0] in marks else word for word in words]
        quiet = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
        with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
            failed = cli.main([*map(str, line)], standalone_mode=False)
        if failed:
            raise RuntimeError(f"proxmap {words[0]} ended with {failed}.")

    return run


def start_app(s):
    """Start the app, and end it once it gives its address."""
    line = [sys.executable, "-u", "-m", "proxmap", "app", "--no-browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as app:
        served = any(b"http://" in said for said in app.stdout)
        app.terminate()
    if not served:
        raise RuntimeError("proxmap app gave no address.")


def figure(name, sizes, needs, draw):
    """A figure costs little until it is rendered."""

    def render(s):
        draw(s).figure.savefig(io.BytesIO())
        pyplot.close("all")

    return Job(f"plot.{name}", sizes, needs, render)


def plain_figure(name, source, sizes=MIDDLE, needs=1):
    return figure(name, sizes, needs, lambda s: getattr(pm.plot, name)(getattr(s, source)))


# fmt: off
JOBS = [
    Job("read", ROWS, 1, lambda s: pm.read(s.csv),
        "numpy.loadtxt", lambda s: np.loadtxt(s.csv, delimiter=",", skiprows=1)),
    Job("example", ONCE, 0, lambda s: pm.example("wine")),
    Job("dissimilarities", PAIRS, 2, lambda s: pm.dissimilarities(s.table).condensed(),
        "pdist", lambda s: pdist(stats.zscore(s.x))),
    Job("from_similarities", PAIRS, 2, lambda s: pm.from_similarities(s.condensed)),
    Job("from_cooccurrences", PAIRS, 2, lambda s: pm.from_cooccurrences(s.tallies)),
    Job("from_answers", FILES, 1, lambda s: pm.from_answers(s.answers)),
    Job("from_sorts", (100, 400), 2, lambda s: pm.from_sorts(s.piles).mean()),
    Job("shortest_paths", MIDDLE, 2, lambda s: pm.shortest_paths(s.graph),
        "SciPy", lambda s: sparse.csgraph.shortest_path(s.graph, directed=False)),
    Job("classical", PAIRS, 2, lambda s: pm.classical(s.d),
        "ClassicalMDS", lambda s: manifold.ClassicalMDS(metric="precomputed").fit(s.square)),
    Job("classical, rows", ROWS, 1, lambda s: pm.classical(s.table),
        "PCA of z-scores", lambda s: decomposition.PCA(2).fit_transform(stats.zscore(s.x))),
    Job("mds", MIDDLE, 2, lambda s: pm.mds(s.d), "MDS", lambda s: manifold.MDS(
        metric="precomputed", init="classical_mds", n_init=1).fit(s.square)),
    Job("mds, ordinal", MIDDLE, 2, lambda s: pm.mds(s.d, level="ordinal")),
    Job("mds, rows", MAPPED, 1, lambda s: pm.mds(s.table)),
    Job("Map.place", FILES, 1, lambda s: s.base.place(s.frame)),
    Job("shepard_kruskal", REFITS, 2, lambda s: pm.shepard_kruskal(s.d, dims=2)),
    Job("indscal", REFITS, 2, lambda s: pm.indscal(s.sources)),
    Job("unfold", PEOPLE, 1, lambda s: pm.unfold(s.ranks, best="low")),
    Job("stress", PAIRS, 2, lambda s: pm.stress(s.d, s.points), "NumPy", plain_stress),
    Job("stress_by_dimension", REFITS, 2, lambda s: pm.stress_by_dimension(s.d)),
    Job("save_map", ROWS, 1, lambda s: pm.save_map(s.classical, s.new("map.proxmap"))),
    Job("load_map", ROWS, 1, lambda s: pm.load_map(s.map_file)),
    Job("map_parquet", MAPPED, 1, lambda s: pm.map_parquet(s.parquet, s.new("out"))),
    Job("place_parquet", FILES, 1, lambda s: pm.place_parquet(s.base, s.parquet, s.new("out"))),
    Job("dask_executor", ONCE, 0, with_dask),
    Job("cluster", FILES, 1, lambda s: pm.cluster(s.table)),
    Job("cluster, k-means", ROWS, 1, lambda s: pm.cluster(s.table, GROUPS, method="kmeans"),
        "KMeans, ten starts", lambda s: cluster.KMeans(GROUPS, n_init=10).fit(stats.zscore(s.x))),
    Job("dendrite", PAIRS, 2, lambda s: pm.dendrite(s.d),
        "SciPy", lambda s: hierarchy.linkage(s.condensed, "single")),
    Job("hierarchy", PAIRS, 2, lambda s: pm.hierarchy(s.d),
        "SciPy with `cophenet`",
        lambda s: hierarchy.cophenet(hierarchy.linkage(s.condensed, "ward"), s.condensed)),
    Job("balls", PAIRS, 2, lambda s: pm.balls(s.d)),
    Job("czekanowski", (75, 300), 2, lambda s: pm.czekanowski(s.d)),
    Job("assess_groups", PAIRS, 2, lambda s: pm.assess_groups(s.table, s.groups),
        "silhouette_samples", lambda s: metrics.silhouette_samples(s.x, s.groups)),
    Job("adjusted_rand", ROWS, 1, lambda s: pm.adjusted_rand(s.codes, s.codes[::-1]),
        "scikit-learn", lambda s: metrics.adjusted_rand_score(s.codes, s.codes[::-1])),
    Job("topsis", ROWS, 1, lambda s: pm.topsis(s.table).ranks,
        "NumPy", lambda s: plain_topsis(s.x)),
    Job("hellwig", ROWS, 1, lambda s: pm.hellwig(s.table).ranks,
        "NumPy", lambda s: plain_hellwig(s.x)),
    Job("multidimensional_mean", ROWS, 1, lambda s: pm.multidimensional_mean(s.table).ranks,
        "NumPy", lambda s: plain_mean(s.x)),
    Job("rank_ranges", FILES, 1, lambda s: pm.rank_ranges(s.ranking)),
    Job("screen", ROWS, 1, lambda s: pm.screen(s.table), "SciPy", lambda s: plain_screen(s.x)),
    Job("diagnose", PAIRS, 2, lambda s: pm.diagnose(s.classical),
        "trustworthiness", lambda s: manifold.trustworthiness(s.x, s.points)),
    Job("chance_test", REFITS, 2, lambda s: pm.chance_test(s.map)),
    Job("jackknife", REFITS, 3, lambda s: pm.jackknife(s.map)),
    Job("bootstrap_regions", REFITS, 2, lambda s: pm.bootstrap_regions(s.sources)),
    Job("procrustes", ROWS, 1, lambda s: pm.procrustes(s.points, s.turned),
        "SciPy", lambda s: spatial.procrustes(s.points, s.turned)),
    Job("permanova", MIDDLE, 2, lambda s: pm.permanova(s.d, s.groups)),
    Job("mantel", MIDDLE, 2, lambda s: pm.mantel(s.d, s.other)),
    Job("dbrda", MIDDLE, 2, lambda s: pm.dbrda(s.d, "kind + dose", metadata=s.metadata)),
    Job("fit_variables", PAIRS, 1, lambda s: pm.fit_variables(s.points, s.metadata)),
    Job("indicators", PAIRS, 1, lambda s: pm.indicators(s.counts, s.groups)),
    Job("weighted_averages", ROWS, 1, lambda s: pm.weighted_averages(s.points, s.counts)),
    Job("analyze", MIDDLE, 2, lambda s: pm.analyze(s.table)),
    Job("interactive_map", MIDDLE, 1, lambda s: pm.interactive_map(s.analysis).page),
    Job("write_analysis", MIDDLE, 1, lambda s: pm.write_analysis(s.analysis, s.new("out"))),
    plain_figure("map", "map"),
    plain_figure("shepard", "map", needs=2),
    plain_figure("object_stress", "map", needs=2),
    plain_figure("eigenvalues", "classical"),
    plain_figure("dimensions", "analysis"),
    plain_figure("arcs", "tree"),
    plain_figure("dendrite", "tree"),
    plain_figure("dendrogram", "ward"),
    plain_figure("czekanowski", "diagram", (75, 300), needs=2),
    plain_figure("profiles", "assessed"),
    plain_figure("correlations", "screening"),
    plain_figure("ranking", "ranking"),
    plain_figure("ranks_over_time", "panel_ranking"),
    plain_figure("paths", "panel_map"),
    plain_figure("dbrda", "constrained"),
    plain_figure("species", "community", REFITS),
    plain_figure("regions", "regions", REFITS),
    plain_figure("source_stress", "individual", REFITS),
    plain_figure("source_weights", "individual", REFITS),
    plain_figure("unfolding", "unfolding", PEOPLE),
    figure("balls", MIDDLE, 1, lambda s: pm.plot.balls(s.map, balls=s.balls)),
    figure("dendrite_map", MIDDLE, 1,
        lambda s: pm.plot.dendrite_map(s.map, tree=s.tree, cut=s.cut)),
    figure("look", (100,), 0, with_look),
    Job("proxmap analyze", MIDDLE, 2, command("analyze", "@csv", "-o", ">out")),
    Job("proxmap map", MAPPED, 1, command("map", "@csv", "-o", ">out.csv")),
    Job("proxmap unfold", PEOPLE, 1, command("unfold", "@ranked", "--best", "low")),
    Job("proxmap group", FILES, 1, command("group", "@csv", "-o", ">out.csv")),
    Job("proxmap rank", FILES, 1, command("rank", "@csv", "-o", ">out.csv")),
    Job("proxmap screen", ROWS, 1, command("screen", "@csv")),
    Job("proxmap test", MIDDLE, 2, command("test", "@grouped", "--by", "kind")),
    Job("proxmap distances", MIDDLE, 2, command("distances", "@csv", "-o", ">out.csv")),
    Job("proxmap place", FILES, 1, command("place", "@base_file", "@csv", "-o", ">out.csv")),
    Job("proxmap inspect", ROWS, 1, command("inspect", "@csv")),
    Job("proxmap example", ONCE, 0, command("example", "wine", "-o", ">wine.csv")),
    Job("proxmap app", ONCE, 0, start_app),
]
# fmt: on


def uncovered():
    """Return the public functions and commands that have no job."""
    public = {f"proxmap {name}" for name in cli.list_commands(None)}
    for prefix, module in ("", pm), ("plot.", pm.plot):
        public |= {prefix + n for n in module.__all__ if inspect.isroutine(getattr(module, n))}
    return sorted(public - {job.name for job in JOBS})


def seconds(call, inputs):
    """Return a call's least processor time, less that of making inputs or compiling."""
    times = []
    while len(times) < 3 and sum(times) < ENOUGH:
        known, started = (len(vars(inputs)), len(sys.modules), Loads.count), processor_time()
        call(inputs)
        if known == (len(vars(inputs)), len(sys.modules), Loads.count):
            times.append(processor_time() - started)
    return min(times)


def processor_time():
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


class Loads(event.Listener):
    """Counts numba's work, which is to load or compile a kernel on its first use."""

    count = 0

    def on_start(self, started):
        """Count."""
        Loads.count += 1

    def on_end(self, ended):
        """Do nothing."""


def measure(job, inputs):
    times = [seconds(job.ours, each) for each in inputs]
    if len(times) == 1:
        return Row(f"`{job.name}`", f"{times[0]:.2g} s")
    growth = math.log(times[1] / times[0]) / math.log(job.sizes[1] / job.sizes[0])
    measured = f"{times[0]:.2g} s and {times[1]:.2g} s: n^{growth:.1f}"
    target, holds = f"n^{job.needs}", growth <= job.needs + SLACK
    if job.theirs:
        small, large = (seconds(job.theirs, s) / t for s, t in zip(inputs, times, strict=True))
        measured += f"; {small:.2g}× and {large:.2g}× as fast as {job.rival}"
        target, holds = f"{target}; ≥ 1× when large", holds and large >= 1
    return Row(f"`{job.name}`, {job.sizes[0]:,} and {job.sizes[1]:,}", measured, target, holds)


def rows(names=()):
    missing = uncovered()
    yield Row("public names without a job", ", ".join(missing) or "none", "none", not missing)
    with (
        tempfile.TemporaryDirectory() as folder,
        threadpool_limits(1),
        event.install_listener("numba:compiler_lock", Loads()),
    ):
        inputs = {n: Inputs(n, folder) for n in {n for job in JOBS for n in job.sizes}}
        for job in JOBS:
            if names and job.name not in names:
                continue
            if job.ours is with_dask and not optional("distributed"):
                yield not_run(f"`{job.name}`", "Dask")
            else:
                yield measure(job, [inputs[n] for n in job.sizes])


if __name__ == "__main__":
    sys.exit(any(row.holds is False for row in show(rows(sys.argv[1:]))))
