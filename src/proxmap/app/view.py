"""A sheet as the app shows it, a page at a time; and the sheet of the metadata."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from proxmap.analysis.result import Analysis
from proxmap.app.form import Change, Form, Typed
from proxmap.app.words import as_titles
from proxmap.core.labels import Labels, loosely, name_list
from proxmap.errors import InputError
from proxmap.inference.formula import Headings, columns_in
from proxmap.inputs import Data
from proxmap.io.cells import Grid
from proxmap.io.layout import QUOTED_CELL, Layout
from proxmap.io.metadata import keyed_layout
from proxmap.io.table import describe_columns

# The size of a page. Each ends with the sheet's last rows, where totals and footnotes are.
_ROWS, _LAST_ROWS, _COLUMNS = 200, 10, 60
LEFT_OUT, CHOSEN = "left out", "you chose so"
ABOVE, _FITTED = "it stands above the values", "metadata are fitted unless you choose otherwise"
#: The role of what holds pairs or answers, which cannot be taken out one by one.
DATA = "data"
#: The options that name rows or columns.
NAMING = "exclude", "features", "costs", "by", "period", "label_column"

#: A role, the reason for it, and the change that would give each other role.
Standing = tuple[str, str, dict[str, Change]]


def as_term(name: str, kind: str = "factor") -> str:
    """Write a column as "factor", "numeric" or neither. Backticks are awkward in a terminal."""
    quoted = name if name.isidentifier() else f"`{name}`"
    return f"{kind}({quoted})" if kind else quoted


class View:
    """A file's cells, and the names of its rows and columns. A subclass gives the roles."""

    of: str
    name, summary = "", ""
    sheets: Sequence[str] = ()
    notes: Sequence[str] = ()
    #: The columns to offer as groups.
    factors: Sequence[str] = ()

    def __init__(self, form: Form, grid: Grid | None, layout: Layout | None) -> None:
        self.form, self.layout, self.grid = form, layout, layout.grid if layout else grid
        #: By place, what the options call each column. By row, what they call each of the body.
        self.columns = {at: layout.names[at] for at in layout.columns} if layout else {}
        self.rows: dict[int, str] = {}
        self._label: int | None = None

    def _column(self, at: int) -> Standing:
        raise NotImplementedError

    def _row(self, row: int) -> Standing:
        raise NotImplementedError

    def _name_rows(self, layout: Layout) -> None:
        """Name the rows by the labels, and find which names each option has."""
        numbers = map(str, range(1, len(layout.body) + 1))
        names = numbers if self._label is None else layout.cells(self._label, layout.body)
        self.rows = dict(zip(layout.body.tolist(), names, strict=True))
        known = list(dict.fromkeys([*self.columns.values(), *self.rows.values()]))
        headings = Headings(self.columns.values())
        self._named: dict[str, dict[str, list[str]]] = {option: {} for option in NAMING}
        for option, parts in self._named.items():
            for text in self.form[option]:
                with suppress(InputError):
                    is_model = option == "by"
                    parts[text] = columns_in(text, headings) if is_model else name_list(text, known)

    def _named_columns(self, places: Iterable[int]) -> list[str]:
        return [self.columns[at] for at in places if at != self._label and self.columns[at]]

    def _names_it(self, option: str, name: str) -> bool:
        return any(loosely(name) in map(loosely, x) for x in self._named[option].values())

    def _tested_as(self, name: str) -> str:
        is_number = any(as_term(name, "numeric") in text for text in self.form["by"])
        return "covariate" if is_number else "group"

    def has_numbers(self, name: str) -> bool:
        """Whether there is such a column, and it holds numbers."""
        places = [at for at, each in self.columns.items() if each == name]
        found = describe_columns(x, x.body, places, False) if (x := self.layout) else []
        return any(each.holds == "numbers" for each in found)

    def _change(self, name: str, *, off: Iterable[str] = NAMING, **add: list[str]) -> Change:
        """Take a name out of some options, and add texts to others."""
        remove: Typed = {}
        for option in off:
            for text, names in self._named[option].items():
                if len(others := [x for x in names if loosely(x) != loosely(name)]) < len(names):
                    remove.setdefault(option, []).append(text)
                    add[option] = [*add.get(option, ()), *others]
        return {"remove": remove, "add": add}

    def page_of(self, line: int | None, row: str | None, column: str | None) -> dict[str, Any]:
        """Return the page with a cell, as far as its line or row and its column are known."""
        down = next((at for at, name in self.rows.items() if name == row), 0)
        down = int(np.searchsorted(self.grid.lines, line)) if line and self.grid else down
        across = next((at for at, name in self.columns.items() if name == column), 0)
        return {"of": self.of, "rows": down // _ROWS, "columns": across // _COLUMNS}

    def record(self, down: int, across: int) -> dict[str, Any]:
        """Describe one page, and name all. The labels are on each."""
        height, width = self.grid.kinds.shape if self.grid else (0, 0)
        bands = _split(height, _ROWS), _split(width, _COLUMNS)
        down, across = min(down, len(bands[0]) - 1), min(across, len(bands[1]) - 1)
        rows = sorted({*bands[0][down], *range(height)[-_LAST_ROWS:]})
        columns = sorted({*bands[1][across], *([] if self._label is None else [self._label])})
        lines = self.grid.lines if self.grid else ()
        return {
            "sheets": self.sheets,
            "sheet": self.name,
            "summary": self.summary,
            "notes": [as_titles(note) for note in self.notes],
            "page": {"of": self.of, "rows": down, "columns": across},
            "pages": {
                "rows": [f"{lines[x[0]]:,} to {lines[x[-1]]:,}" for x in bands[0] if x],
                "columns": [f"{self._title(x[0])} to {self._title(x[-1])}" for x in bands[1] if x],
            },
            "columns": [self._column_record(at) for at in columns],
            "rows": [self._row_record(row, columns) for row in rows],
        }

    def _title(self, at: int) -> str:
        return self.columns.get(at, "")[:QUOTED_CELL] or xl_col_to_name(at)

    def _column_record(self, at: int) -> dict[str, Any]:
        standing = _standing(self._column(at)) if at in self.columns else {}
        standing = {} if standing.get("role") == DATA else standing
        return {"place": xl_col_to_name(at), "name": self.columns.get(at, "")} | standing

    def _row_record(self, row: int, columns: list[int]) -> dict[str, Any]:
        assert self.grid is not None
        cells = self.grid.row(row)
        record = {
            "place": int(self.grid.lines[row]),
            "name": self.rows.get(row, ""),
            "cells": [cells[at][:QUOTED_CELL] for at in columns],
        }
        return record | (_standing(self._row(row)) if self.grid.kinds[row].any() else {})


def _split(count: int, size: int) -> list[range]:
    return [range(count)[start : start + size] for start in range(0, count or 1, size)]


def _standing(standing: Standing) -> dict[str, Any]:
    role, reason, changes = standing
    return {"role": role, "reason": as_titles(reason), "changes": changes} if role else {}


class Metadata(View):
    """The sheet of the metadata, whose columns are groups, fitted variables, or left out."""

    of = "metadata"

    def __init__(self, form: Form, data: Data | None) -> None:
        panel = getattr(data, "panel", None)
        labels = panel.objects if panel else Labels([]) if data is None else data.labels
        layout, key = keyed_layout(form.values("metadata")["metadata"], labels)
        super().__init__(form, None, layout)
        self._label = key
        self._name_rows(layout)
        self.factors = self._named_columns(self.columns)
        #: The outside columns in use, and those that are text. An analysis has to say which.
        self._used: list[str] | None = None
        self._texts: Sequence[str] = ()

    def follow(self, analysis: Analysis) -> None:
        """Take the roles from an analysis."""
        known = analysis.metadata
        self._texts = list(known.metadata) if known else []
        self._used = [*known.columns, *self._texts] if known else []
        self.notes = [note for note in analysis.notes if note.startswith("Metadata: ")]
        self.summary = "Joined to the objects"

    def _column(self, at: int) -> Standing:
        name, used = self.columns[at], self._used
        if at == self._label:
            return "label", "it has the names of the objects", {"label": {}}
        if not name:
            return "", "", {}
        term = name if name in self._texts else as_term(name)
        released = self._change(name, off=["by"])
        changes = {"group": self._change(name, off=["by"], by=[term]), "variable": released}
        if used is not None:
            others = [each for each in used if each != name]
            if self.form["variables"] or name not in used:
                changes["variable"] = released | {"set": {"variables": [*others, name]}}
            changes[LEFT_OUT] = released | {"set": {"variables": others or ["none"]}}
        if self._names_it("by", name):
            return self._tested_as(name), CHOSEN, changes
        if used is None or name in used:
            return "variable", CHOSEN if self.form["variables"] else _FITTED, changes
        guessed = "it looks like an identifier or free text, does not vary, or has a bad cell"
        return LEFT_OUT, CHOSEN if self.form["variables"] else guessed, changes

    def _row(self, row: int) -> Standing:
        is_header = self.layout and row in self.layout.header
        return ("headings", ABOVE, {"headings": {}}) if is_header else ("", "", {})
