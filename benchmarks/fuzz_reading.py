"""Fuzz proxmap's readers: ``python benchmarks/fuzz_reading.py SECONDS [FIRST_SEED]``.

Each seed writes random data in a random layout, which must be read back exactly or refused. The
file is then damaged and read with random options, which must end in a result or an InputError.
"""

import csv
import io
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter

import proxmap as pm
from proxmap.io import columnar, formats
from proxmap.io.metadata import read_metadata

NAMES = ["Alba", "Borg", "Cork", "Dover", "Elm Park", "Faro", "Gent", "Hull", "St. Ives", "Jena"]
NAMES += [
    "Köln",
    "Łódź",
    "Київ",
    "O'Neil",
    "Rio de Ouro",
    "Santa Fé",
    "A-1",
    "x2",
    "NA",
    "Total SA",
]
HEADINGS = ["area", "jobs", "pay", "x", "y", "z", "N", "Na", "pH", "GDP (%)", "a", "b", "c", "d"]
SCRAPS = ["", "0", "1", "-", "x", "NA", "1,5", "1.234", "2020", "1e999", "inf", '"', "Total", "#"]
SCRAPS += ["\n", "\r", ";", ",", "\t", " ", "\0", "5 km", "3p", "id", "a", "b", "source", "²", "٣"]
SCRAPS += ["[", "]", "-999", "World", "(5)", "12%", "ALBA.", "year"]
OPTIONS = {
    "kind": ["table", "matrix", "pairs"],
    "separator": [",", ";", "tab", "space"],
    "decimal": [".", ","],
    "header": [0, 1, 2, 5],
    "label_column": [0, 1, 2, "id"],
    "features": ["x", ["area", "jobs"], "X1", []],
    "exclude": ["Alba", "x", "1"],
    "transpose": [True],
    "asymmetry": ["mean", "lower"],
    "similarity": ["subtract", "log", "correlation"],
    "encoding": ["utf-16", "latin-1"],
}


def numbers(chance, shape, lowest=0):
    generator = np.random.default_rng(chance.getrandbits(32))
    highest, decimals = chance.choice([5, 10, 100, 3000, 10**6]), chance.choice([0, 0, 1, 2, 4])
    return generator.uniform(lowest, highest, size=shape).round(decimals)


def random_table(chance):
    """Return the rows of a table, its labels and its values."""
    count, width = chance.randint(4, 20), chance.randint(1, 8)
    values = numbers(chance, (count, width))
    labels = chance.choice([chance.sample(NAMES, count), [str(at + 1) for at in range(count)]])
    names = chance.choice([chance.sample(HEADINGS, width), list(range(2010, 2010 + width))])
    if width > 2 and chance.random() < 0.3:
        values[chance.randrange(count), chance.randrange(width)] = np.nan
    rows = [[chance.choice(["", "id", "Region", "name"]), *names]]
    rows += [[label, *row] for label, row in zip(labels, values.tolist(), strict=True)]
    if chance.random() < 0.2:
        rows.append(["Total", *np.nansum(values, axis=0).round(4).tolist()])
    return rows, labels, values


def random_matrix(chance):
    """Return the rows of a matrix or of a list of pairs, its labels and its square."""
    count = chance.randint(4, 12)
    square = np.triu(numbers(chance, (count, count), lowest=1), 1)
    square += square.T
    labels = chance.sample(NAMES, count)
    if chance.random() < 0.2:
        pairs = [[labels[i], labels[j], square[i, j]] for j in range(count) for i in range(j)]
        return [["a", "b", "distance"], *pairs], labels, square
    shown = chance.choice([np.ones_like(square), np.tri(count), np.tri(count).T])
    cells = np.where(shown, square, chance.choice([np.nan, 0])).tolist()
    diagonal = chance.choice([0.0, 0.0, "", "-", "x"])
    for at, row in enumerate(cells):
        row[at] = diagonal
    rows = [[label, *row] for label, row in zip(labels, cells, strict=True)]
    return [[chance.choice(["", "km"]), *labels]] * chance.randint(0, 1) + rows, labels, square


def dressed(chance, rows):
    """Add what offices put around a table."""
    above = [[], [], [["Table 3. Towns, 2020"]], [["Towns"], []], [["Year:", 2020], []]]
    below = [[], [], [[], ["Source: the office"]], [["1) Revised in 2021."]], [[], []]]
    return [*chance.choice(above), *rows, *chance.choice(below)]


