"""What the interactive map shows, as JSON of a bounded size."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from proxmap.analysis.pipeline import sections_of
from proxmap.analysis.result import Analysis
from proxmap.analysis.section import by_tier
from proxmap.clustering.quality import as_grouping
from proxmap.core.arrays import Floats, Integers
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.core.samples import simple_sample
from proxmap.core.table import Table
from proxmap.plot.labelling import most_telling
from proxmap.plot.maps import notable
from proxmap.plot.plane import projected
from proxmap.plot.style import series_index, series_of

_MOST_AXES = 6
_MOST_ARCS = 10_000
_MOST_COLUMNS = 2000
_MOST_PEOPLE = 10_000
_MOST_OUTLIERS = 200
_DENSITY_CELLS = 160
_NAME_BYTES = 1_500_000

Column = dict[str, Any]


class Scene(NamedTuple):
    """The data as JSON that is safe inside a script element, and what had to be left out."""

    json: str
    remark: str


def scene_of(analysis: Analysis, budget: int) -> Scene:
    """Describe the map as JSON; columns are added while it stays within `budget` bytes."""
    shown, count = _shown(analysis), len(analysis.labels)
    plane = projected(analysis.map)
    arcs, drawn = _arcs(analysis, shown)
    axes = plane if analysis.map.dims == 1 else analysis.map.coordinates[:, :_MOST_AXES]
    labels = analysis.labels.take(shown)
    first = np.flatnonzero(np.isin(shown, notable(analysis))).tolist()
    scene = {
        "dims": analysis.map.dims,
        "labels": _names(labels),
        "axes": [_numbers(axis) for axis in axes[drawn].T],
        "telling": most_telling(plane[shown], first, labels.order, 120),
        "nearest": _nearest(analysis, shown),
        "arcs": arcs,
        "regions": _regions(analysis),
        "density": _density(plane) if len(shown) < count else None,
    }
    remarks = []
    if len(shown) < count:
        remarks.append(
            f"Grey shows the density of all {count:,} objects. The points are a random sample and "
            f"the outliers, {len(shown):,} in all, and neighbours are those within the sample."
        )
    budget -= len(_encoded({**scene, "columns": []}).encode())
    columns: list[Column] = []
    for column in _columns(analysis, shown):
        budget -= len(_encoded(column).encode()) + 1
        if budget < 0:
            remarks.append(f"To keep the page small, it holds only {len(columns):,} columns.")
            break
        columns.append(column)
    if analysis.table and len(analysis.table.columns) > _MOST_COLUMNS and budget >= 0:
        remarks.append(f"The page holds the first {_MOST_COLUMNS:,} features.")
    if analysis.groups and analysis.groups.sample is not None:
        remarks.append(f"The dendrite is that of a sample of {len(analysis.groups.sample):,}.")
    if analysis.groups and len(analysis.groups.tree.arcs) > _MOST_ARCS:
        remarks.append(f"The dendrite shows its {_MOST_ARCS:,} longest arcs.")
    return Scene(_encoded({**scene, "columns": columns}), " ".join(remarks))


def clipped(text: str, length: int) -> str:
    """Drop the middle of a text that is too long."""
    if len(text) <= length:
        return text
    return f"{text[: length - length // 3 - 1]}…{text[len(text) - length // 3 :]}"


def _encoded(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")


def _numbers(values: Floats, digits: int = 7) -> list[float | None]:
    def short(value: float) -> float:
        is_whole = value.is_integer() and abs(value) < 1e15
        return int(value) if is_whole else float(f"{value:.{digits}g}")

    return [short(value) if value == value else None for value in values.astype(float).tolist()]


def _names(names: Sequence[str]) -> list[str]:
    """Shorten names, the more so the more there are."""
    length = 200
    while len(_encoded(short := [clipped(x, length) for x in names]).encode()) > _NAME_BYTES:
        length = 2 * length // 3
    return short


def _shown(analysis: Analysis) -> Integers:
    if unfolding := analysis.unfolding:
        people = simple_sample(unfolding.row_labels, _MOST_PEOPLE, unfolding.seed).positions
        return np.union1d(people, np.arange(len(unfolding.row_labels), len(unfolding.labels)))
    if analysis.neighbours is None or not analysis.neighbours.sampled:
        return np.arange(len(analysis.labels))
    rare = np.empty(0, dtype=np.int64)
    if analysis.groups:
        grouping = analysis.groups.grouping
        rare = np.flatnonzero(grouping.sizes[grouping.membership] <= 20)[:_MOST_OUTLIERS]
    return np.union1d(analysis.neighbours.positions, rare)


def _nearest(analysis: Analysis, shown: Integers) -> list[list[tuple[int, float | None]]]:
    lists: list[list[tuple[int, float | None]]] = [[] for _ in shown]
    if (found := analysis.neighbours) is not None:
        places = np.where(found.nearest < 0, -1, np.searchsorted(shown, found.nearest)).tolist()
        for row, place in enumerate(np.searchsorted(shown, found.positions)):
            pairs = zip(places[row], _numbers(found.dissimilarities[row], 4), strict=True)
            lists[place] = [pair for pair in pairs if pair[0] >= 0]
    return lists


def _arcs(analysis: Analysis, shown: Integers) -> tuple[dict[str, Any] | None, Integers]:
    """Return the arcs, and the objects that they index: those shown, then any other ends."""
    findings = analysis.groups
    if findings is None or not len(findings.tree.arcs):
        return None, shown
    arcs = findings.tree.arcs
    ends = np.column_stack([arcs.first, arcs.second])
    ends = ends if findings.sample is None else findings.sample[ends]
    is_cut = np.isin(np.arange(len(arcs)), findings.cut.deleted)
    longest = np.argsort(~is_cut, kind="stable")[:_MOST_ARCS]
    ends, is_cut = ends[longest], is_cut[longest]
    drawn = np.concatenate([shown, np.setdiff1d(ends, shown)])
    order = np.argsort(drawn)
    places = order[np.searchsorted(drawn, ends, sorter=order)]
    return {"kept": places[~is_cut].tolist(), "cut": places[is_cut].tolist()}, drawn


def _regions(analysis: Analysis) -> dict[str, Any] | None:
    if analysis.regions is None or analysis.map.dims == 1:
        return None
    outlines = analysis.regions.outlines((0, 1))[:, ::2]
    gaps = np.full((len(outlines), 1, 2), np.nan)
    x, y = np.concatenate([outlines, outlines[:, :1], gaps], axis=1).reshape(-1, 2).T
    return {"x": _numbers(x, 4), "y": _numbers(y, 4)}


def _density(plane: Floats) -> dict[str, Any]:
    low = plane.min(axis=0)
    step = np.ptp(plane, axis=0).max() / _DENSITY_CELLS or 1.0
    cells = np.rint((plane - low) / step).astype(int)
    shape = cells.max(axis=0) + 1
    counts = np.bincount(cells[:, 1] * shape[0] + cells[:, 0], minlength=shape.prod())
    depths = np.log(np.where(counts, counts, np.nan)).reshape(shape[::-1])
    rows = [_numbers(row, 2) for row in depths]
    return {"z": rows, "x0": low[0], "y0": low[1], "dx": step, "dy": step}


def _columns(analysis: Analysis, shown: Integers) -> Iterator[Column]:
    colourings = by_tier(
        each for section in sections_of(analysis) for each in section.colourings(analysis)
    )
    for heading, name, values, digits, _ in colourings:
        if isinstance(values, Grouping):
            yield _categories(name, heading, values, shown)
        elif isinstance(values, Table):
            for position, column in enumerate(values.columns[:_MOST_COLUMNS]):
                cells = values.values[shown, position]
                cells = cells.toarray().ravel() if values.is_sparse else cells
                yield _quantities(column, heading, cells, digits)
        elif isinstance(values, np.ndarray):
            yield _quantities(name, heading, values[shown], digits)
        else:
            texts = [values[i] or "missing" for i in shown.tolist()]
            grouping = as_grouping(texts, analysis.labels.take(shown))
            yield _categories(name, heading, grouping, np.arange(len(shown)))


def _quantities(name: str, section: str, values: np.ndarray, digits: int) -> Column:
    return {"name": clipped(name, 80), "section": section, "values": _numbers(values, digits)}


def _categories(name: str, section: str, groups: Grouping, rows: Integers) -> Column:
    series = series_of(groups, len(groups.labels))
    present, first, values = np.unique(groups.membership[rows], True, True)
    return {
        "name": clipped(name, 80),
        "section": section,
        "values": values.tolist(),
        "names": _names(Labels(groups.names).take(present)),
        "seriesOf": series_index(series)[rows[first]].tolist(),
        "series": [
            {"name": clipped(each.entry, 80), "colour": each.colour, "marker": each.marker}
            for each in series
        ],
    }
