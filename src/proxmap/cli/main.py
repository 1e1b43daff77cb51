"""The commands, with their options and help. What they do is loaded only when one runs."""

import gc
import io
import sys
from importlib import import_module
from typing import Any

import click

from proxmap import __version__
from proxmap.cli.options import (
    CLASSES,
    CSV_STYLE,
    DIRECTIONS,
    EXPLAIN,
    FEATURES,
    GROUPING,
    INPUT,
    JSON,
    MAPPING,
    MEASURING,
    N_JOBS,
    RANKINGS,
    READING,
    REAL,
    SCHEDULER,
    SEED,
    WHOLE,
    option,
    section,
    table_output,
    words,
)
from proxmap.cli.session import guarded
from proxmap.cli.values import Word
from proxmap.examples import EXAMPLES


class _Command(click.Command):
    """A command that runs the function of its name in a module of this package."""

    def __init__(self, name: str, module: str, help: str, examples: str, params: list[Any]) -> None:
        super().__init__(name, help=help, params=params)
        self.module, self.examples = module, examples

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            from proxmap.analysis.settings import SYNONYMS

            ours = SYNONYMS.get(error.option_name.lstrip("-").replace("-", "_"))
            if any(param.name == ours for param in self.params):
                message = f"No such option '{error.option_name}'. Did you mean '--{ours}'?"
                raise click.UsageError(message, ctx) from None
            raise

    def invoke(self, ctx: click.Context) -> None:
        given = {name: v for name, v in ctx.params.items() if v is not None and v is not False}
        with guarded():
            getattr(import_module(f"proxmap.cli.{self.module}"), f"run_{self.name}")(given)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections.setdefault(getattr(param, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for line in self.examples.strip().splitlines():
                formatter.write(f"  {line.strip()}\n")


class _Group(click.Group):
    """Lists its commands in the order in which they were given."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


_ANALYZE = _Command(
    "analyze",
    "whole",
    """Map, group and rank, with a verdict and a report.

    FILE is a table of objects by features, a matrix of dissimilarities or a list of pairs; - is
    standard input. Several files are sources, such as respondents. Writes coordinates.csv,
    groups.csv, summary.json, report.html, results.xlsx and figures/ into a folder. Ranks only
    when told which way the features point, by --costs, --targets or --rank.""",
    """
    proxmap analyze --example wine --open
    proxmap analyze regions.xlsx --costs unemployment,emissions
    proxmap analyze counts.csv --measure braycurtis --method ordinal --metadata sites.csv --by use
    proxmap analyze ratings.csv --similarity subtract --top 9""",
    [
        *INPUT,
        option("-o --output", "Where to write. Default: FILE's name + '-proxmap'.", "FOLDER"),
        option("--open", "Open the report in a browser."),
        option("--no-report", "Skip the page, the workbook and the figures."),
        option("--figure-format", "{}. Default: png.", words("png svg pdf")),
        CSV_STYLE,
        JSON,
        EXPLAIN,
        *MEASURING,
        *MAPPING,
        *GROUPING,
        *DIRECTIONS,
        *section(
            "The ranking",
            option("--rank", "Rank, with more being better in every feature."),
            option("--ranking", "{}. Default: mean.", RANKINGS),
        ),
        *CLASSES,
        *section(
            "Outside variables and tests",
            option("--metadata", "Variables to fit onto the map, joined by label.", "FILE"),
            option("--by", "Test this column's groups by PERMANOVA.", "COLUMN"),
            option("--strata", "Permute only within this column's blocks.", "COLUMN"),
            option("--permutations", "The number of permutations of each test.", WHOLE),
        ),
        *READING,
        SEED,
        N_JOBS,
        SCHEDULER,
    ],
)

_MAP = _Command(
    "map",
    "maps",
    """Place the objects on a map (multidimensional scaling).

    Several files, or a list of pairs with a column of sources, are mapped by their mean or by
    --indscal. Parquet is streamed part by part when FILE or the output is a folder.""",
    """
    proxmap map --example cities --method classical
    proxmap map table.csv --method ordinal -o coordinates.csv --save-map table.proxmap
    proxmap map anna.csv ben.csv carl.csv --indscal
    proxmap map rows/ -o coordinates/""",
    [
        *INPUT,
        *table_output("csv json parquet ordination"),
        EXPLAIN,
        *MEASURING,
        *MAPPING,
        *section("The map", option("--indscal", "Give each source its own weights on the axes.")),
        *READING,
        SEED,
        N_JOBS,
        SCHEDULER,
    ],
)

_GROUP = _Command(
    "group",
    "steps",
    """Group the objects, by the dendrite or by balls.

    Without --method, both are compared, and the groups are those of 'proxmap analyze'.""",
    """
    proxmap group --example textbook-matrix --rule natural --explain
    proxmap group regions.xlsx --groups 4 --min-size 3 -o groups.csv
    proxmap group regions.xlsx --method balls --radius deviation --deviations 1""",
    [
        *INPUT,
        *table_output("csv json parquet"),
        EXPLAIN,
        *section(
            "Groups", option("--method", "Use one method alone: {}.", words("dendrite balls"))
        ),
        *GROUPING,
        *section(
            "Groups",
            option("--deviations", "The t of a deviation's mean + t × sd. Default: 2.", REAL),
            option("--tie", "Between equally full balls: {}.", words("sum origin")),
            option("--inclusive", "A ball also holds what is exactly at its radius."),
            option("--recompute-radius", "Take a new radius in each round."),
        ),
        *MEASURING,
        *READING,
        SEED,
        N_JOBS,
    ],
)

_RANK = _Command(
    "rank",
    "steps",
    """Rank the objects, and say how firm the ranks are.

    More is better in every feature that --costs and --targets do not name.""",
    """
    proxmap rank --example textbook-table --decimals 2 --explain
    proxmap rank regions.xlsx --costs unemployment,emissions --weights income=2 -o ranking.csv
    proxmap rank regions.xlsx --ranking hellwig --class-rule deviation""",
    [
        *INPUT,
        *table_output("csv json parquet"),
        EXPLAIN,
        *DIRECTIONS,
        *section(
            "The ranking",
            option("--ranking --method ranking", "{}. Default: mean.", RANKINGS),
        ),
        *CLASSES,
        *FEATURES,
        *READING,
        SEED,
        N_JOBS,
    ],
)

_DISTANCES = _Command(
    "distances",
    "steps",
    """Write the matrix of dissimilarities.

    It goes to standard output as CSV, unless --output or --format says otherwise. A matrix as FILE
    is converted.""",
    """
    proxmap distances --example meadows --measure braycurtis -o bray.csv
    proxmap distances table.csv --format phylip -o table.dist""",
    [
        *INPUT,
        *table_output("csv json phylip qiime", "Write the matrix to this file."),
        *MEASURING,
        *READING,
        N_JOBS,
    ],
)

_PLACE = _Command(
    "place",
    "maps",
    """Put new objects on a saved map.

    MAP comes from --save-map. FILE has rows with the map's features or, for the map of a matrix,
    dissimilarities to the mapped objects. Parquet is streamed part by part when FILE or the output
    is a folder, and a rerun does only the missing parts.""",
    """
    proxmap place table.proxmap new.csv -o placed.csv
    proxmap place table.proxmap rows/ -o placed/ --scheduler tcp://127.0.0.1:8786""",
    [
        click.Argument(["map"], metavar="MAP"),
        click.Argument(["files"], metavar="FILE", callback=lambda ctx, param, name: (name,)),
        *table_output("csv json parquet"),
        *READING,
        N_JOBS,
        SCHEDULER,
    ],
)

_INSPECT = _Command(
    "inspect",
    "inspecting",
    """Show how a file is understood.

    Each guess names the option that overrides it. The other commands take the same options.""",
    """
    proxmap inspect export.xlsx
    proxmap inspect export.csv --header 5 --decimal comma""",
    [*INPUT, JSON, *READING],
)

_EXAMPLE = _Command(
    "example",
    "bundled",
    "List the bundled data sets, or save one as a file.",
    """
    proxmap example
    proxmap example regions""",
    [
        click.Argument(["name"], type=Word(*EXAMPLES), required=False, metavar="[NAME]"),
        option("-o --output", "The file or folder to save to. Default: here.", "PATH"),
    ],
)

cli = _Group(
    "proxmap",
    commands=[_ANALYZE, _MAP, _GROUP, _RANK, _DISTANCES, _PLACE, _INSPECT, _EXAMPLE],
    help="Maps, groups and rankings from a table or its dissimilarities, with a verdict on each.",
    epilog="Start with 'proxmap analyze FILE', or try 'proxmap analyze --example wine'. "
    "'proxmap COMMAND --help' has the options and examples.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(__version__, prog_name="proxmap")(cli)


def main() -> None:
    """Run the command line as a whole process."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Imports make most of a short run's objects, and none of them is garbage.
    gc.set_threshold(200_000)
    try:
        cli(prog_name="proxmap")
    finally:
        gc.freeze()  # nor is anything worth collecting on the way out
