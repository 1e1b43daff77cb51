"""Panels in files: a sheet for each period, and long tables with a column of periods."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from proxmap.core.labels import loosely, matches, name_list
from proxmap.core.long import SeveralValues
from proxmap.core.periods import (
    COLUMNS,
    NONE,
    SHEETS,
    are_crossed,
    split_year,
    stacked,
    with_periods,
)
from proxmap.core.preferences import with_preferences
from proxmap.core.result import Note, withdrawn
from proxmap.core.table import Table
from proxmap.errors import InputError, listed, located
from proxmap.io.layout import Layout
from proxmap.io.options import Options
from proxmap.io.rows import sliced
from proxmap.io.table import build_table

# Sheets have titles and footnotes of their own, and one such note stands for all.
_OF_LAYOUT = "header", "footnotes"


def table_or_panel(layout: Layout, options: Options) -> Table:
    """Return a sheet's table, with its periods and its rows of weights and directions."""
    if options.period != NONE:
        chosen = {x: _in_every_year(getattr(options, x), layout) for x in ("features", "exclude")}
        if any(names is not getattr(options, x) for x, names in chosen.items()):
            is_wide = are_crossed(layout.names) and not (options.period or options.transpose)
            options = replace(options, **chosen, period=COLUMNS if is_wide else options.period)
    try:
        table = with_preferences(build_table(layout, options))
        return with_periods(table, options.period, [options.features])
    except SeveralValues:
        if not (found := matches([options.period], layout.names)[str(options.period)]):
            raise
    # A list of objects, features, periods and values is pivoted a period at a time.
    heading, tables = layout.names[found[0]], {}
    for period in dict.fromkeys(layout.cells(found[0], layout.body)):
        tables[period] = build_table(sliced(layout, {heading: period}), options)
    return _joined(tables, f"from {heading!r}")


def _in_every_year(wanted: Any, layout: Layout) -> Any:
    """Let the name of a feature stand for its columns in a wide panel."""
    if wanted is None:
        return None
    dated: dict[str, list[str]] = {}
    for name in layout.names:
        dated.setdefault(loosely(split_year(name)[0]), []).append(name)
    dated = {x: names for x, names in dated.items() if x not in map(loosely, names)}
    parts = name_list(wanted, [*layout.names, *dated])
    if not any(loosely(part) in dated for part in parts):
        return wanted
    return [name for part in parts for name in dated.get(loosely(part), [part])]


def period_sheets(sheets: list[str], main: str, options: Options) -> dict[str, str]:
    """Return the periods of the sheets that are named like the main one, but for their year."""
    if options.period == SHEETS:
        return {sheet: sheet for sheet in sheets}
    stem, year = split_year(main)
    if options.period == NONE or not year:
        return {}
    parts = {sheet: split_year(sheet) for sheet in sheets}
    return {x: year for x, (own, year) in parts.items() if year and loosely(own) == loosely(stem)}


def from_sheets(
    periods: Mapping[str, str], read: Callable[[str], Table], rest: list[str]
) -> Table | None:
    """Join the tables of some sheets, if they are about the same objects and features."""
    tables = {}
    for sheet, period in periods.items():
        with located(f"Sheet {sheet!r}"):
            tables[period] = read(sheet)
    first, *others = tables.values()
    for part in "labels", "columns":
        names = set(map(loosely, getattr(first, part)))
        if not all(names & set(map(loosely, getattr(other, part))) for other in others):
            return None
    if not others or any(table.labels.numbered or table.panel for table in tables.values()):
        return None
    left = f", not {listed(rest)}" if rest else ""
    return _joined(tables, f"one on each sheet{left} (`sheet` reads one alone)")


def _joined(tables: dict[str, Table], found: str) -> Table:
    first = next(iter(tables.values()))
    said = {note.code for note in first.notes}.intersection(_OF_LAYOUT)
    notes = [
        note
        if all(note in x.notes for x in tables.values())
        else Note(note.code, f"{name}: {note}")
        for name, table in tables.items()
        for note in (table.notes if table is first else withdrawn(table.notes, *said))
    ]
    panel = stacked(tables, found, dict.fromkeys(notes), first.roles)
    if len({repr((table.weights, table.costs)) for table in tables.values()}) > 1:
        raise InputError(
            "The periods differ in their rows of weights or directions, so their scores would not "
            "be on one scale. Make the rows alike, or read one period with `sheet`."
        )
    return panel.replace(weights=first.weights, costs=first.costs)
