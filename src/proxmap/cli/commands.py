"""The commands: the options that each takes, and what it does.

Each imports the library as it runs, so that --help loads none of it and a run only what it uses.
"""

import filecmp
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from proxmap.cli import terminal
from proxmap.cli.output import Output, OutputFile, map_file, save
from proxmap.cli.request import EXAMPLE_NAMES, ITERATION, Request, repeating_command
from proxmap.errors import InputError
from proxmap.examples import EXAMPLES, example_path
from proxmap.io.writing import Destination, written_whole
from proxmap.options import (
    TOPICS,
    GroupOptions,
    MapOptions,
    MeasureOptions,
    Option,
    RankingOptions,
    ReadOptions,
    RunOptions,
    ScreeningOptions,
    UnfoldingOptions,
    names_in,
)
from proxmap.values import Choice, Kind

if TYPE_CHECKING:
    from proxmap.streaming.placing import PlacedPartitions

Run = Callable[..., None]

_FILES = click.Argument(["files"], nargs=-1, metavar="FILE...")
_TABLE_FORMATS = "csv json parquet xlsx"
_MAP_FORMATS = f"{_TABLE_FORMATS} ordination"
_MATRIX_FORMATS = "csv json phylip qiime xlsx"
_FILE_ENDINGS = {".csv", ".xlsx", ".html", ".json", ".png", ".svg", ".pdf"}
_BALL_VARIANTS = "tie", "inclusive", "recompute_radius"
_ITERATING = "method", "dims", "ties", "pair_weights", "max_iter", "tol"
# The options that work when Parquet is placed part by part, and those that mapping it adds.
_PLACING = "output", "json", "label_column", "na_values", "scheduler", "n_jobs"
_MEASURING = "measure", "transform", "standardize", "weights", "missing", "p"
_MAPPING = *_MEASURING, "method", "dims", "ties", "features", "seed", "save_map"


class Command(NamedTuple):
    """A command's declaration. `run` gets the request and any arguments besides the files."""

    name: str
    run: Run
    arguments: Sequence[click.Argument]
    options: Mapping[str, Option]
    #: The flags of those options that are not typed as their names.
    spellings: Mapping[str, str]
    #: Options that the command itself stands for.
    implied: dict[str, Any]
    examples: list[str]


COMMANDS: list[Command] = []


def _command(
    *parts: type | str | Mapping[str, Option],
    examples: str,
    arguments: Sequence[click.Argument] = (_FILES,),
    spellings: Mapping[str, str] | None = None,
    **implied: Any,
) -> Callable[[Run], Run]:
    """Declare a command with some topics of options and single ones; its docstring is its help."""
    options: dict[str, Option] = {}
    for part in parts:
        if isinstance(part, str | type):
            part = {name: Request.options[name] for name in names_in(part)}
        options |= part
    flags = {"output": "-o --output", **(spellings or {})}
    lines = [line.strip() for line in examples.strip().splitlines()]

    def declare(run: Run) -> Run:
        name = run.__name__.removeprefix("run_")
        taken = {key: option for key, option in options.items() if key not in implied}
        COMMANDS.append(Command(name, run, arguments, taken, flags, implied, lines))
        return run

    return declare


def _output(help: str, placeholder: str) -> dict[str, Option]:
    return {"output": replace(Request.options["output"], help=help, kind=Kind(placeholder))}


def _table_output(formats: str) -> dict[str, Option]:
    options = {name: Request.options[name] for name in ("output", "format", "csv_style", "json")}
    return options | {"format": replace(options["format"], kind=Choice(formats))}


def _map_methods() -> dict[str, Option]:
    option = Request.options["method"]
    assert isinstance(option.kind, Choice)
    kind = Choice(" ".join([*option.kind.words, ITERATION]), known_as=option.kind.known_as)
    return {"method": replace(option, kind=kind)}


