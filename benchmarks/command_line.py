"""Whole processes, from start to exit, and writing a large result."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import SHARED, Row, best_time, gaussian_clusters, show, speed_row

import proxmap as pm
from proxmap.io.writing import write_text
from proxmap.report.exchange import table_csv

PROXMAP = [sys.executable, "-m", "proxmap"]
RIVAL = """
import sys
import numpy as np
from sklearn.manifold import MDS
rows = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, usecols=range(1, 9))
model = MDS(init="classical_mds", n_init=1)
print(model.fit_transform((rows - rows.mean(axis=0)) / rows.std(axis=0)).tolist())
"""


def fifty_objects(folder):
    """Return the US states if they lie beside the checkout, or else a table of their size."""
    states = SHARED / "reference/data/states.csv"
    if states.exists():
        return states, "states"
    table = pm.Table(gaussian_clusters(50, 8, clusters=4), labels=[f"s{i}" for i in range(50)])
    table.to_polars().write_csv(folder / "table.csv")
    return folder / "table.csv", "50 × 8"


def process_times(commands, folder, repeats=3):
    """Run commands in turn; return each one's shortest time after a first run, and its output."""
    times, outputs = {name: [] for name in commands}, {}
    # An installed package has its bytecode, which a checkout may lack.
    env = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "pyc"), "PYTHONDONTWRITEBYTECODE": ""}
    for _ in range(1 + repeats):
        for name, command in commands.items():
            started = time.perf_counter()
            outputs[name] = subprocess.check_output(command, env=env, stderr=subprocess.DEVNULL)
            times[name].append(time.perf_counter() - started)
    return {name: min(each[1:]) for name, each in times.items()}, outputs


def process_rows(folder):
    path, name = fifty_objects(folder)
    times, outputs = process_times(
        {
            "help": [*PROXMAP, "--help"],
            "map": [*PROXMAP, "map", path, "--json"],
            "rival": [sys.executable, "-c", RIVAL, path],
            "analyze": [*PROXMAP, "analyze", path, "-o", folder / "results"],
        },
        folder,
    )
    d = pm.dissimilarities(pm.read(path))
    ours = pm.stress(d, json.loads(outputs["map"])["coordinates"]).stress1
    theirs = pm.stress(d, json.loads(outputs["rival"])).stress1
    yield speed_row(
        f"`proxmap map`, {name}, whole process",
        "scikit-learn",
        times["map"],
        times["rival"],
        1.5,
        f"; stress-1 {ours:.5f} against {theirs:.5f}",
        also=ours <= theirs,
    )
    ratio = times["analyze"] / times["map"]
    yield Row(
        f"`proxmap analyze` with its report, {name}, whole process",
        f"{ratio:.3g}× the time of `proxmap map` ({times['analyze']:.3g} s)",
        "≤ 5×",
        ratio <= 5,
    )
    yield Row("`proxmap --help`, whole process", f"{times['help']:.2g} s")


def writing_row(folder):
    table = pm.Table(np.random.default_rng(0).normal(size=(1_000_000, 2)))
    columns, path = table.to_dict(), folder / "rows.csv"
    ours, _ = best_time(lambda: write_text(path, table_csv(columns)), repeats=2, warm=False)
    theirs, _ = best_time(lambda: table.to_polars().write_csv(path), repeats=2, warm=False)
    return Row("CSV of 1,000,000 labelled points", f"{ours:.2g} s; polars {theirs:.2g} s")


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from process_rows(Path(folder))
        yield writing_row(Path(folder))


if __name__ == "__main__":
    show(rows())
