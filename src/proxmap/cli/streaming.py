"""Mapping and placing Parquet part by part, from a file or folder into a folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from proxmap.cli import terminal
from proxmap.cli.request import Given, prepare_map_options, refuse, scheduled
from proxmap.errors import InputError
from proxmap.report.summary import json_text, map_record
from proxmap.scaling.result import Map

if TYPE_CHECKING:
    from proxmap.streaming.placing import PlacedPartitions

_PLACING_OPTIONS = "output as_json label_column scheduler n_jobs"
_MAPPING_OPTIONS = "method dims ties measure standardize weights missing p features seed"


def is_wanted(source: str | list[str], given: Given) -> bool:
    """Whether the input is a folder, or is Parquet and the output is a folder."""
    if not isinstance(source, str):
        return False
    name = given.get("output", "-")
    to_folder = name != "-" and (name.endswith("/") or Path(name).is_dir() or not Path(name).suffix)
    is_parquet = Path(source).suffix.casefold() in (".parquet", ".pq")
    return Path(source).is_dir() or (is_parquet and to_folder and "format" not in given)


def map_parts(source: str | list[str], given: Given) -> Map:
    """Fit a map to a sample of the parts, and place all their rows on it."""
    from proxmap.streaming.mapping import map_parquet

    folder, as_json = _take_output(given, f"{_PLACING_OPTIONS} {_MAPPING_OPTIONS}")
    prepare_map_options(given)
    if "weights" in given:
        given["feature_weights"] = given.pop("weights")
    with scheduled(given):
        placed = map_parquet(str(source), folder, **given)
    _show(placed, as_json)
    return placed.map


def place_parts(fitted: Map, source: str | list[str], given: Given) -> None:
    """Place the rows of the parts on a map."""
    from proxmap.streaming.placing import place_parquet

    folder, as_json = _take_output(given, _PLACING_OPTIONS)
    with scheduled(given):
        _show(place_parquet(fitted, str(source), folder, **given), as_json)


def _take_output(given: Given, usable: str) -> tuple[str, bool]:
    others = " ".join(name for name in given if name not in usable.split())
    refuse(given, others, "when Parquet is streamed into a folder")
    folder = given.pop("output", "-")
    if folder == "-" or Path(folder).suffix.casefold() in (".csv", ".tsv", ".json"):
        raise InputError("A folder of Parquet files gives a folder of them. Name it with `output`.")
    return folder, given.pop("as_json", False)


def _show(placed: "PlacedPartitions", as_json: bool) -> None:
    terminal.show_notes(placed.notes)
    if as_json:
        parts = {
            name: getattr(placed, name) for name in ("folder", "files", "rows", "placed", "reused")
        }
        terminal.send([json_text(map_record(placed.map) | parts, placed.notes)])
    else:
        terminal.show(placed.summary().splitlines())