@_command(
    "example",
    _output("Where to write. Default: FILE's name + '-proxmap'.", "FOLDER"),
    *("open", "no_report", "figure_format", "csv_style", "json", "explain"),
    *TOPICS,
    *("save_map", "scheduler"),
    examples="""
    proxmap analyze --example wine --open
    proxmap analyze regions.xlsx --costs unemployment,emissions
    proxmap analyze counts.csv --metadata sites.csv --by use --variables pH,moisture
    proxmap analyze ratings.csv --similarity subtract --top 9""",
)
def run_analyze(request: Request) -> None:
    """Map, group and rank, with a verdict and a report.

    FILE is a table of objects by features, a matrix of dissimilarities or a list of pairs; - is
    standard input. Several files are sources, such as respondents. Writes coordinates.csv,
    groups.csv, summary.json, report.html, results.xlsx and figures/ into a folder. Ranks only
    when told which way the features point, by --costs, --targets or --rank. People's rankings
    or ratings of items are unfolded instead, given --best.
    """
    import webbrowser

    from proxmap.analysis.pipeline import analyze, sections_of, working_of
    from proxmap.analysis.tables import titled
    from proxmap.analysis.working.layout import set_out
    from proxmap.report.folder import expected_files, summary_json, write_analysis

    folder, report = _folder(request.output, request.source), not request.no_report
    names = expected_files(request, report=report)
    Destination(folder, request.inputs).check(names)
    saved = map_file(request, [folder, *(folder / name for name in names)])
    with request.running() as settings:
        analysis = analyze(request.source, **settings.given())
    written = write_analysis(
        replace(analysis, inputs=tuple(request.inputs)),
        folder,
        report=report,
        command=repeating_command(),
        wording=terminal.as_flags,
        **request.given("figure_format", "csv_style"),
    )
    terminal.show_notes([*analysis.notes, *written.notes])
    terminal.remark("Wrote", f"{folder}/ ({', '.join(written.names)})")
    save(analysis.map, saved)
    if request.open and not webbrowser.open((folder / "report.html").resolve().as_uri()):
        terminal.remark("Note", f"Found no browser. Open {folder / 'report.html'} yourself.")
    if request.json:
        terminal.send([summary_json(analysis)])
        return
    working = set_out(working_of(analysis) if request.explain else ())
    text = [line for section in sections_of(analysis) for line in section.text(analysis)]
    verdict = [line for note in analysis.verdict for line in ("", terminal.as_flags(note))]
    terminal.show([*working, "", *text, *titled("Verdict", *verdict[1:])])


@_command(
    *("port", "no_browser"),
    arguments=[click.Argument(["files"], nargs=-1, metavar="[FILE]")],
    examples="""
    proxmap app
    proxmap app regions.xlsx --port 8050 --no-browser""",
)
def run_app(request: Request) -> None:
    """Do all this in a page of your browser.

    Drop a file, see how it is read, make your choices and download the results. Only this machine
    can reach the page, at an address with a secret in it. Quit there, or press Ctrl-C here.
    """
    from proxmap.app.server import serve

    def announce(address: str) -> None:
        terminal.show([f"proxmap is at {address}", "Keep this window open. Ctrl-C quits."])

    writing = {name: Request.options[name] for name in ("figure_format", "csv_style")}
    serve(
        request.files,
        request.port,
        writing,
        opens_browser=not request.no_browser,
        announce=announce,
    )


def _folder(name: str | None, source: str | list[str]) -> Path:
    if name == "-":
        raise InputError("`output` is a folder. For the summary on standard output, use `json`.")
    if name and Path(name).suffix.casefold() in _FILE_ENDINGS and not Path(name).exists():
        raise InputError(
            f"`output` names a folder, which gets the tables, the workbook and the report, and "
            f"{name} looks like a file. Try {Path(name).with_suffix('')}."
        )
    first = source if isinstance(source, str) else source[0]
    return Path(name or f"{'stdin' if first == '-' else Path(first).stem}-proxmap")


