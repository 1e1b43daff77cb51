"""The app: from a changed choice to the picture of the new map, as its page asks for both."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import Row, gaussian_clusters, show

import proxmap as pm

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from app_cases import running

CHOICES = [{"method": ["ordinal"]}, {"method": ["classical"]}, {"measure": ["manhattan"]}]
CHOICES += [{"dims": ["3"]}]


def seconds_to_map(app, typed):
    started = time.perf_counter()
    assert "map" in app.run("map", **typed)
    return time.perf_counter() - started


def rows():
    table = pm.Table(gaussian_clusters(200, 10, clusters=4), [f"s{i}" for i in range(200)])
    with tempfile.TemporaryDirectory() as folder, running(Path(folder), "--no-browser") as app:
        files = {"files": [app.upload("t.csv", table.to_polars().write_csv().encode())]}
        app.run(**files)
        # Each change interrupts the assessment of the map before. The first round loads code.
        rounds = [[seconds_to_map(app, files | each) for each in CHOICES] for _ in range(4)]
    times = list(map(median, zip(*rounds[1:], strict=True)))
    measured = f"{min(times):.2g} to {max(times):.2g} s; at first use, up to {max(rounds[0]):.2g} s"
    yield Row(
        "a new map of 200 × 10 after each of four choices", measured, "≤ 1 s", max(times) <= 1
    )


if __name__ == "__main__":
    show(rows())
