"""Write the bundled wine table and the synthetic examples: python scripts/make_examples.py."""

import csv
from datetime import datetime
from itertools import combinations
from pathlib import Path

import numpy as np
import xlsxwriter
from sklearn.datasets import load_wine

DATA = Path(__file__).resolve().parents[1] / "src/proxmap/example_data"

SPECIES = """dunegrass, sandvetch, greysedge, pale thrift, hillwort, sunclover, stonebell,
dry fescue, goldrattle, meadowlace, red timbrel, softbrome, haywort, blue yarrel, tall oatling,
cowmint, ditchbell, bog timbrel, rushling, fen violet, mirewort, black reedling, marshlace,
pool sedge"""
# Each drink's sweetness and fizz.
DRINKS = {
    "Brixa Cola": (1.1, 1.2),
    "Brixa Zero": (0.3, 1.4),
    "Zestle": (1.4, 0.5),
    "Quinnet Tonic": (-0.8, 0.9),
    "Alpfizz": (-1.6, 0.7),
    "Stillmere": (-1.6, -1.0),
    "Teavo": (-0.5, -1.1),
    "Orchara": (0.8, -0.9),
    "Mangolo": (1.5, -1.2),
    "Kombrew": (-0.3, 0.1),
}
# Each kind of region's typical indicators, and the regions of that kind.
INDICATORS = ["income", "graduates", "doctors", "broadband", "unemployment", "emissions"]
REGIONS = [
    ((41000, 44, 4.6, 93, 4.2, 5.2), "Aldmere Brenholt Corvane Dunmarrow Eskavel"),
    ((31000, 27, 3.3, 84, 8.3, 12.5), "Ferrowick Galdren Harnvale Isenmoor Jorvath Kelstow"),
    ((28500, 32, 3.7, 82, 6.0, 4.4), "Lorrenby Maravel Nesswyn Orlith Pellmar Quarrin Rossavel"),
    ((20500, 20, 2.3, 66, 11.8, 5.6), "Sarnmoor Tolvery Ulbreck Varnhollow Wendrith Yarrowfen"),
]
UNITS = (
    "Note: income per head; graduates, broadband and unemployment in per cent; "
    "doctors per thousand people; emissions in tonnes per head"
)