@_command(
    *("example", _table_output(_MAP_FORMATS), "explain", MeasureOptions, MapOptions),
    *(_map_methods(), "start", "step", "save_map", "indscal", ReadOptions, RunOptions, "scheduler"),
    examples="""
    proxmap map --example cities --method classical
    proxmap map table.csv --method ordinal -o coordinates.csv --save-map table.proxmap
    proxmap map answers.csv --kind questionnaire --constraint sphere
    proxmap map anna.csv ben.csv carl.csv --indscal
    proxmap map roads.csv --method shepard-kruskal --start first.csv --step 0.2 --explain
    proxmap map rows/ -o coordinates/""",
)
def run_map(request: Request) -> None:
    """Place the objects on a map (multidimensional scaling).

    Several files, or a list of pairs with a column of sources, are mapped by their mean or by
    --indscal. Parquet is streamed part by part when FILE or the output is a folder.
    """
    from proxmap.analysis.sections.data import listing_features, load, measure
    from proxmap.analysis.sections.map import iterate, make_map, map_step
    from proxmap.analysis.sections.sources import indscal_step, make_indscal
    from proxmap.io.read import read
    from proxmap.report.exchange import ordination

    if request.is_iterated:
        request.refuse(
            MapOptions, "indscal", "scheduler", without=_ITERATING, reason=f"on {ITERATION}"
        )
        if request.dims == "auto" or _is_streamed(request):
            raise InputError(f"{ITERATION} takes one small file, and a number as `dims`.")
    saved = map_file(request, [Path(request.output)] if request.output else [])
    if _is_streamed(request):
        from proxmap.streaming.mapping import map_parquet

        folder = _parts_folder(request, *_PLACING, *_MAPPING)
        with request.running() as settings:
            options = settings.given(without=("weights",)) | {"feature_weights": settings.weights}
            defaults = _streamed_defaults(request)
            placed = map_parquet(request.files[0], folder, **defaults | options)
        _show_parts(placed, request)
        save(placed.map, saved)
        return
    if request.indscal:
        unused = "pair_weights", "constraint", "rotate", "solver", "correction", "explain"
        request.refuse(*unused, reason="on `indscal`")
    output = Output(request, _MAP_FORMATS)
    if request.method == "classical":
        request.refuse("scheduler", reason="on a classical map, which has no starts to share out")
    with request.running() as settings:
        data = load(request.source, settings)
        d = measure(data, settings)
        individual = make_indscal(data, settings) if request.indscal else None
        if request.is_iterated:
            start = request.start and read(request.start, kind="table")
            fitted = iterate(d, settings, start, request.step)
        else:
            fitted = individual or make_map(d, settings)
        step = indscal_step(individual, d) if individual else map_step(fitted, d)
        save(fitted, saved)
        output.deliver(
            listing_features(step, d), ordination(fitted) if output.format == "ordination" else None
        )


@_command(
    *(_table_output(_TABLE_FORMATS), UnfoldingOptions, "level", "dims", "ties"),
    *("starts", "max_iter", "tol", "save_map", ReadOptions, "seed", "n_jobs"),
    spellings={"level": "--level --method"},
    method="ordinal",
    examples="""
    proxmap unfold rankings.csv --best low -o points.csv
    proxmap unfold ratings.xlsx --best high --level interval --conditionality table""",
)
def run_unfold(request: Request) -> None:
    """Map people and the items that they ranked or rated.

    FILE has a row for each person and a column for each item. A person lies nearest to what they
    like best. For the figure and a report, use 'proxmap analyze' with --best.
    """
    from proxmap.analysis.sections.data import load
    from proxmap.analysis.sections.unfolding import chosen_unfolding, unfolding_step

    if request.level != "ordinal" and request.given("ties"):
        request.refuse("ties", reason="unless `level` is ordinal")
    saved = map_file(request, [Path(request.output)] if request.output else [])
    output = Output(request, _TABLE_FORMATS)
    with request.running() as settings:
        found = chosen_unfolding(load(request.source, settings), request.level, settings)
        save(found, saved)
        output.deliver(unfolding_step(found))


