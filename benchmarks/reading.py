"""Reading large tables, against polars reading the same file."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import Row, best_time, gaussian_clusters, show, speed_row

import proxmap as pm

ROWS, FEATURES = 1_000_000, 20


def write_table(path, rows, labelled=True, decimals=6):
    frame = pl.DataFrame(gaussian_clusters(rows, FEATURES), orient="row")
    if labelled:
        frame.insert_column(0, ("row" + pl.Series(np.arange(rows)).cast(pl.String)).alias("id"))
    if path.suffix == ".parquet":
        frame.write_parquet(path)
    else:
        frame.write_csv(path, float_precision=decimals)
    return path


def write_messy(path, rows):
    """Write a title, decimal commas, flags, signs for missing, quoted line breaks and a footer."""
    values = np.abs(gaussian_clusters(rows, 5)).round(2).tolist()
    lines = ["Regions of nowhere", "", "name;a;b;c;d;e"]
    for at, row in enumerate(values):
        cells = [str(value).replace(".", ",") for value in row]
        cells[at % 5] = ":" if at % 7 else f"{cells[at % 5]} p"
        lines.append(f'"Region\n{at}";' + ";".join(cells))
    path.write_text("\n".join([*lines, "Source: none"]))
    return path


def against(job, path, rival, at_most):
    theirs, frame = best_time(lambda: rival(path), repeats=2)
    ours, table = best_time(lambda: pm.read(path), repeats=2)
    same = np.array_equal(table.values[:, -1], frame[:, -1].to_numpy())
    measured = f"{ours / theirs:.2g}× the time ({ours:.3g} s; polars {theirs:.3g} s)"
    return Row(job, measured, f"≤ {at_most}×", bool(ours <= at_most * theirs and same))


def parquet(path, labelled):
    write_table(path, ROWS, labelled)
    theirs, array = best_time(lambda: pl.read_parquet(path).select(pl.col(float)).to_numpy(), 5)
    ours, table = best_time(lambda: pm.read(path), 5)
    job = f"read Parquet, {ROWS:,} × {FEATURES}, {'with' if labelled else 'no'} labels"
    same = np.array_equal(table.values, array)
    return speed_row(job, "polars, to an array", ours, theirs, 0.5, also=same)


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for labelled in True, False:
            job = f"read CSV, {ROWS:,} × {FEATURES}, {'with' if labelled else 'no'} labels"
            yield against(job, write_table(folder / "a.csv", ROWS, labelled), pl.read_csv, 3)
            yield parquet(folder / "a.parquet", labelled)
        small, large = (write_messy(folder / f"{n}.csv", n) for n in (20_000, 200_000))
        first, second = (
            best_time(lambda p=p: pm.read(p), 1, warm=False)[0] for p in (small, large)
        )
        measured = f"{second / first:.3g}× the time ({second:.3g} s; {first:.3g} s)"
        yield Row(
            "read a messy CSV, 200,000 rows to 20,000", measured, "≤ 15×", second <= 15 * first
        )


if __name__ == "__main__":
    show(rows())
