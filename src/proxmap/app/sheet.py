"""The sheet of the data: each row's and column's role, and the other roles that it could have.

A role is no state of its own. It is read off the options, and a click changes those.
"""

from contextlib import suppress

import numpy as np

from proxmap.app.form import ON, Change, Form
from proxmap.app.view import ABOVE, CHOSEN, DATA, LEFT_OUT, NAMING, Standing, View, as_term
from proxmap.core.questionnaires import ItemDissimilarities
from proxmap.core.roles import TURNED, Roles
from proxmap.core.rules import Decision, Evidence, Role
from proxmap.core.table import Table
from proxmap.distances.measures import MEASURES
from proxmap.errors import InputError
from proxmap.inputs import Data
from proxmap.io.cells import Grid
from proxmap.io.formats import Contents, open_file
from proxmap.io.layout import Layout
from proxmap.io.options import Options
from proxmap.io.read import layout_of, main_sheet
from proxmap.io.table import describe_columns, find_roles

_OPENING = "kind", "sheet", "encoding", "separator", "decimal", "header", "label_column"
_AN_ITEM = "in a questionnaire, a column of answers is an item"
_SHOWN_AS = {Role.IDENTIFIER: "text", Role.EMPTY: LEFT_OUT, Role.STRAY: LEFT_OUT}
_SHOWN_AS |= {Role.DROPPED: LEFT_OUT, Role.POSSIBLE_TOTAL: "object"}