@_command(
    *("example", _table_output(_TABLE_FORMATS), "explain", GroupOptions),
    *(MeasureOptions, ReadOptions, RunOptions),
    spellings={"grouping": "--method"},
    examples="""
    proxmap group --example textbook-matrix --rule natural --explain
    proxmap group regions.xlsx --method ward --groups 4 -o groups.csv
    proxmap group regions.xlsx --method balls --radius deviation --deviations 1""",
)
def run_group(request: Request) -> None:
    """Group the objects, and test whether the groups are real.

    The groups are those of 'proxmap analyze'. With --method dendrite or balls, that method runs
    alone, without the test.
    """
    from proxmap.analysis.sections.data import listing_features, load, measure
    from proxmap.analysis.sections.groups import groups_step
    from proxmap.clustering.cluster import CLUSTERERS, title_of

    output, method = Output(request, _TABLE_FORMATS), request.grouping
    # An option of one method alone stands for naming that method.
    if method is None and request.given(*_BALL_VARIANTS):
        method = "balls"
    elif method is None and request.given("deviations"):
        method = "balls" if request.radius == "deviation" else "dendrite"
    if method is not None:
        usable = "grouping", *CLUSTERERS[method].options
        request.refuse(GroupOptions, without=usable, reason=f"on {title_of(method)}")
    with request.running() as settings:
        d = measure(load(request.source, settings), settings)
        output.deliver(listing_features(groups_step(d, settings, method), d))


@_command(
    *("example", _table_output(_TABLE_FORMATS), "explain", RankingOptions, "weights", "missing"),
    *(ScreeningOptions, ReadOptions, RunOptions),
    spellings={"ranking": "--ranking --method"},
    rank=True,
    examples="""
    proxmap rank --example textbook-table --decimals 2 --explain
    proxmap rank regions.xlsx --costs unemployment,emissions --weights income=2 -o ranking.csv
    proxmap rank regions.xlsx --ranking hellwig --class-rule deviation""",
)
def run_rank(request: Request) -> None:
    """Rank the objects, and say how firm the ranks are.

    More is better in every feature that --costs and --targets do not name.
    """
    from proxmap.analysis.sections.data import load
    from proxmap.analysis.sections.ranking import ranking_step

    output = Output(request, _TABLE_FORMATS)
    with request.running() as settings:
        output.deliver(ranking_step(load(request.source, settings), settings))


_SATELLITES = "The size of correlation above which one feature stands for another. Default: 0.5."


@_command(
    *("example", _table_output(_TABLE_FORMATS), "figure", "min_variation", "missing"),
    *({"threshold": replace(Request.options["threshold"], help=_SATELLITES)}, ReadOptions),
    examples="""
    proxmap screen --example regions-years --figure correlations.png
    proxmap screen regions.xlsx --threshold 0.7 -o screening.csv""",
)
def run_screen(request: Request) -> None:
    """Describe the features, and suggest which to keep.

    Gives each one's variation, skew and variance inflation, their correlations, and the central
    features of Hellwig's parametric method.
    """
    from proxmap.analysis.sections.data import load
    from proxmap.analysis.sections.screening import screening_step
    from proxmap.ranking.screening import screen

    output, ending = Output(request, _TABLE_FORMATS), Path(request.figure or "").suffix.casefold()
    if request.figure and ending not in (".png", ".svg", ".pdf"):
        raise InputError("`figure` names a file that ends in .png, .svg or .pdf.")
    picture = request.figure and OutputFile(request.figure, request.inputs)
    with request.running() as settings:
        options = settings.given("threshold", "min_variation", "missing")
        found = screen(load(request.source, settings), **options)
    if picture:
        from proxmap.report.gallery import figure_bytes

        with picture.writing() as path:
            path.write_bytes(figure_bytes("correlations", found, ending[1:]))
        terminal.remark("Wrote", request.figure)
    output.deliver(screening_step(found))


