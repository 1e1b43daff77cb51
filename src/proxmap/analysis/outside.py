"""What the user knows about the objects besides the data: metadata, the model and the design."""

from contextlib import suppress
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from proxmap.analysis.privacy import unused_variables
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.factors import (
    Categories,
    as_variables,
    categories,
    declared_order,
    factor,
    in_order,
    joined_groups,
)
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.core.panels import Panel
from proxmap.core.result import Note
from proxmap.core.table import Table, column_cells, side_by_side
from proxmap.distances.measures import MEASURES
from proxmap.errors import InputError
from proxmap.inference.design import Plan, is_word, read_design, units_of_each
from proxmap.inference.formula import Headings, columns_in, parse
from proxmap.inference.model import headings_of, unused_texts
from proxmap.inference.quantities import read_study
from proxmap.inputs import Data
from proxmap.options import Settings

# The options that name columns, or give each object's category.
_NAMING = "by", "strata", "units"

#: Columns by heading: an array of numbers, or a tuple of texts.
Columns = dict[str, Any]


class Outside(NamedTuple):
    """Outside knowledge, in the order of the objects, as a `Study` holds it."""

    metadata: Table | None
    by: Grouping | None
    plan: Plan
    notes: tuple[Note, ...]


def set_aside(data: Data, settings: Settings) -> tuple[Data, Columns]:
    """Take the columns of the model and the design out of a table: they must not shape the map."""
    formulas = settings.texts(*_NAMING)
    if not (formulas and isinstance(data, Table)):
        return data, {}
    headings = headings_of(data)
    named = {name: option for option, x in formulas.items() for name in columns_in(x, headings)}
    if not named:
        return data, {}
    reads_text = any(settings.measure == name for name, each in MEASURES.items() if each.mixed)
    notes = [
        Note("set-aside", f"Column {name!r} is no feature, since `{option}` names it.")
        for name, option in named.items()
        if reads_text or name not in data.metadata
    ]
    return data.without(named).with_notes(*notes), {
        name: column_cells(data, name) for name in named
    }


def gather(data: Data, taken: Columns, d: Dissimilarities, settings: Settings) -> Outside:
    """Join everything from outside to the objects of `d`, which are those of `data` or fewer."""
    labels, panel = d.labels, getattr(getattr(d, "table", None), "panel", None)
    given = _of_panel(settings, panel, labels) or _metadata(settings, data.labels, labels)
    kept = np.arange(len(labels))
    if len(labels) < len(data.labels):
        kept = labels.find_in(data.labels, "The table")
    supplied = (
        {name: column_cells(given, name) for name in headings_of(given).columns} if given else {}
    )
    columns = unused_texts(d) | supplied
    for name, x in taken.items():
        columns[name] = x[kept] if isinstance(x, np.ndarray) else tuple(x[row] for row in kept)
    chosen = settings.given(*_NAMING)
    for option, x in chosen.items():
        if isinstance(x, str):
            if option == "by":  # a misspelt name may be meant for a feature
                parse(x, Headings([*columns, *getattr(data, "columns", ())]), option)
        elif not isinstance(x, bool):
            what = f"`{option}`"
            if option == "units":
                names, codes = categories(joined_groups(x, data.labels, what))
            else:
                names, codes = factor(x, data.labels, what)
            chosen[option] = Categories(names, codes[kept]).cells()
    if panel and "units" not in chosen:
        chosen["units"] = panel.to_dict()["object"]
    plan = _plan(chosen, _together(columns, given, labels), labels)
    # A variable is fitted onto the map as what it is in the model: a factor, or a number.
    in_model = plan.model.variables if plan.model and isinstance(settings.by, str) else []
    for variable in (*plan.design.variables, *in_model):
        if variable.name in columns:
            cells = Categories(variable.levels, variable.codes).cells
            columns[variable.name] = tuple(cells()) if variable.is_factor else variable.values
    own = [name for name in columns if name not in supplied]
    named = [each.name for each in (*in_model, plan.design.strata) if each and each.name in columns]
    known, notes = _in_use(_together(columns, given, labels), own, named, data, settings)
    orders = {**getattr(data, "orders", {}), **(given.orders if given else {})}
    nominal = (*getattr(data, "nominal", ()), *(given.nominal if given else ()))
    known, by = known and known.replace(orders=orders, nominal=nominal), None
    if first := plan.model and plan.model.first_factor:
        heading = first.name if in_model else "given"
        by = Categories(first.levels, first.codes).grouping(labels, heading)
        declared = orders.get(first.name) if in_model else declared_order(settings.by)
        by = in_order(by, settings.group_order, declared)
    return Outside(known, by, plan, notes)


def _plan(chosen: dict[str, Any], table: Table | None, labels: Labels) -> Plan:
    """Read the model and the design. Unless the units are given, they are looked for."""
    units, strata, model = chosen.get("units", True), chosen.get("strata"), None
    if "by" in chosen:
        model, design = read_study(chosen["by"], units, strata, table, labels, "by")
    else:
        design = read_design(units, strata, table, labels)
    is_open = design.units is None and is_word(units, "auto", table)
    return Plan(model, design, units_of_each(table) if table and is_open else {})


def _in_use(
    known: Table | None, own: list[str], factors: list[str], data: Data, settings: Settings
) -> tuple[Table | None, tuple[Note, ...]]:
    """Keep the outside columns that are fitted or tested."""
    if known is None:
        settings.refuse("variables", reason="without `metadata` or columns of text")
        return None, ()
    unused, notes = unused_variables(known, own, factors, data, settings)
    if len(unused) == len(known.columns) + len(known.metadata):
        return None, (*known.notes, *notes)
    return known.without(unused), notes


def _metadata(settings: Settings, all_labels: Labels, labels: Labels) -> Table | None:
    if (source := settings.metadata) is None:
        return None
    from proxmap.io.metadata import read_metadata

    if not isinstance(source, str | PathLike):
        source = as_variables(source, all_labels)
        # Rows without labels follow the input's order, from before any object was dropped.
        if source.labels.numbered or all_labels.numbered:
            source = read_metadata(source, all_labels)
    named = list(settings.texts(*_NAMING).values())
    chosen = settings.variables or []
    return read_metadata(
        source, labels, named + ([chosen] if isinstance(chosen, str) else [*chosen])
    )


def _of_panel(settings: Settings, panel: Panel | None, labels: Labels) -> Table | None:
    """Join metadata to a panel's objects and repeat it in each period, or else to its rows."""
    if settings.metadata is None or panel is None:
        return None
    try:
        own = _metadata(settings, panel.objects, panel.objects)
    except InputError as error:
        with suppress(InputError):
            return _metadata(settings, labels, labels)
        raise error from None
    assert own is not None
    rows = panel.object_of
    texts = {name: [cells[row] for row in rows] for name, cells in own.metadata.items()}
    return own.replace(values=own.values[rows], labels=labels, metadata=texts)


def _together(columns: Columns, given: Table | None, labels: Labels) -> Table | None:
    """Return all outside columns as a table, with what is known of the metadata's."""
    if not columns:
        return None
    numbers = {name: x for name, x in columns.items() if isinstance(x, np.ndarray)}
    texts = {name: x for name, x in columns.items() if name not in numbers}
    values = side_by_side(numbers, len(labels))
    if given is None:
        return Table(values, labels, numbers, metadata=texts)
    return given.replace(values=values, columns=numbers, metadata=texts)
