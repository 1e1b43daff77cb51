"""What the user knows about the objects besides the data: metadata, groups and strata."""

from difflib import get_close_matches
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from proxmap.analysis.privacy import unused_variables
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.factors import Categories, as_variables, factor
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.distances.measures import MEASURES
from proxmap.errors import InputError, listed
from proxmap.inputs import Data
from proxmap.options import Settings

_NO_GROUP = "(none)"
# The options that name a column of categories.
_FACTORS = "by", "strata"


class Outside(NamedTuple):
    """Outside knowledge, in the order of the objects, as a `Study` holds it."""

    metadata: Table | None
    by: Grouping | None
    factors: dict[str, list[str]]
    notes: tuple[Note, ...]


def set_aside(data: Data, settings: Settings) -> tuple[Data, dict[str, Any]]:
    """Take the columns that `by` and `strata` name out of a table: they must not shape the map."""
    taken: dict[str, Any] = {}
    reads_text = any(settings.measure == name for name, each in MEASURES.items() if each.mixed)
    for option, name in settings.given(*_FACTORS).items():
        if not (isinstance(data, Table) and isinstance(name, str)):
            continue
        name = _as_headed(name, [*data.columns, *data.metadata])
        if (cells := _column(data, name)) is None:
            continue
        taken[name], rest = cells, data.without([name])
        text = f"Column {name!r} is no feature, since `{option}` names it."
        was_feature = name in data.columns or reads_text
        data = rest.with_notes(Note("set-aside", text)) if was_feature else rest
    return data, taken


def gather(data: Data, taken: dict[str, Any], d: Dissimilarities, settings: Settings) -> Outside:
    """Join everything from outside to the objects of `d`, which are those of `data` or fewer."""
    given = _metadata(settings.metadata, data.labels, d.labels)
    texts = {**_unused_texts(d), **(given.metadata if given else {})}
    headings = [*taken, *texts, *(given.columns if given else ())]
    factors = {
        option: _as_headed(chosen, headings) if isinstance(chosen, str) else chosen
        for option, chosen in settings.given(*_FACTORS).items()
    }
    found: dict[str, Categories] = {}
    for option, chosen in factors.items():
        if not isinstance(chosen, str):
            found[option] = _of_kept(chosen, f"`{option}`", data.labels, d.labels)
            continue
        if chosen in taken:
            found[option] = _of_kept(taken[chosen], repr(chosen), data.labels, d.labels)
        else:
            cells = _named(chosen, option, given, texts, data)
            found[option] = factor(cells, d.labels, repr(chosen))
        texts[chosen] = tuple(found[option].cells())
    own = [name for name in texts if not given or name not in given.metadata]
    named = [name for name in factors.values() if isinstance(name, str)]
    known, notes = _in_use(_together(given, texts, d.labels), own, named, data, settings)
    return Outside(
        known,
        _grouping(found["by"], d.labels, factors["by"]) if "by" in found else None,
        {option: categories.cells() for option, categories in found.items()},
        notes,
    )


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


def _as_headed(name: str, headings: list[str]) -> str:
    """Return the one heading that differs from a name only in case and spacing, or the name."""
    alike = {each for each in headings if each.casefold().split() == name.casefold().split()}
    return alike.pop() if len(alike) == 1 else name


def _of_kept(values: Any, what: str, all_labels: Labels, labels: Labels) -> Categories:
    """Read a factor that covers the whole input, of which some objects may have been dropped."""
    names, codes = factor(values, all_labels, what)
    if len(labels) < len(all_labels):
        codes = codes[labels.find_in(all_labels, "The table")]
    return Categories(names, codes)


def _grouping(found: Categories, labels: Labels, by: Any) -> Grouping:
    names, codes = found
    return Grouping(
        labels=labels,
        membership=np.where(codes < 0, len(names), codes),
        names=(*names, _NO_GROUP) if (codes < 0).any() else names,
        method=by if isinstance(by, str) else "given",
    )


def _metadata(source: Any, all_labels: Labels, labels: Labels) -> Table | None:
    if source is None:
        return None
    from proxmap.io.metadata import read_metadata

    if not isinstance(source, str | PathLike):
        source = as_variables(source, all_labels)
        # Rows without labels follow the input's order, from before any object was dropped.
        if source.labels.numbered or all_labels.numbered:
            source = read_metadata(source, all_labels)
    return read_metadata(source, labels)


def _unused_texts(d: Dissimilarities) -> dict[str, tuple[str, ...]]:
    if not isinstance(d, ComputedDissimilarities):
        return {}
    return {name: x for name, x in d.table.metadata.items() if name not in d.recipe.text_columns}


def _named(name: str, option: str, given: Table | None, texts: dict[str, Any], data: Data) -> Any:
    cells = texts[name] if name in texts else _column(given, name) if given else None
    if cells is not None:
        return cells
    known = [*texts, *(given.columns if given else ()), *getattr(data, "columns", ())]
    by_case = {column.lower(): column for column in known}
    if near := get_close_matches(name.lower(), by_case):
        hint = f"Did you mean {by_case[near[0]]!r}?"
    else:
        hint = f"The columns are: {listed(known, 20)}." if known else "Give it in `metadata`."
    raise InputError(f"`{option}` names the column {name!r}, which is not there. {hint}")


def _column(table: Table, name: str) -> Any:
    if name not in table.columns.positions:
        return table.metadata.get(name)
    column = table.values[:, [table.columns.positions[name]]]
    return (column.toarray() if table.is_sparse else column)[:, 0].tolist()


def _together(given: Table | None, texts: dict[str, Any], labels: Labels) -> Table | None:
    """Return all outside columns. Numbers that serve as a factor appear once, as texts."""
    if given is None:
        return Table(np.empty((len(labels), 0)), labels, metadata=texts) if texts else None
    numeric = [at for at, name in enumerate(given.columns) if name not in texts]
    columns = given.columns.take(numeric)
    return given.replace(values=given.values[:, numeric], columns=columns, metadata=texts)
