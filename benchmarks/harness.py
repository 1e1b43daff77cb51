"""What the benchmarks share: timing, rivals that may be absent, and rows of results."""

import importlib
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass
class Row:
    """One line of results. `holds` is None where there is no target or the rival is absent."""

    job: str
    measured: str
    target: str = ""
    holds: bool | None = None


def best_time(function, repeats=3, warm=True):
    """Return the shortest of some timed calls, and the last call's result."""
    if warm:
        function()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def peak_memory():
    """Return this process's highest resident size. `getrusage` would include its parent's."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


def speed_row(job, rival, ours, theirs, at_least, detail="", also=True):
    """Compare two times from the same run; `also` is any further condition, such as on stress."""
    measured = f"{theirs / ours:.3g}× ({ours:.3g} s; {rival} {theirs:.3g} s){detail}"
    return Row(job, measured, f"≥ {at_least:g}×", bool(theirs / ours >= at_least and also))


def not_run(job, missing):
    return Row(job, f"not run: {missing} is not installed")


def optional(module):
    """Import a rival, or return None."""
    try:
        return importlib.import_module(module)
    except ImportError:
        return None


def run_vegan(script, **matrices):
    """Run R code that sees the given matrices and sets `result`; return that, or None without R."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    if (
        not rscript
        or subprocess.run([rscript, "-e", "library(vegan)"], capture_output=True).returncode
    ):
        return None
    with tempfile.TemporaryDirectory() as folder:
        lines = ["suppressMessages(library(vegan))"]
        for name, matrix in matrices.items():
            np.asarray(matrix, dtype=float).tofile(Path(folder, name))
            cells = f'readBin("{name}", "double", {matrix.size})'
            lines.append(f"{name} <- matrix({cells}, {len(matrix)}, byrow=TRUE)")
        lines += [script, 'writeBin(as.double(result), "result")']
        Path(folder, "job.R").write_text("\n".join(lines))
        subprocess.run([rscript, "job.R"], cwd=folder, check=True, capture_output=True)
        return np.fromfile(Path(folder, "result"))


def gaussian_clusters(rows, features, clusters=12, seed=0):
    """Draw rows with unit noise around centres whose coordinates have a deviation of 4."""
    random = np.random.default_rng(seed)
    centres = random.normal(scale=4, size=(clusters, features))
    values = random.normal(size=(rows, features))
    values += centres[random.integers(clusters, size=rows)]
    return values


def show(rows):
    """Print rows as lines of a Markdown table as they come, and return them."""
    shown = []
    for row in rows:
        verdict = {None: "", True: "met", False: "**missed**"}[row.holds]
        print(f"| {row.job} | {row.measured} | {row.target} | {verdict} |", flush=True)
        shown.append(row)
    return shown
