"""What the user brings to the map: a constraint, with its cost, and a target to turn it to."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from proxmap.analysis.result import Analysis
from proxmap.analysis.section import Figure, Record, Section, TitledTable, attributes
from proxmap.analysis.tables import Columns, aligned, titled
from proxmap.core.arrays import axis_columns, dense
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.phrases import foremost, named, percent
from proxmap.core.result import Note, quoted
from proxmap.core.table import Table
from proxmap.errors import InputError, listed
from proxmap.options import Settings
from proxmap.scaling.constrained import ConstrainedMap
from proxmap.scaling.constraints import Linear
from proxmap.scaling.result import Map

# Stress² is the share of the squared distances that is misfit. The words for what a constraint
# adds to it go by the root of that, on the scale on which stress itself is graded.
_COSTS = (
    (0.05, "The constraint costs almost nothing"),
    (0.1, "The constraint costs a little"),
    (np.inf, "The constraint costs much, so the data follow it only roughly"),
)


def constraint_of(settings: Settings, labels: Labels) -> Any:
    """Return `constraint` as `mds` takes it."""
    given = settings.constraint
    if not isinstance(given, str | PathLike) or given == "sphere":
        return given
    if not Path(given).exists():
        raise InputError(f"`constraint` is sphere or a file of variables; there is no {given}.")
    from proxmap.io.metadata import read_metadata

    return read_metadata(given, labels)


def target_of(settings: Settings, d: Dissimilarities) -> Any:
    """Return what `rotate` names: a column of the table or the metadata, or a file's contents."""
    given = settings.rotate
    if not isinstance(given, str | PathLike):
        return given
    from proxmap.io.metadata import read_metadata
    from proxmap.io.read import read
    from proxmap.scaling.storage import load_map, starts_like_archive

    if Path(given).is_file():
        return load_map(given) if starts_like_archive(Path(given)) else read(given, kind="table")
    tables = [d.table] if hasattr(d, "table") else []
    tables += (
        []
        if settings.metadata is None
        else [read_metadata(settings.metadata, d.labels, [str(given)])]
    )
    for table in tables:
        if (at := table.columns.positions.get(str(given))) is not None:
            return Table(dense(table.values[:, [at]]), table.labels, [given])
    known = [name for table in tables for name in table.columns]
    near = get_close_matches(str(given), known, 1)
    hint = f"Did you mean {near[0]!r}?" if near else f"The columns are: {listed(known, 20)}."
    raise InputError(
        f"`rotate` names {str(given)!r}, which is no file and no column of numbers. "
        + (hint if known else "Give a saved map, or a file of coordinates or of one variable.")
    )


class TheorySection(Section):
    """A constrained map beside the free one."""

    topic, heading = "constraint", "The constraint"

    def after_map(self, analysis: Analysis) -> Analysis:
        map, metadata = analysis.map, analysis.metadata
        if not (
            metadata and isinstance(map, ConstrainedMap) and isinstance(map.constraint, Linear)
        ):
            return analysis
        outside = {*metadata.columns, *metadata.metadata}
        if not (own := [name for name in map.constraint.variables if name in outside]):
            return analysis
        text = f"{listed(own)} made the map, as its `constraint`, and so cannot be tested on it."
        rest = metadata.without(own) if len(own) < len(outside) else None
        return replace(
            analysis, metadata=rest, notes=(*analysis.notes, Note("own-variables", text))
        )

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        map = analysis.map
        if not isinstance(map, ConstrainedMap) or not map.coordinates.any():
            return
        added = max(0.0, map.energy**2 - map.free.energy**2) ** 0.5
        yield (
            f"{next(words for bound, words in _COSTS if added <= bound)}: held to "
            f"{map.constraint.description}, the map has a stress-1 of {map.stress1:.3f}, against "
            f"{map.free.stress1:.3f} when free."
        )
        moves = _moves(map)
        farthest = foremost(moves, map.labels)
        if added > _COSTS[0][0]:
            yield (
                f"It moves {named(map.labels[farthest])} most, by {percent(moves[farthest])} of "
                "the map's radius."
            )

    def text(self, analysis: Analysis) -> list[str]:
        return constraint_text(analysis.map)

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if isinstance(map := analysis.map, ConstrainedMap):
            yield (
                f"The map was held to {map.constraint.description}; without that constraint, "
                f"stress-1 was {map.free.stress1:.4f}."
            )
        yield from quoted(map.notes, "rotated")

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if not isinstance(map := analysis.map, ConstrainedMap):
            return
        about = "The coordinates are the centred variables times these."
        yield TitledTable(
            "coefficients",
            "Coefficients",
            about,
            _coefficients(map),
            legend={"dim*": "The term's coefficient on this axis."},
        )
        about = "Each object's place without the constraint, and its move over the map's radius."
        yield TitledTable(
            "free",
            "Free map",
            about,
            {**map.free.to_dict(), "moved": _moves(map)},
            legend={"moved": "Its move, over the map's root mean square radius."},
        )

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        if isinstance(analysis.map, ConstrainedMap):
            yield Figure("map_free", "map", subject=analysis.map.free)


def constraint_record(fitted: Map) -> Record:
    """Return the key that a constrained map adds to a map's record."""
    if not isinstance(fitted, ConstrainedMap):
        return {}
    own = {"description": fitted.constraint.description, "free_stress1": fitted.free.stress1}
    return {"constraint": own | attributes(fitted, "radius terms coefficients")}


def constraint_text(fitted: Map) -> list[str]:
    """Show the coefficients of a map that has some."""
    if isinstance(fitted, ConstrainedMap) and fitted.terms:
        return titled("Coefficients", *aligned(_coefficients(fitted)))
    return []


def _coefficients(fitted: ConstrainedMap) -> Columns:
    return {"term": fitted.terms, **axis_columns(fitted.coefficients)}


def _moves(fitted: ConstrainedMap) -> np.ndarray:
    """Return each object's distance from its free place, over the root mean square radius."""
    held = fitted.coordinates - fitted.coordinates.mean(axis=0)
    unit = np.abs(held).max() or 1.0
    away = np.linalg.norm((held - fitted.free.coordinates) / unit, axis=1)
    return np.asarray(away / (np.sqrt(((held / unit) ** 2).sum(axis=1).mean()) or 1.0))
