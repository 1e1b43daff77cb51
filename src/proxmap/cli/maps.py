"""The commands map and place."""

from pathlib import Path

from proxmap.analysis import stages
from proxmap.analysis.settings import Settings
from proxmap.cli import streaming
from proxmap.cli.output import Output
from proxmap.cli.request import (
    Given,
    input_paths,
    prepare_map_options,
    refuse,
    scheduled,
    take_source,
)
from proxmap.cli.saving import map_file, save
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.sources import Sources
from proxmap.core.threads import using_threads
from proxmap.errors import InputError, counted
from proxmap.report import exchange, explain, summary
from proxmap.report.layout import aligned
from proxmap.report.text import map_text
from proxmap.scaling.result import Map


def run_map(given: Given) -> None:
    """Map the objects."""
    source = take_source(given)
    inputs = input_paths(source, given)
    saved = map_file(given, inputs, [Path(given["output"])] if "output" in given else [])
    if streaming.is_wanted(source, given):
        save(streaming.map_parts(source, given), saved)
        return
    if individual := given.pop("indscal", False):
        refuse(given, "pair_weights solver correction explain", "on `indscal`")
    output = Output(given, inputs, "csv json parquet ordination")
    if given.get("method") == "classical":
        refuse(given, "scheduler", "on a classical map, which has no starts to share out")
    prepare_map_options(given)
    with scheduled(given), using_threads(given.get("n_jobs")):
        settings = Settings.of(**given)
        data = stages.load(source, settings)
        d = stages.measure(data, settings)
        fitted = _indscal(data, settings) if individual else stages.make_map(d, settings)
        working = _working(d, fitted) if output.explain else []
    save(fitted, saved)
    output.deliver(
        notes=fitted.notes,
        table=fitted.to_dict,
        record=lambda: summary.coordinates_record(fitted),
        text=lambda rows: [*working, "", *map_text(fitted, rows)],
        pieces=exchange.ordination(fitted) if output.format == "ordination" else None,
    )


def _indscal(data: stages.Data, settings: Settings) -> Map:
    from proxmap.scaling.indscal import indscal

    if not isinstance(data, Sources):
        raise InputError(
            "`indscal` needs several sources: several files, a sheet for each, or a list of pairs "
            "with a column that names the source."
        )
    if settings.method == "classical":
        raise InputError("With `indscal`, `method` is ratio, interval or ordinal.")
    options = settings.given("dims", "ties", "starts", "max_iter", "tol", "collapse", "seed")
    return indscal(data, level=settings.method, executor=settings.executor, **options)


def _working(d: Dissimilarities, fitted: Map) -> list[str]:
    from proxmap.inference.diagnostics import diagnose

    lines = explain.explain_dissimilarities(d)
    if len(d) > 1:
        lines += explain.explain_map(fitted, diagnose(fitted, seed=fitted.seed))
    return lines


def run_place(given: Given) -> None:
    """Put new objects on a saved map."""
    from proxmap.scaling.storage import load_map

    source = take_source(given)
    inputs = input_paths(source, given)
    fitted = load_map(given.pop("map"))
    if streaming.is_wanted(source, given):
        streaming.place_parts(fitted, source, given)
        return
    refuse(given, "scheduler", "unless Parquet is placed into a folder")
    output = Output(given, inputs, "csv json parquet")
    settings = Settings.of(**given)
    placed = fitted.place(stages.load(source, settings), n_jobs=settings.n_jobs)
    title = (
        f"{counted(len(placed), 'object')} placed on a {fitted.method} map with stress-1 "
        f"{fitted.stress1:.4f}; misfit is each object's own"
    )
    output.deliver(
        notes=placed.notes,
        table=placed.to_dict,
        record=lambda: summary.placed_record(placed),
        text=lambda rows: [title, "", *aligned(placed.to_dict(), rows)],
    )