class Sheet(View):
    """The first file of a form, as far as it can be read.

    Parameters
    ----------
    form : Form
    data : Table, Dissimilarities, Sources or None
        What the file gave. Where it was refused, the roles are those that the rules would give.
    """

    of = "data"

    def __init__(self, form: Form, data: Data | None) -> None:
        contents, options = _opened(form)
        name = _main_sheet(contents)
        grid = contents.grids.get(name)
        super().__init__(form, grid, _layout(grid, options) if grid else None)
        self.sheets, self.name, self.data = contents.sheets, name, data
        self.table = data if isinstance(data, Table) else None
        self._answers = data.answers if isinstance(data, ItemDissimilarities) else None
        if data is not None:
            self.summary, self.notes = data.summary(), data.notes
        if self.layout:
            self._judge(self.layout, options)

    @property
    def headings(self) -> dict[int, str]:
        """By place, each column's heading, which may be empty."""
        return {at: self.layout.names[at] for at in self.columns} if self.layout else {}

    @property
    def has_labels(self) -> bool:
        """Whether a column names the rows, as in a table or a matrix and not in a list of pairs."""
        return self._label is not None

    def _judge(self, layout: Layout, options: Options) -> None:
        described = describe_columns(layout, layout.body, layout.columns, False)
        try:
            guess = find_roles(layout, described, options, None)
        except InputError:
            guess = Roles(described, Evidence.WEAK)
        self._texts = guess.texts
        if not layout.header:
            self.columns |= {
                at: f"X{number}" for number, at in enumerate(guess.of(Role.FEATURE), 1)
            }
        decisions = read.roles if (read := self.table or self._answers) else guess.decisions()
        by_name = {each.name: each for each in decisions if each.axis == "column"}
        self._of_column = {at: by_name.get(layout.heading(at)) for at in layout.columns}
        self._of_row = {each.name: each for each in decisions if each.axis == "row"}
        self._label = next(iter(self._places(Role.LABEL)), None)
        self._name_rows(layout)
        self.factors = self._named_columns(at for at in self.columns if at in self._texts)
        shared = set(self.columns.values()) & set(self.rows.values())
        self._is_matrix = not self.table and 2 * len(shared) > len(self.rows)
        is_turned = self.form["transpose"] or (self.table and TURNED in self.table.notes)
        self._is_turned = bool(is_turned) and not self._is_matrix
        # In lists of pairs or of values, no row is an object and no column a feature.
        is_other = self.data is not None and not (self.table or self._is_matrix)
        self._is_list = is_other or bool(self._places(Role.VALUES))

    def _places(self, role: Role) -> list[int]:
        return [at for at, each in self._of_column.items() if each and each.role == role]

    def _as_feature(self, name: str, is_one: bool, features: list[str]) -> dict[str, Change]:
        """Return the changes that make a feature and a cost. Only `features` overrules a rule."""
        chosen = [name] if self.form["features"] else [] if is_one else [*features, name]
        return {
            "feature": self._change(name, features=chosen),
            "cost": self._change(name, features=chosen, costs=[name]),
        }

    def _column(self, at: int) -> Standing:
        name = self.columns[at]
        role, reason = self._column_role(at, name)
        label = self._change(name) | {"set": {"label_column": [self.headings[at] or str(at + 1)]}}
        changes = {"label": label}
        if name and self._answers and not self._is_turned:
            usual = self._roles_in_table(at, name)
            as_item = (
                {"object": usual["feature"]} if "feature" in usual else {"text": usual["text"]}
            )
            changes |= as_item | {LEFT_OUT: usual[LEFT_OUT]}
        elif self._is_matrix or self._is_turned or self._is_item(name):
            if name and role not in ("label", "text"):
                changes["object"] = self._change(name)
                changes[LEFT_OUT] = self._change(name, exclude=[name])
        elif name and self._is_list:
            changes["period"] = self._change(name) | {"set": {"period": [name]}}
        elif name:
            changes |= self._roles_in_table(at, name)
        if at == self._label:
            # The labels would be guessed again, and be this very column.
            for change in (each for key, each in changes.items() if key != "label"):
                change["set"] = change.get("set", {}) | {"label_column": ["0"]}
        return role, reason, changes

    def _is_item(self, name: str) -> bool:
        """Whether a column is an object although the data are no table, as in a card sort."""
        if self.data is None or self.table:
            return False
        return name in self.data.labels.positions or self._names_it("exclude", name)

    def _roles_in_table(self, at: int, name: str) -> dict[str, Change]:
        features = self._places(Role.FEATURE)
        if at in self._texts:
            changes = {"text": self._change(name)}
        else:
            is_one = at in features or (not self._of_column[at] and self._names_it("exclude", name))
            changes = self._as_feature(name, is_one, [self.columns[each] for each in features])
        # Numbers stand for groups too, if the user says that they do.
        term = name if at in self._texts else as_term(name)
        chosen = [name] if self.form["features"] and at not in self._texts else []
        changes["group"] = self._change(name, by=[term], features=chosen)
        changes["period"] = self._change(name, features=chosen) | {"set": {"period": [name]}}
        return changes | {LEFT_OUT: self._change(name, exclude=[name])}

    def _column_role(self, at: int, name: str) -> tuple[str, str]:
        decision, panel = self._of_column[at], self.table.panel if self.table else None
        named = {"exclude": LEFT_OUT, "by": self._tested_as(name), "period": "period"}
        for option, role in named.items():
            if self._names_it(option, name):
                return role, CHOSEN
        if panel and name == panel.headings[1]:
            return "period", "each object has a row for each of its values"
        if at != self._label and (self._is_matrix or self._is_item(name)):
            return "object", _AN_ITEM if self._answers else "the file compares it with the others"
        if self.data is not None and not (self.table or self._is_matrix or self._answers):
            return DATA, ""
        if decision is None:
            return LEFT_OUT, "it is not among the chosen features"
        if decision.role == Role.FEATURE and self._is_turned:
            return "object", "the objects are in the columns"
        if decision.role == Role.FEATURE and self._names_it("costs", name):
            return "cost", CHOSEN
        if decision.role == Role.TEXT and self._reads_text():
            return "feature", "the measure compares categories too"
        return _shown(decision)

    def _reads_text(self) -> bool:
        return any(MEASURES[name].mixed for name in self.form["measure"] if name in MEASURES)

    def _row(self, row: int) -> Standing:
        assert self.grid is not None
        line, layout = str(self.grid.lines[row]), self.layout
        changes: dict[str, Change] = {"headings": {"set": {"header": [line]}}}
        if layout and row in layout.header:
            return "headings", ABOVE, changes | {"object": {"set": {"header": ["0"]}}}
        if not layout:
            return "unread", "no table was found in the sheet", changes
        if row not in self.rows:
            return LEFT_OUT, _why_unread(row, layout), changes
        if self._is_list:
            return DATA, "the dissimilarities are made from such rows", changes
        role, reason = "object", "it is a row of the table"
        if not (name := self.rows[row]):
            return role, reason, changes
        if self._is_turned:
            role, reason = "feature", "the objects are in the columns"
            changes = self._as_feature(name, True, []) | changes
        else:
            changes = {"object": self._change(name, off=["exclude"])} | changes
        changes[LEFT_OUT] = self._change(name, exclude=[name], off=NAMING[: 3 * self._is_turned])
        is_passed = (
            self._is_turned and self.form["features"] and not self._names_it("features", name)
        )
        if self._names_it("exclude", name) or is_passed:
            return LEFT_OUT, CHOSEN, changes
        if decision := self._of_row.get(name):
            # A ranking leaves out what is only likely to be a total.
            if decision.role == Role.POSSIBLE_TOTAL and not self._is_object(name):
                decision = decision._replace(role=Role.TOTAL)
            if decision.role == Role.TOTAL:
                for kept in changes.keys() - {"headings", LEFT_OUT}:
                    changes[kept]["set"] = {"keep_totals": [ON]}
            role, reason = _shown(decision)
        elif self._is_turned and self._names_it("costs", name):
            role, reason = "cost", CHOSEN
        return role, reason, changes

    def _is_object(self, name: str) -> bool:
        if (table := self.table) is None:
            return True
        return name in (table.panel.to_dict()["object"] if table.panel else table.labels)

    def levels(self, heading: str) -> list[str]:
        """Return the different cells of a column."""
        at = next((at for at, name in self.columns.items() if name == heading), None)
        if at is None or self.layout is None:
            return []
        return list(filter(None, dict.fromkeys(self.layout.cells(at, self.layout.body))))

    def row_at(self, line: int) -> str | None:
        """Return the name of the row at a line of the file."""
        return self.rows.get(int(np.searchsorted(self.grid.lines, line))) if self.grid else None


def _shown(decision: Decision) -> tuple[str, str]:
    return _SHOWN_AS.get(Role(decision.role), decision.role), decision.reason


def _why_unread(row: int, layout: Layout) -> str:
    places = {
        "it stands above the headings": layout.above,
        "it stands below the table": layout.below,
        "it is a comment, or repeats the headings": layout.skipped,
    }
    return next((why for why, rows in places.items() if row in rows), "`where` passes it over")


def _opened(form: Form) -> tuple[Contents, Options]:
    """Open the file by the form's options or, if those are at fault, without them."""
    with suppress(InputError):
        options = Options(**form.values(*_OPENING, "where", "na_values", "transpose"))
        return open_file(form.files[0], options), options
    return open_file(form.files[0], Options()), Options()


def _main_sheet(contents: Contents) -> str:
    with suppress(InputError):
        return main_sheet(contents)
    return next(iter(contents.grids), "")


def _layout(grid: Grid, options: Options) -> Layout | None:
    for attempt in options, Options(kind="table", header=options.header):
        with suppress(InputError):
            return layout_of(grid, attempt)
    return None