@_command(
    *("example", _table_output(_TABLE_FORMATS), "by", "metadata", "tests", "units", "strata"),
    *("permutations", MeasureOptions, ReadOptions, RunOptions, "scheduler"),
    examples="""
    proxmap test --example wine --by cultivar
    proxmap test counts.csv --metadata sites.csv --by "dose * week" --units ditch -o table.csv""",
)
def run_test(request: Request) -> None:
    """Test groups or a model by PERMANOVA, without a map.

    --by names a column of the table or of --metadata, or is a formula of such columns: a + b has
    both, a:b their interaction, a * b all three, and a / b has b nested in a. factor(x) and
    numeric(x) say how numbers are meant. The output is the table of the analysis of variance.
    """
    from proxmap.analysis.pipeline import study_of
    from proxmap.analysis.sections.permanova import model_step

    if request.by is None:
        raise InputError("Name the column, or the model, to test with `by`.")
    output = Output(request, _TABLE_FORMATS)
    with request.running() as settings:
        output.deliver(model_step(study_of(request.source, settings)))


@_command(
    *("example", _table_output(_MATRIX_FORMATS), _output("Write the matrix to this file.", "FILE")),
    *("explain", MeasureOptions, ReadOptions, "seed", "n_jobs"),
    examples="""
    proxmap distances --example meadows --measure braycurtis -o bray.csv
    proxmap distances table.csv --format phylip -o table.dist""",
)
def run_distances(request: Request) -> None:
    """Write the matrix of dissimilarities.

    It goes to standard output as CSV, unless --output, --format or --explain says otherwise. A
    matrix as FILE is converted.
    """
    from proxmap.analysis.sections.data import listing_features, load, matrix_step, measure
    from proxmap.report import exchange

    output = Output(request, _MATRIX_FORMATS, default="csv")
    with request.running() as settings:
        d = measure(load(request.source, settings), settings)
        if output.format == "xlsx":
            from proxmap.report.workbook import refuse_large_matrix

            refuse_large_matrix(len(d))
        exchange.refuse_huge_matrix(d)
        writers = {
            "csv": exchange.matrix_csv(d, output.csv_style),
            "phylip": exchange.matrix_phylip(d),
            "qiime": exchange.matrix_qiime(d),
        }
        output.deliver(listing_features(matrix_step(d), d), writers.get(output.format or ""))


@_command(
    *(_table_output(_TABLE_FORMATS), ReadOptions, "n_jobs", "scheduler"),
    arguments=[
        click.Argument(["map"], metavar="MAP"),
        click.Argument(["files"], metavar="FILE", callback=lambda ctx, param, name: (name,)),
    ],
    examples="""
    proxmap place table.proxmap new.csv -o placed.csv
    proxmap place table.proxmap rows/ -o placed/ --scheduler tcp://127.0.0.1:8786""",
)
def run_place(request: Request, saved: str) -> None:
    """Put new objects on a saved map.

    MAP comes from --save-map. FILE has rows with the map's features or, for the map of a matrix,
    dissimilarities to the mapped objects; for an unfolding, new people's answers. Parquet is
    streamed part by part when FILE or the output is a folder, and a rerun does only the missing
    parts.
    """
    from proxmap.analysis.sections.data import load
    from proxmap.analysis.sections.map import placing_step
    from proxmap.scaling.storage import load_map

    fitted = load_map(saved)
    if _is_streamed(request):
        from proxmap.streaming.placing import place_parquet

        folder = _parts_folder(request, *_PLACING)
        with request.running() as settings:
            placed = place_parquet(fitted, request.files[0], folder, **settings.given())
        _show_parts(placed, request)
        return
    request.refuse("scheduler", reason="unless Parquet is placed into a folder")
    output = Output(request, _TABLE_FORMATS, also=[Path(saved)])
    with request.running() as settings:
        output.deliver(placing_step(fitted, fitted.place(load(request.source, settings))))


def _is_streamed(request: Request) -> bool:
    """Whether the input is a folder, or is Parquet and the output is a folder."""
    source, name = request.source, request.output or "-"
    if not isinstance(source, str):
        return False
    to_folder = name != "-" and (name.endswith("/") or Path(name).is_dir() or not Path(name).suffix)
    is_parquet = Path(source).suffix.casefold() in (".parquet", ".pq")
    return Path(source).is_dir() or (is_parquet and to_folder and request.format is None)