def as_text(chance, rows):
    separator = chance.choice(",;\t|")
    mark, gap = chance.choice(".," if separator != "," else "."), chance.choice(["", "NA", ":"])

    def spelled(cell):
        if not isinstance(cell, float):
            return cell
        return gap if np.isnan(cell) else f"{cell:.12g}".replace(".", mark)

    width = max(map(len, rows)) * chance.randint(0, 1)
    out = io.StringIO()
    quoting, end = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), chance.choice(["\n", "\r\n"])
    writer = csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([*map(spelled, row), *[""] * (width - len(row))] for row in rows)
    return out.getvalue().encode(chance.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))


def as_workbook(rows):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, ["" if cell != cell else cell for cell in row])
    return out.getvalue()


def other_format(chance, values):
    out = io.BytesIO()
    if (choice := chance.randrange(5)) == 0:
        np.save(out, values)
    elif choice == 1:
        pl.DataFrame(values, orient="row").write_parquet(out)
    elif choice == 4:
        out.write(str(chance.choice([values, values.tolist()])).encode())
    else:
        lines = [f"s{at:<9}" + "".join(f"{v:12g}" for v in row) for at, row in enumerate(values)]
        out.write("\n".join([str(len(values))] * (choice == 2) + lines).encode())
    return out.getvalue()


def damaged(chance, data):
    # Parquet's pages are decoded by polars, which some corrupt ones abort.
    if data.startswith(b"PAR1"):
        return data[: chance.choice([None, chance.randrange(len(data))])]
    data = bytearray(data)
    for _ in range(chance.choice([0, 1, 2, 5, 20])):
        at = chance.randint(0, len(data))
        if chance.random() < 0.1:
            data[at : at + 1] = chance.randbytes(1)
        else:
            length = chance.choice([0, 1, 1, 5, 40, 4000 * (chance.random() < 0.2)])
            data[at : at + length] = chance.choice(SCRAPS).encode()
    return bytes(data)


def scraps(chance):
    separator, height = chance.choice(",; "), chance.randint(1, 7)
    cells = chance.sample(SCRAPS, 6) + list("0123ABC")
    rows = (chance.choices(cells, k=chance.randint(0, 6)) for _ in range(height))
    return "\n".join(map(separator.join, rows)).encode()


def run_seed(seed, path):
    """Return what happened, or raise if it is a fault."""
    chance = random.Random(seed)
    # Every third seed takes the path for large text, after a few lines.
    formats.LARGE_TEXT_BYTES, columnar._HEAD_LINES = (2**20 if seed % 3 else 50), 6
    rows, labels, values = chance.choice([random_table, random_matrix])(chance)
    rows = dressed(chance, rows)
    data = as_workbook(rows) if chance.random() < 0.05 else as_text(chance, rows)
    path.write_bytes(data)
    try:
        found = pm.read(path)
    except pm.InputError as error:
        outcome = f"refused: {error!s:.150}"
    else:
        cells = found.values if isinstance(found, pm.Table) else found.square()
        same = found.labels == labels and np.array_equal(cells, values, equal_nan=True)
        outcome = "read back" if same else f"MISREAD: {found.summary()}"
    for _ in range(4):
        start = chance.choices([data, scraps(chance), None], [5, 4, 1])[0]
        path.write_bytes(damaged(chance, start or other_format(chance, values)))
        names = chance.sample(list(OPTIONS), chance.choice([0, 0, 1, 2]))
        try:
            if chance.random() < 0.1:
                read_metadata(path, labels)
            else:
                pm.read(path, **{name: chance.choice(OPTIONS[name]) for name in names})
        except pm.InputError:
            pass
    return outcome


def main(seconds, seed=0):
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", "Reading `.npy`")
    tally, crashes, end = Counter(), set(), time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < end:
            try:
                outcome = run_seed(seed, Path(folder, "case"))
            except Exception as error:
                outcome, frame = "CRASH", traceback.extract_tb(error.__traceback__)[-1]
                if (frame.filename, frame.lineno) not in crashes:
                    crashes.add((frame.filename, frame.lineno))
                    print(f"seed {seed}:", *traceback.format_exception(error, limit=-3)[1:])
            tally[kind := outcome.split(":")[0]] += 1
            if kind in ("MISREAD", "refused") and tally[kind] <= 15:
                print(f"seed {seed}: {outcome}")
            seed += 1
    print(dict(tally), f"up to seed {seed}")
    return 1 if tally["CRASH"] or tally["MISREAD"] else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:] or [60])))