def write_csv(name, header, rows):
    """Write one file of the examples."""
    with (DATA / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def wine():
    """Copy scikit-learn's table, with labels and named cultivars."""
    data = load_wine()
    columns = [name.split("_of_diluted")[0].replace("/", "_") for name in data.feature_names]
    rows = [
        [f"W{number:03}", *(f"{value:.10g}" for value in values), "ABC"[cultivar]]
        for number, (values, cultivar) in enumerate(zip(data.data, data.target, strict=True), 1)
    ]
    write_csv("wine.csv", ["wine", *columns, "cultivar"], rows)


def meadows(random):
    """Draw Poisson counts from bell-shaped responses to moisture and nitrogen; pH is noise."""
    species = [name.strip().replace(" ", "_") for name in SPECIES.split(",")]
    management = np.tile(["fallow", "grazed", "mown"], 10)
    moisture = random.uniform(-1.5, 1.5, 30)
    nitrogen = np.tile([0.0, 0.9, -0.9], 10) + random.normal(0, 0.3, 30)
    wet = moisture[:, None] - np.linspace(-1.8, 1.8, len(species))
    rich = nitrogen[:, None] - random.uniform(-1.4, 1.4, len(species))
    peaks = random.lognormal(2.9, 0.5, len(species))
    counts = random.poisson(peaks * np.exp(-(wet**2 + rich**2) / 1.3))
    sites = [f"S{number:02}" for number in range(1, 31)]
    write_csv("meadows.csv", ["site", *species], zip(sites, *counts.T, strict=True))
    soil = (38 + 14 * moisture).round(1), (3.2 + 1.3 * nitrogen).round(2)
    acidity = random.normal(6.1, 0.4, 30).round(1)
    rows = zip(sites, management, *soil, acidity, strict=True)
    write_csv("meadows-sites.csv", ["site", "management", "moisture", "nitrogen", "pH"], rows)


def drinks(random):
    """Let each respondent weigh the two axes and rate 30 of the 45 pairs; R17 answers at random."""
    pairs, rows = list(combinations(DRINKS, 2)), []
    for number in range(1, 25):
        share = random.uniform(0.2, 0.8)
        for pair in np.sort(random.choice(len(pairs), 30, replace=False)):
            a, b = pairs[pair]
            gaps = np.subtract(DRINKS[a], DRINKS[b]) ** 2
            rating = 9.3 - 2.9 * np.sqrt(gaps @ [share, 1 - share]) + random.normal(0, 0.8)
            rating = random.integers(1, 10) if number == 17 else np.clip(round(rating), 1, 9)
            rows.append([f"R{number:02}", a, b, rating])
    write_csv("drinks.csv", ["respondent", "first", "second", "similarity"], rows)


def write_regions(book, sheet, title, header, rows, footnote):
    """Write a sheet of regions under a title row and above a footnote."""
    book.set_properties({"created": datetime(2027, 1, 1)})
    sheet, bold = book.add_worksheet(sheet), book.add_format({"bold": True})
    sheet.set_column(0, len(header), 14)
    sheet.write(0, 0, f"{title} (synthetic data, invented names)", bold)
    sheet.write_row(2, 0, ["region", *header], bold)
    for line, row in enumerate(sorted(rows), 3):
        sheet.write_row(line, 0, row)
    sheet.write(len(rows) + 4, 0, footnote)


def regions(random):
    """Scatter regions around four kinds."""
    rows = []
    for typical, names in REGIONS:
        for name in names.split():
            values = typical * random.lognormal(0, [0.05, 0.06, 0.06, 0.025, 0.09, 0.1])
            rows.append([name, round(values[0], -1), *values[1:].round(1)])
    with xlsxwriter.Workbook(DATA / "regions.xlsx") as book:
        write_regions(book, "Regions", "Living conditions by region", INDICATORS, rows, f"{UNITS}.")


def regions_years(random):
    """Let such regions grow at their own rates. Life is flat, and spending repeats income."""
    kinds = [(name, np.array(typical)) for typical, names in REGIONS for name in names.split()]
    start = np.array([typical for _, typical in kinds])
    start *= random.lognormal(0, [0.07, 0.08, 0.08, 0.05, 0.1, 0.12], start.shape)
    start *= [0.8, 0.8, 0.9, 0.6, 1.2, 1.2]
    pace = random.normal(1, 0.45, (len(kinds), 1))
    growth = pace * [0.07, 0.07, 0.035, 0.1, -0.06, -0.06]
    names, wealth = [name for name, _ in kinds], np.log(start[:, 0] / start[:, 0].mean())
    # One region catches up with a richer kind, one stalls, and one lives on its coast.
    growth[names.index("Tolvery")] = [0.19, 0.22, 0.17, 0.19, -0.26, -0.1]
    growth[names.index("Orlith")] = [-0.03, -0.04, -0.08, 0.04, 0.16, 0.02]
    tourists = random.lognormal(1, 0.3, len(kinds))
    tourists[names.index("Ulbreck")] = 17
    header = [*INDICATORS, "spending", "life", "tourists"]
    footnote = f"{UNITS}; spending and tourists per head; life expectancy in years."
    with xlsxwriter.Workbook(DATA / "regions-years.xlsx") as book:
        for step, year in enumerate(range(2010, 2026, 5)):
            values = start * np.exp(step * growth) * random.lognormal(0, 0.02, start.shape)
            values[:, 3] = values[:, 3].clip(max=99)
            spending = values[:, 0] * random.normal(0.78, 0.015, len(kinds))
            life = 77 + 0.6 * step + 3 * wealth + random.normal(0, 0.6, len(kinds))
            visits = tourists * 1.08**step * random.lognormal(0, 0.05, len(kinds))
            columns = [values[:, 0].round(-1), *values[:, 1:].T.round(1), spending.round(-1)]
            rows = list(zip(names, *columns, life.round(1), visits.round(1), strict=True))
            write_regions(book, str(year), f"Living conditions in {year}", header, rows, footnote)


if __name__ == "__main__":
    wine()
    for seed, write in enumerate([meadows, drinks, regions, regions_years]):
        write(np.random.default_rng(seed))
