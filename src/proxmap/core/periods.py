"""Making one panel of a long table, of a wide one, or of a table for each period."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import dense
from proxmap.core.frames import cell_text, is_frame, names_given
from proxmap.core.labels import Labels, loosely, matches, row_labels, unknown
from proxmap.core.panels import Panel
from proxmap.core.preferences import with_preferences
from proxmap.core.result import Note, withdrawn
from proxmap.core.roles import PANEL_YEAR
from proxmap.core.rules import Role, Rule
from proxmap.core.table import Table, column_cells
from proxmap.core.totals import without_totals
from proxmap.errors import InputError, counted, listed

#: What `period` may be besides a column's name.
NONE, COLUMNS, SHEETS = "none", "columns", "sheets"
# A year within a name, perhaps with the mark of a footnote.
_YEAR = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:\d?\)|\*+|(?!\d))")
_OBJECTS = Rule("panel-objects", Role.LABEL, "it names the objects of a panel")
# The heading of a lone feature that has none but its years.
_VALUE = "value"
# Headings, besides those of years, under which periods stand.
_DATED = ("date", "period")


def as_read(
    table: Table, source: Any, period: Any = None, named: Iterable[Any] = (), totals: bool = False
) -> Table:
    """Treat a table made of data in memory as its file's would be.

    A frame loses its totals unless `totals` keeps them, and a `Table` becomes a panel only if
    `period` says so.
    """
    table = with_preferences(without_totals(table) if is_frame(source) and not totals else table)
    is_settled = isinstance(source, Table) and period is None
    return table if is_settled else with_periods(table, period, named)


def with_periods(table: Table, period: Any = None, named: Iterable[Any] = ()) -> Table:
    """Return a table as a panel, by `period` or else if its layout shows it to be one.

    `named` are the values of the options that name features.
    """
    if table.panel is None and period != NONE and (indexed := _from_index(table, period)):
        return indexed
    headings = [*table.metadata, *table.columns]
    if period is not None and (found := matches([period], headings)[str(period)]):
        name = headings[found[0]]
        is_done = table.panel is not None and name == table.panel.headings[1]
        return table if is_done else _from_long(table, name, insists=True)
    if period == NONE or table.panel is not None:
        return table.replace(panel=None) if table.panel and period == NONE else table
    if period is None:
        years = [x.name for x in table.roles if x.rule == PANEL_YEAR.name and x.name in headings]
        if years:
            return _from_long(table, years[0], insists=False)
        for name, cells in table.metadata.items():
            if _are_annual(name, cells) and (dated := _from_long(table, name, False)).panel:
                return dated
        return _from_wide(table) if are_crossed(table.columns) else table
    is_wide = period == COLUMNS or vocabulary.YEAR.fullmatch(str(period))
    if is_wide and len({year for _, year in map(split_year, table.columns)} - {""}) > 1:
        return _from_wide(_without_asides(table, named))
    if period in (COLUMNS, SHEETS):
        raise InputError(f"`period` is {period}, but there are no {period} for several years.")
    raise unknown("period", [str(period)], headings, "column")


def split_year(name: str) -> tuple[str, str]:
    """Return what a name says besides its year, and that year; or the name and ""."""
    if len(found := _YEAR.findall(name)) != 1:
        return name, ""
    before, _, after = _YEAR.split(name)
    stem = " ".join(part.strip(" _-.,;:/") for part in (before.rstrip("(["), after.lstrip("])")))
    return stem.strip(), found[0]


def year_columns(table: Table) -> list[str]:
    """Return the headings that are one feature in several years, if most are."""
    dated = [name for name in table.columns if split_year(name)[1]]
    is_one = len({loosely(split_year(name)[0]) for name in dated}) == 1 < len(dated)
    return dated if is_one and 2 * len(dated) > len(table.columns) else []


def are_crossed(names: Sequence[str]) -> bool:
    """Whether most headings are several features, each in the same several years."""
    dated = [(loosely(stem), year) for stem, year in map(split_year, names) if year]
    stems, years = {stem for stem, _ in dated}, {year for _, year in dated}
    is_full = len(set(dated)) == len(dated) == len(stems) * len(years)
    return is_full and min(len(stems), len(years)) > 1 and 2 * len(dated) > len(names)


def _are_annual(heading: str, cells: Sequence[str]) -> bool:
    """Whether a column of text has one name for each of some years, as 2019/20 or a date is."""
    if not (vocabulary.YEAR.fullmatch(heading) or loosely(heading) in _DATED):
        return False
    years = set()
    for cell in set(cells):
        if not (year := _YEAR.search(cell)) or year[1] in years:
            return False
        years.add(year[1])
    return True


def _from_index(table: Table, period: Any) -> Table | None:
    """Make a panel of a pandas frame whose index has a level for the periods, if it has one."""
    index = getattr(table.given_labels, "frame_index", None)
    if index is None or index.nlevels == 1:
        return None
    levels = {
        str(name or "object"): list(map(cell_text, index.get_level_values(at)))
        for at, name in enumerate(index.names)
    }
    for name, cells in levels.items():
        if _are_annual(name, cells) if period is None else loosely(period) == loosely(name):
            texts = {**levels, **table.metadata}
            found = _from_long(table.replace(metadata=texts), name, insists=period is not None)
            return found if found.panel or period is not None else None
    return None


def _from_long(table: Table, heading: str, insists: bool) -> Table:
    is_feature = heading in table.columns
    cells = column_cells(table, heading)
    periods = [cell_text(cell).removesuffix(".0").removesuffix(" 00:00:00") for cell in cells]
    plain = table.without([heading]) if is_feature else table
    if len(set(periods)) == 1:
        return plain
    texts = {name: cells for name, cells in table.metadata.items() if name != heading}
    if table.labels.given:
        own = [x.name for x in table.roles if x.axis == "column" and x.role == Role.LABEL]
        texts = {next(iter(own), "object"): table.labels.given}
    texts = {name: cells for name, cells in texts.items() if len(set(cells)) < len(cells)}
    keys = {
        name: cells
        for name, cells in texts.items()
        if all(cells) and len(set(zip(cells, periods, strict=True))) == len(cells)
    }
    if not (keys and all(periods)):
        if insists:
            raise _no_panel(heading, periods, texts)
        return table
    # Of a code and a name for the same objects, the name has more letters.
    name = min(keys, key=lambda x: (len(set(keys[x])), -sum(map(str.isalpha, "".join(keys[x])))))
    panel = Panel.of(keys[name], periods, (name, heading))
    found = (
        f"from {name!r} and {heading!r} (`where` takes one, such as {heading}={panel.periods[-1]})"
    )
    if not (table.labels.numbered or table.labels.given):
        return _finished(plain, panel, found, table.labels)
    roles = [x for x in table.roles if x.role != Role.LABEL]
    if not table.labels.given:
        roles = [_OBJECTS.decided("column", name) if x.name == name else x for x in roles]
    return _finished(plain if table.labels.given else plain.replace(roles=roles), panel, found)


def _no_panel(heading: str, periods: list[str], texts: Mapping[str, Sequence[str]]) -> InputError:
    if "" in periods:
        return InputError(f"Row {periods.index('') + 1} has no {heading!r}. Fill it in.")
    cause = "No column of names repeats from period to period"
    if texts:
        name = max(texts, key=lambda name: len(set(texts[name])))
        (cell, period), count = Counter(zip(texts[name], periods, strict=True)).most_common(1)[0]
        cause = f"{cell!r} has {count} rows for {period}" if count > 1 else f"{name!r} has blanks"
    return InputError(
        f"{cause}, and a panel has one row for each object in each {heading!r}. Name the objects' "
        "column in `label_column`, or take a slice with `where`."
    )


def _without_asides(table: Table, named: Iterable[Any]) -> Table:
    """Beside one feature's years, other columns only describe the objects, as coordinates do."""
    kept = {loosely(name) for option in named for name in names_given(option)}
    gone = [x for x in table.columns if not split_year(x)[1] and loosely(x) not in kept]
    if not (gone and year_columns(table)):
        return table
    text = f"Left out, being no year of the panel's one feature: {listed(gone)}; see `features`."
    return table.without(gone).with_notes(Note("timeless-columns", text))


