"""What the interactive map shows, as JSON of a bounded size."""

import base64
import gzip
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_hex

from proxmap.analysis.colourings import Column, Quantity, column_named
from proxmap.analysis.pipeline import columns_of, sections_of
from proxmap.analysis.result import Analysis
from proxmap.analysis.section import Arcs, Areas, Nearest, Points
from proxmap.core.arrays import Floats, Integers
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.plot.labelling import most_telling
from proxmap.plot.looks import current, holding
from proxmap.plot.maps import marks_of, notable
from proxmap.plot.plane import axis_names, projected
from proxmap.plot.style import series_index, series_of
from proxmap.report.gallery import own_settings

_MOST_AXES = 6
_MOST_ARCS = 10_000
_MOST_COLUMNS = 2000
_MOST_FINDABLE = 150_000
_DENSITY_CELLS = 160
_RAMP_STEPS = 48
_NAME_BYTES = 1_500_000
# The lengths to which names are cut in turn, until they fit.
_NAME_LENGTHS = 200, 120, 72, 42, 24
# The objects that are not drawn may take this share of the room that the columns would have.
_FOR_OTHERS = 0.8
_WORD_EDGE = re.compile(r"(?<!\w)")

Json = dict[str, Any]


class Scene(NamedTuple):
    """The data as JSON that is safe inside a script element, and what had to be left out."""

    json: str
    remark: str
    has_neighbours: bool


def scene_of(analysis: Analysis, budget: int, texts: Iterable[str] = ()) -> Scene:
    """Describe the map as JSON; columns are added while it stays within `budget` bytes.

    Every object that the verdict, a note or one of `texts` names is drawn.
    """
    with own_settings(), holding(current(analysis)):
        return _scene(analysis, budget, [*analysis.verdict, *analysis.notes, *texts])


def _scene(analysis: Analysis, budget: int, texts: Sequence[str]) -> Scene:
    layers = [each for section in sections_of(analysis) for each in section.layers(analysis)]
    only: dict[type, Any] = {type(each): each for each in layers}
    fitted, count = analysis.map, len(analysis.labels)
    points = [each.positions for each in layers if isinstance(each, Points)]
    shown = np.unique(np.concatenate(points)) if points else np.arange(count)
    if is_sample := len(shown) < count:
        shown = np.union1d(shown, _named_in(texts, analysis.labels))
    plane, (arcs, drawn) = projected(fitted), _arcs(only.get(Arcs), shown)
    axes = plane if fitted.dims == 1 else fitted.coordinates[:, :_MOST_AXES]
    labels, columns = analysis.labels.take(shown), columns_of(analysis)
    # The page opens with the first column.
    if chosen := analysis.settings.colour_by or (analysis.by and analysis.by.method):
        columns.insert(0, columns.pop(columns.index(column_named(columns, chosen, "colour_by"))))
    first = np.flatnonzero(np.isin(shown, notable(analysis))).tolist()
    shapes = marks_of(analysis, fitted)[2]
    scene: Json = {
        "axisNames": axis_names(fitted),
        "labels": _names(labels),
        "nameLengths": _NAME_LENGTHS,
        "axes": [_numbers(axis) for axis in axes[drawn].T],
        "telling": most_telling(plane[shown], first, labels.order, 120),
        "nearest": _nearest(only[Nearest], shown) if Nearest in only else None,
        "dendrite": arcs,
        "regions": _regions(only[Areas], shown) if Areas in only else None,
        "density": _density(plane) if is_sample else None,
        "colour": current().colours([""])[0],
        "ramp": list(map(to_hex, current().scale()(np.linspace(0, 1, _RAMP_STEPS)))),
        "shapes": shapes and {"name": clipped(shapes.method, 80), **_categories(shapes, shown)},
        "opensColoured": bool(chosen or (columns and columns[0].heading == "Groups")),
        "others": None,
        "columns": [],
    }
    remarks = []
    if is_sample:
        if count <= _MOST_FINDABLE:
            rest, room = np.delete(np.arange(count), shown), _FOR_OTHERS * (budget - _size(scene))
            scene["others"] = _others(analysis.labels.take(rest), axes[rest], columns, rest, room)
        remarks += [
            f"Grey shows the density of all {count:,} objects. The points are a random sample, the "
            f"outliers and the objects that this report names, {len(shown):,} in all.",
            "Neighbours are those within the sample." * (Nearest in only),
            "Find covers every object." if scene["others"] else "Find covers these points.",
        ]
    scene["columns"] = list(_columns(columns, shown, budget - _size(scene)))
    if (kept := len(scene["columns"])) < len(columns):
        remarks.append(f"To keep the page small, it holds only {kept:,} columns.")
    if Arcs in only:
        remarks.append(only[Arcs].remark)
        if len(only[Arcs].ends) > _MOST_ARCS:
            remarks.append(f"The dendrite shows its {_MOST_ARCS:,} longest arcs.")
    return Scene(_encoded(scene), " ".join(filter(None, remarks)), Nearest in only)


def clipped(text: str, length: int) -> str:
    """Drop the middle of a text that is too long."""
    if len(text) <= length:
        return text
    return f"{text[: length - length // 3 - 1]}…{text[len(text) - length // 3 :]}"


