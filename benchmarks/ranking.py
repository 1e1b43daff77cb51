"""Ranking a million rows: TOPSIS against its formula, and the command against an earlier one.

EARLIER_PROXMAP may name the `src` folder of another version to compare the command with.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import Row, best_time, show, speed_row

import proxmap as pm

ROWS, FEATURES = 1_000_000, 10


def plain_topsis(x):
    v = x / np.sqrt((x * x).sum(axis=0)) / x.shape[1]
    to_best = np.sqrt(((v - v.max(axis=0)) ** 2).sum(axis=1))
    to_worst = np.sqrt(((v - v.min(axis=0)) ** 2).sum(axis=1))
    return to_worst / (to_best + to_worst)


def command_time(source, output, environment):
    line = [sys.executable, "-m", "proxmap", "rank", source, "-o", output]

    def run():
        subprocess.run(line, env=os.environ | environment, check=True, capture_output=True)

    return best_time(run, repeats=1, warm=False)[0], pl.read_csv(output)


def rows():
    values = np.random.default_rng(0).lognormal(0, 0.5, (ROWS, FEATURES))
    theirs, expected = best_time(lambda: plain_topsis(values))
    ours, scores = best_time(lambda: pm.topsis(values).scores)
    job = f"TOPSIS, {ROWS:,} × {FEATURES}"
    yield speed_row(job, "NumPy", ours, theirs, 1, also=np.allclose(scores, expected, 1e-12, 0))
    job = f"proxmap rank, CSV to CSV, {ROWS:,} × {FEATURES}"
    with tempfile.TemporaryDirectory() as name:
        frame, source = pl.DataFrame(values, orient="row"), Path(name, "rows.csv")
        labels = ("row" + pl.Series(np.arange(ROWS)).cast(pl.String)).alias("id")
        frame.insert_column(0, labels).write_csv(source, float_precision=6)
        ours, table = command_time(source, Path(name, "ours.csv"), {})
        if not (earlier := os.environ.get("EARLIER_PROXMAP")):
            yield Row(job, f"{ours:.3g} s")
            return
        theirs, other = command_time(source, Path(name, "theirs.csv"), {"PYTHONPATH": earlier})
    shared = [name for name in other.columns if name != "score"]
    yield speed_row(job, "earlier", ours, theirs, 3, also=table[shared].equals(other[shared]))


if __name__ == "__main__":
    show(rows())