def _from_wide(table: Table) -> Table:
    parts = [split_year(name) for name in table.columns]
    values, tables = dense(table.values), {}
    for year in sorted({year for _, year in parts} - {""}):
        columns = [at for at, (_, own) in enumerate(parts) if own in (year, "")]
        names = [parts[at][0] or _VALUE for at in columns]
        tables[year] = Table(values[:, columns], table.labels, names, metadata=table.metadata)
    notes = list(table.notes)
    if timeless := [name for name, year in parts if not year]:
        text = (
            f"Without a year, and so the same in every period: {listed(timeless)}; see `exclude`."
        )
        notes.append(Note("timeless-features", text))
    panel = stacked(tables, "from the years in the headings", notes, table.roles)
    return panel.replace(orders=table.orders, nominal=table.nominal)


def stacked(tables: Mapping[str, Table], found: str, notes: Any, roles: Any) -> Table:
    """Join a table for each period by the names of objects and of features.

    An object without any value in a period has no row for it.
    """
    objects, features, texts = (
        _union([getattr(table, part) for table in tables.values()])
        for part in ("labels", "columns", "metadata")
    )
    names, columns = (Labels(dict.fromkeys(each.values())) for each in (objects, features))
    values = np.full((len(names), len(tables), len(columns)), np.nan)
    metadata = {name: np.full(values.shape[:2], "", dtype=object) for name in texts.values()}
    for at, table in enumerate(tables.values()):
        rows = [names.positions[objects[label]] for label in table.labels]
        places = [columns.positions[features[name]] for name in table.columns]
        values[:, at][np.ix_(rows, places)] = dense(table.values)
        for name, cells in table.metadata.items():
            metadata[texts[name]][rows, at] = cells
    kept = ~np.isnan(values).all(axis=2)
    periods, (object_of, period_of) = list(tables), np.nonzero(kept)
    heading = "year" if all(map(_YEAR.fullmatch, periods)) else "period"
    panel = Panel.of(
        [names[at] for at in object_of], [periods[at] for at in period_of], ("object", heading)
    )
    kept_texts = {name: cells[kept].tolist() for name, cells in metadata.items()}
    table = Table(values[kept], None, columns, metadata=kept_texts, notes=notes, roles=roles)
    return _finished(table, panel, found)


