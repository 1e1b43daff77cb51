"""The options that commands share, in the sections in which --help shows them.

Choices are spelled out here, so that --help loads no numerical library; a test holds them equal to
the library's. No option has a default of its own: None leaves that to the library.
"""

from typing import Any

import click

from proxmap.cli import values
from proxmap.cli.values import Number, Word
from proxmap.examples import EXAMPLES

MEASURES = (
    "euclidean manhattan cityblock hamming chebyshev minkowski mahalanobis cosine correlation "
    "chord hellinger braycurtis jaccard canberra matching gower greatcircle"
)
WHOLE = Number(whole=True)
REAL = Number()


class Option(click.Option):
    """An option that knows its section of the help."""

    section = "Options"


def option(declarations: str, help: str, kind: Any = None, **settings: Any) -> Option:
    """Declare an option. `kind` is a click type, a name for free text, or None for a flag."""
    if kind is None:
        settings["is_flag"] = True
    elif isinstance(kind, str):
        settings["metavar"] = kind
    else:
        settings["type"] = kind
    if isinstance(kind, Word):
        *first, last = kind.choices
        settings["metavar"] = "NAME"
        help = help.replace("{}", f"{', '.join(first)} or {last}")
    return Option(declarations.split(), help=help, **settings)


def listing(declarations: str, help: str, metavar: str, parse: Any = values.names) -> Option:
    """Declare an option whose list is separated by commas, or given by repeating the option."""
    return option(declarations, help, metavar, multiple=True, callback=parse)


def section(title: str, *options: Option) -> list[click.Parameter]:
    """Put options under a heading."""
    for each in options:
        each.section = title
    return list(options)


def words(choices: str) -> Word:
    """Make the type of an option that takes one of some words."""
    return Word(*choices.split())


READING = section(
    "Reading the file (see what is guessed with 'proxmap inspect')",
    option("--kind", "What the file holds: {}.", words("table matrix pairs")),
    option("--sheet", "The workbook's sheet, by name or number.", "NAME"),
    option("--encoding", "The text's encoding, such as cp1250.", "NAME"),
    option("--separator", "One character, or tab or space.", "MARK"),
    option("--decimal", "The input's decimal mark: point or comma.", "MARK"),
    option("--header", "The line of the column names; 0 for none.", WHOLE),
    option("--label-column", "The column that names the objects; 0 for none.", "NAME"),
    listing("--features", "Use only these columns.", "NAMES"),
    listing("--exclude", "Leave out these rows or columns.", "NAMES"),
    option("--keep-totals", "Keep a row that is the sum of the others."),
    option("--transpose", "The objects are in the columns."),
    option("--asymmetry", "Where a pair's two cells differ, take: {}.", words("mean lower upper")),
    option(
        "--similarity",
        "Large values mean alike; convert them by: {}.",
        words("subtract sqrt correlation reciprocal log"),
    ),
    option("--top", "The top of the scale of similarities.", REAL),
)

INPUT: list[click.Parameter] = [
    click.Argument(["files"], nargs=-1, metavar="FILE..."),
    option("--example", "Use a bundled data set for FILE: {}.", Word(*EXAMPLES)),
]

FEATURES = section(
    "Features",
    listing("--weights", "Feature weights: income=2,jobs=0.5 or 2,0.5,1.", "LIST", values.weights),
    option("--missing", "For missing cells: {}.", words("drop-rows drop-columns mean pairwise")),
)

MEASURING = FEATURES + section(
    "Features",
    option("--measure", "How objects differ: {}. Default: euclidean.", words(MEASURES)),
    option("--standardize", "{}.", words("auto zscore range robust mean max none")),
    option("--p", "The exponent of minkowski.", REAL),
)

MAPPING = section(
    "The map",
    option(
        "--method",
        "{}. Classical is PCoA, and ordinal is NMDS. Default: ratio.",
        words("classical ratio interval ordinal"),
    ),
    option("--dims", "The number of axes. Default: 2.", Number("auto", whole=True)),
    option("--ties", "For an ordinal map: {}. Default: primary.", words("primary secondary")),
    option(
        "--pair-weights",
        "A power of the dissimilarity (-1 is Sammon's), or a matrix file.",
        "X|FILE",
    ),
    option("--starts", "How many starts to try.", Number("auto", whole=True)),
    option("--max-iter", "The most steps of one start.", WHOLE),
    option("--tol", "Stop when stress falls by less than this share.", REAL),
    option("--solver", "{}; auto uses landmarks for large tables.", words("auto exact landmarks")),
    option("--collapse", "An ordinal map that collapses: {}.", words("refit keep")),
    option("--correction", "For a classical map: {}.", words("lingoes cailliez")),
    option("--save-map", "Also save the map, for 'proxmap place'.", "FILE"),
)

GROUPING = section(
    "Groups",
    option("--groups", "Cut the dendrite into so many groups.", WHOLE),
    option("--threshold", "Cut the arcs that are longer than this.", REAL),
    option(
        "--rule", "Cut by a rule: {} (natural is the textbook's).", words("gap natural deviation")
    ),
    option("--min-size", "Make no cut that leaves a smaller group.", WHOLE),
    option("--radius", "Group by balls of this radius.", Number("max", "deviation")),
)

DIRECTIONS = section(
    "The ranking",
    listing("--costs", "Features in which less is better.", "NAMES"),
    listing("--targets", "Best values or ranges: pH=7,age=30..45.", "LIST", values.targets),
)
RANKINGS = words("mean hellwig topsis")

CLASSES = section(
    "The ranking",
    option("--base", "The mean's scale: {}. Default: mean.", words("mean max range zscore")),
    option("--classes", "The number of classes.", WHOLE),
    option("--class-rule", "Split by: {}. Default: width.", words("width quantile deviation")),
    listing("--edges", "Your own bounds of the classes: 0.8,1,1.2.", "LIST", values.numbers),
    option("--decimals", "Round the scores first, as by hand.", WHOLE),
)

SEED, N_JOBS, SCHEDULER = section(
    "Running",
    option("--seed", "The same seed gives the same result. Default: 0.", WHOLE),
    option("--n-jobs", "The number of threads. Default: all.", WHOLE),
    option("--scheduler", "Run on the Dask scheduler at this address.", "ADDRESS"),
)

JSON = option("--json as_json", "Print JSON in place of text.")
EXPLAIN = option("--explain", "Show the working, step by step.")
CSV_STYLE = option(
    "--csv-style",
    "The CSV's separator: {}; semicolon has decimal commas.",
    words("comma semicolon tab"),
)


def table_output(
    formats: str, where: str = "Write the table to this file."
) -> list[click.Parameter]:
    """Declare the options of a command whose result is one table."""
    return [
        option("-o --output", where, "FILE"),
        option("--format", "{}. Default: by the file's ending.", words(formats)),
        CSV_STYLE,
        JSON,
    ]
