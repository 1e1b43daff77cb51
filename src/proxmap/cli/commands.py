"""The commands: the options that each takes, and what it does.

Each imports the library as it runs, so that --help loads none of it and a run only what it uses.
"""

import textwrap
from dataclasses import replace
from pathlib import Path

import click

from proxmap.cli import terminal
from proxmap.cli.declaring import command, output_option, table_output
from proxmap.cli.output import Output, OutputFile, map_file, output_folder, save, write_copy
from proxmap.cli.request import EXAMPLE_NAMES, ITERATION, Request, repeating_command
from proxmap.cli.streams import is_streamed, map_parts, place_parts
from proxmap.errors import InputError
from proxmap.examples import EXAMPLES, example_path
from proxmap.io.writing import Destination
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
)
from proxmap.values import Choice

_TABLE_FORMATS = "csv json parquet xlsx"
_MAP_FORMATS = f"{_TABLE_FORMATS} ordination"
_MATRIX_FORMATS = "csv json phylip qiime xlsx"
_BALL_VARIANTS = "tie", "inclusive", "recompute_radius"
_ITERATING = "method", "dims", "ties", "pair_weights", "max_iter", "tol"


def _map_methods() -> dict[str, Option]:
    option = Request.options["method"]
    assert isinstance(option.kind, Choice)
    kind = Choice(" ".join([*option.kind.words, ITERATION]), known_as=option.kind.known_as)
    return {"method": replace(option, kind=kind)}


@command(
    "example",
    output_option("Where to write. Default: FILE's name + '-proxmap'.", "FOLDER"),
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

    folder, report = output_folder(request.output, request.source), not request.no_report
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


@command(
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


@command(
    *("example", table_output(_MAP_FORMATS), "explain", MeasureOptions, MapOptions),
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
        if request.dims == "auto" or is_streamed(request):
            raise InputError(f"{ITERATION} takes one small file, and a number as `dims`.")
    saved = map_file(request, [Path(request.output)] if request.output else [])
    if is_streamed(request):
        save(map_parts(request), saved)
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


@command(
    *(table_output(_TABLE_FORMATS), UnfoldingOptions, "level", "dims", "ties"),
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


@command(
    *("example", table_output(_TABLE_FORMATS), "explain", GroupOptions),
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
    alone, on all objects however many.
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


@command(
    *("example", table_output(_TABLE_FORMATS), "explain", RankingOptions, "weights", "missing"),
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


@command(
    *("example", table_output(_TABLE_FORMATS), "figure", "min_variation", "missing"),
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


@command(
    *("example", table_output(_TABLE_FORMATS), "by", "metadata", "tests", "units", "strata"),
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


@command(
    *(
        "example",
        table_output(_MATRIX_FORMATS),
        output_option("Write the matrix to this file.", "FILE"),
    ),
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


@command(
    *(table_output(_TABLE_FORMATS), ReadOptions, "n_jobs", "scheduler"),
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
    if is_streamed(request):
        place_parts(fitted, request)
        return
    request.refuse("scheduler", reason="unless Parquet is placed into a folder")
    output = Output(request, _TABLE_FORMATS, also=[Path(saved)])
    with request.running() as settings:
        output.deliver(placing_step(fitted, fitted.place(load(request.source, settings))))


@command(
    *("example", output_option("Write the data, as they were read, to this file.", "FILE"), "json"),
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


@command(
    output_option("The file or folder to save to. Default: here.", "PATH"),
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
    write_copy(bundled, target)
    terminal.show([f"{target}: {EXAMPLES[name].description}"])


def _catalogue() -> list[str]:
    lines, indent = [], max(map(len, EXAMPLES)) + 2
    for name, example in EXAMPLES.items():
        first, rest = name.ljust(indent), " " * indent
        lines += textwrap.wrap(
            example.description, 100, initial_indent=first, subsequent_indent=rest
        )
    return [*lines, "", "Save one with 'proxmap example NAME', or give a command --example NAME."]


#: In the order of the help.
COMMANDS = [
    run_analyze,
    run_app,
    run_map,
    run_unfold,
    run_group,
    run_rank,
    run_screen,
    run_test,
    run_distances,
    run_place,
    run_inspect,
    run_example,
]