def _union(lists: list[Any]) -> dict[str, str]:
    """Give each name its first spelling, unless one list has both spellings."""
    twins = {x for names in lists for x, count in Counter(map(loosely, names)).items() if count > 1}
    first: dict[str, str] = {}
    return {
        name: name if loosely(name) in twins else first.setdefault(loosely(name), name)
        for names in lists
        for name in names
    }


def _finished(table: Table, panel: Panel, found: str, labels: Labels | None = None) -> Table:
    """Name the rows by object and period, and say what was made."""
    objects, periods = panel.to_dict().values()
    notes = withdrawn(table.notes, "panel")
    if labels is None:
        notes = withdrawn(notes, "label-column", "repeated-labels")
        names = map(" ".join, zip(objects, periods, strict=True))
        labels = row_labels(table.labels.frame_index, names, len(objects))[0]
    text = (
        f"Read as a panel of {panel}, {found}. An object's rows are not independent, so a test "
        "of all rows overstates its evidence. `period` none turns this off."
    )
    notes.append(Note("panel", text))
    if partial := panel.objects.take(np.flatnonzero((panel.rows < 0).any(axis=1))):
        text = f"Not in every period, {counted(len(partial), 'object')}: {listed(partial)}."
        notes.append(Note("unbalanced-panel", text))
    metadata = dict(zip(panel.headings, (objects, periods), strict=True)) | dict(table.metadata)
    return table.replace(labels=labels, metadata=metadata, notes=notes, panel=panel)
