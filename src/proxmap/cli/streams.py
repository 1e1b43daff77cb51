"""What the map and place commands do when Parquet is streamed into a folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from proxmap.cli import terminal
from proxmap.cli.request import Request
from proxmap.errors import InputError

if TYPE_CHECKING:
    from proxmap.scaling.result import Map
    from proxmap.streaming.placing import PlacedPartitions

# The options that work when Parquet is placed part by part, and those that mapping it adds.
_PLACING = "output", "json", "label_column", "na_values", "scheduler", "n_jobs"
_MEASURING = "measure", "transform", "standardize", "weights", "missing", "p"
_MAPPING = *_MEASURING, "method", "dims", "ties", "features", "seed", "save_map"


def is_streamed(request: Request) -> bool:
    """Whether the input is a folder, or is Parquet and the output is a folder."""
    source, name = request.source, request.output or "-"
    if not isinstance(source, str):
        return False
    to_folder = name != "-" and (name.endswith("/") or Path(name).is_dir() or not Path(name).suffix)
    is_parquet = Path(source).suffix.casefold() in (".parquet", ".pq")
    return Path(source).is_dir() or (is_parquet and to_folder and request.format is None)


def map_parts(request: Request) -> "Map":
    """Map the input into a folder, and return the map of its landmarks."""
    from proxmap.streaming.mapping import map_parquet

    folder = _parts_folder(request, *_PLACING, *_MAPPING)
    with request.running() as settings:
        options = settings.given(without=("weights",)) | {"feature_weights": settings.weights}
        placed = map_parquet(request.files[0], folder, **_streamed_defaults(request) | options)
    _show_parts(placed, request)
    return placed.map


def place_parts(fitted: "Map", request: Request) -> None:
    """Place the input on a map, into a folder."""
    from proxmap.streaming.placing import place_parquet

    folder = _parts_folder(request, *_PLACING)
    with request.running() as settings:
        placed = place_parquet(fitted, request.files[0], folder, **settings.given())
    _show_parts(placed, request)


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