def _encoded(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")


def _size(value: Any) -> int:
    return len(_encoded(value).encode())


def _numbers(values: Floats, digits: int = 7) -> list[float | None]:
    def short(value: float) -> float:
        # Rounding never touches the digits before the point.
        is_whole = (value.is_integer() or abs(value) >= 10**digits) and abs(value) < 1e15
        return round(value) if is_whole else float(f"{value:.{digits}g}")

    return [short(x) if math.isfinite(x) else None for x in values.astype(float).tolist()]


def _names(names: Sequence[str]) -> list[str]:
    """Shorten names, the more so the more there are."""
    for length in _NAME_LENGTHS:
        if _size(short := [clipped(name, length) for name in names]) <= _NAME_BYTES:
            break
    return short


def _named_in(texts: Iterable[str], labels: Labels) -> Integers:
    """Find the objects whose labels stand in some texts."""
    where, lengths, found = labels.positions, set(map(len, labels)), set()
    for text in set(texts):
        starts = [0] if text in where else [edge.start() for edge in _WORD_EDGE.finditer(text)]
        spans = ((start, start + length) for start in starts for length in lengths)
        found |= {text[start:end] for start, end in spans if not text[end : end + 1].isalnum()}
    return np.array([where[name] for name in found if name in where], dtype=np.int64)


def _others(
    labels: Labels, axes: Floats, columns: list[Column], rows: Integers, room: float
) -> str | None:
    """Compress the names, places and results of the objects that are not drawn, if they fit."""
    results: list[tuple[str, Any]] = []
    for column in [*columns[:1], *(each for each in columns[1:] if each.heading == "Results")]:
        if isinstance(found := column.read(), Grouping):
            names = [clipped(name, _NAME_LENGTHS[-1]) for name in found.names]
            results.append((column.name, [names[at] for at in found.membership[rows].tolist()]))
        else:
            results.append((column.name, _numbers(found.values[rows], column.digits)))
    rest = {"axes": [_numbers(axis, 5) for axis in axes.T], "results": results}
    longest = max(map(len, labels), default=0)
    for length in dict.fromkeys(min(length, longest) for length in _NAME_LENGTHS):
        text = _encoded(rest | {"labels": [clipped(name, length) for name in labels]})
        packed = base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0))
        if len(packed) <= room:
            return packed.decode()
    return None


def _nearest(found: Nearest, shown: Integers) -> list[list[tuple[int, float | None]]]:
    lists: list[list[tuple[int, float | None]]] = [[] for _ in shown]
    places = np.where(found.nearest < 0, -1, np.searchsorted(shown, found.nearest)).tolist()
    for row, place in enumerate(np.searchsorted(shown, found.positions)):
        pairs = zip(places[row], _numbers(found.dissimilarities[row], 4), strict=True)
        lists[place] = [pair for pair in pairs if pair[0] >= 0]
    return lists


def _arcs(arcs: Arcs | None, shown: Integers) -> tuple[Json | None, Integers]:
    """Return the arcs, and the objects that they index: those shown, then any other ends."""
    if arcs is None:
        return None, shown
    longest = np.argsort(~arcs.is_cut, kind="stable")[:_MOST_ARCS]
    ends, is_cut = arcs.ends[longest], arcs.is_cut[longest]
    drawn = np.concatenate([shown, np.setdiff1d(ends, shown)])
    order = np.argsort(drawn)
    places = order[np.searchsorted(drawn, ends, sorter=order)]
    return {"kept": places[~is_cut].tolist(), "cut": places[is_cut].tolist()}, drawn


def _regions(areas: Areas, shown: Integers) -> Json:
    shapes = areas.shapes[shown, :_MOST_AXES, :_MOST_AXES]
    rounded = [[_numbers(row, 5) for row in shape] for shape in shapes]
    return {"name": areas.name, "shapes": rounded, "unit": areas.unit}


def _density(plane: Floats) -> Json:
    low = plane.min(axis=0)
    step = np.ptp(plane, axis=0).max() / _DENSITY_CELLS or 1.0
    cells = np.rint((plane - low) / step).astype(int)
    shape = cells.max(axis=0) + 1
    counts = np.bincount(cells[:, 1] * shape[0] + cells[:, 0], minlength=shape.prod())
    depths = np.log(np.where(counts, counts, np.nan)).reshape(shape[::-1])
    rows = [_numbers(row, 2) for row in depths]
    return {"z": rows, "x0": low[0], "y0": low[1], "dx": step, "dy": step}


def _columns(columns: list[Column], shown: Integers, room: int) -> Iterator[Json]:
    counts: Counter[str] = Counter()
    for heading, name, digits, _, read, _ in columns:
        counts[heading] += 1
        if counts[heading] > _MOST_COLUMNS:
            continue
        column: Json = {"name": clipped(name, 80), "section": heading}
        if isinstance(found := read(), Grouping):
            column |= _categories(found, shown)
        else:
            column |= _quantities(found, shown, digits)
        if (room := room - _size(column) - 1) < 0:
            return
        yield column


def _quantities(found: Quantity, shown: Integers, digits: int) -> Json:
    """Give the values of the objects shown, and the range and the gaps of all."""
    ends = np.array([np.fmin.reduce(found.values), np.fmax.reduce(found.values)])
    return {
        "values": _numbers(found.values[shown], digits),
        "range": _numbers(ends, digits),
        "missing": int(np.isnan(found.values).sum()),
        "standIn": found.stand_in,
    }


def _categories(groups: Grouping, shown: Integers) -> Json:
    series = series_of(groups, len(groups.labels))
    present, first, values = np.unique(groups.membership[shown], True, True)
    return {
        "values": values.tolist(),
        "names": _names(Labels(groups.names).take(present)),
        "seriesOf": series_index(series)[shown[first]].tolist(),
        "series": [
            {"name": clipped(each.entry, 80), "colour": each.colour, "marker": each.marker}
            for each in series
        ],
    }