def _streamed_defaults(request: Request) -> dict[str, Any]:
    """Judge by its first part whether a Parquet table holds abundances, and say so."""
    from proxmap.analysis.abundances import METHOD, default_measure
    from proxmap.streaming.source import columns_to_fit, open_dataset

    if request.measure is not None:
        return {}
    dataset = open_dataset(request.files[0])
    columns = columns_to_fit(dataset.head, request.features, request.label_column, False)
    chosen, notes = default_measure(columns.read(dataset.parts[0]), request, is_whole=False)
    terminal.show_notes(notes)
    return {**chosen, "method": METHOD} if chosen else {}


def _parts_folder(request: Request, *usable: str) -> str:
    request.refuse(without=usable, reason="when Parquet is streamed into a folder")
    folder: str = request.output or "-"
    if folder == "-" or Path(folder).suffix.casefold() in (".csv", ".tsv", ".json"):
        raise InputError("A folder of Parquet files gives a folder of them. Name it with `output`.")
    return folder


def _show_parts(placed: "PlacedPartitions", request: Request) -> None:
    from proxmap.analysis.section import attributes
    from proxmap.analysis.sections.map import map_record
    from proxmap.report.exchange import json_text

    terminal.show_notes(placed.notes)
    if request.json:
        parts = attributes(placed, "folder files rows placed reused")
        terminal.send([json_text(map_record(placed.map) | parts, placed.notes)])
    else:
        terminal.show(placed.summary().splitlines())


@_command(
    *("example", _output("Write the data, as they were read, to this file.", "FILE"), "json"),
    ReadOptions,
    examples="""
    proxmap inspect export.xlsx
    proxmap inspect export.csv --header 5 --decimal comma""",
)
def run_inspect(request: Request) -> None:
    """Show how a file is understood.

    Each guess names the option that overrides it. The other commands take the same options.
    """
    from proxmap.analysis.sections.data import inspection_record, inspection_step, inspection_text
    from proxmap.io.read import read
    from proxmap.report.exchange import json_text

    output = Output(request, _TABLE_FORMATS)
    data = read(request.source, **request.given(ReadOptions))
    if request.output:
        output.deliver(inspection_step(data, terminal.as_flags))
    elif request.json:
        terminal.send([json_text(inspection_record(data), data.notes)])
    else:
        terminal.show(inspection_text(data, terminal.as_flags))


@_command(
    _output("The file or folder to save to. Default: here.", "PATH"),
    arguments=[click.Argument(["name"], required=False, metavar="[NAME]")],
    examples="""
    proxmap example
    proxmap example regions""",
)
def run_example(request: Request, name: str | None) -> None:
    """List the bundled data sets, or save one as a file."""
    if name is None:
        request.refuse("output", reason="without the name of an example")
        terminal.show(_catalogue())
        return
    name, place = EXAMPLE_NAMES.parse(name), request.output or "."
    bundled, target = example_path(name), Path(place)
    if place == "-" and bundled.suffix == ".csv":
        terminal.send([bundled.read_text(encoding="utf-8")])
        return
    target = target / bundled.name if target.is_dir() or place.endswith("/") else target
    if target.suffix.casefold() != bundled.suffix:
        raise InputError(f"The example is a {bundled.suffix} file. Give `output` that ending.")
    _copy(bundled, target)
    terminal.show([f"{target}: {EXAMPLES[name].description}"])


def _catalogue() -> list[str]:
    lines, indent = [], max(map(len, EXAMPLES)) + 2
    for name, example in EXAMPLES.items():
        first, rest = name.ljust(indent), " " * indent
        lines += textwrap.wrap(
            example.description, 100, initial_indent=first, subsequent_indent=rest
        )
    return [*lines, "", "Save one with 'proxmap example NAME', or give a command --example NAME."]


def _copy(bundled: Path, target: Path) -> None:
    """Write a copy that is the user's own from then on, and so is never replaced."""
    if target.is_file() and filecmp.cmp(bundled, target, shallow=False):
        return
    if os.path.lexists(target):
        raise InputError(f"Will not overwrite {target}. Move it, or name another with `output`.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(target) as draft:
        draft.write_bytes(bundled.read_bytes())
