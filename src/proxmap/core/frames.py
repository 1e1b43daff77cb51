"""Taking a pandas, polars or Arrow data frame apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.columns import Column, Keys
from proxmap.core.labels import choose_many, choose_one, chosen_index, index_of, matches, row_labels
from proxmap.core.long import chosen_rows, find_pivot
from proxmap.core.missing_codes import MissingCodes
from proxmap.core.result import Note
from proxmap.core.roles import CHOSEN_LABEL, INDEX, SHARED_KEY, TURNED, Roles
from proxmap.core.rules import Decision, Evidence, Role
from proxmap.core.taxa import name_taxa
from proxmap.errors import InputError, listed

#: A column of numbers may have this share of slips, and be refused rather than taken for text.
SLIPS = 0.2
#: What pandas and polars call the first column of an array, which holds nothing but features.
ARRAY_HEADINGS = ("0", "column_0")


@dataclass(frozen=True)
class FrameParts:
    """A frame's numeric columns, its text columns, and the names of its rows if it has any."""

    values: Floats
    columns: list[str]
    text: dict[str, list[str]]
    labels: Sequence[object] | None
    notes: list[Note]
    roles: list[Decision]
    #: The frame's pandas index, if it has one.
    index: Any
    #: The levels of its ordered categories.
    orders: dict[str, list[str]] = field(default_factory=dict)

    def has_matrix_labels(self) -> bool:
        """Whether the rows and the numeric columns have the same names."""
        return self.labels is not None and set(map(str, self.labels)) == set(self.columns)


def is_frame(data: object) -> bool:
    """Tell a data frame from an array, without importing any library of frames."""
    return hasattr(data, "shape") and hasattr(data, "columns")


def is_series(data: object) -> bool:
    """Tell a frame's single column from a flat array."""
    return hasattr(data, "to_frame") and hasattr(data, "dtype")


def cell_text(cell: Any) -> str:
    """Write a cell as the name of a category; a missing one is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else f"{float(cell):.12g}"
    # pandas' missing values are known by their spelling, to spare importing it.
    return "" if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


class Frame:
    """A data frame's columns, read once. Its index, or else its first column, may name the rows.

    `named` are the values of options that name features, such as `costs` and `weights`.
    """

    def __init__(self, data: Any, na_values: Any = None, named: Iterable[Any] = ()) -> None:
        import narwhals as nw

        self._codes = MissingCodes(na_values)
        self._index, self._names = index_of(data), chosen_index(data)
        if hasattr(data, "set_axis"):
            data = data.set_axis([str(name) for name in data.columns], axis="columns")
        try:
            frame = nw.from_native(data, eager_only=True)
        except (TypeError, nw.exceptions.DuplicateError) as error:
            raise InputError(f"The data frame cannot be used: {error}") from None
        self.shape = frame.shape
        self._orders = ordered_levels(frame)
        may_label = self._names is None and frame.shape[1] > 1
        self._columns = [
            _described(
                frame.get_column(name), name, kind, place, may_label and not place, self._codes
            )
            for place, (name, kind) in enumerate(frame.schema.items())
        ]
        wanted = [name for option in named for name in names_given(option)]
        self._features = [at for found in matches(wanted, frame.columns).values() for at in found]

    def table(
        self,
        kind: str | None = None,
        label_column: Any = None,
        features: Any = None,
        keys: Keys | None = None,
    ) -> FrameParts:
        """Return the objects by features: pivoted if the frame is long, turned if `keys` say so."""
        roles = self._roles(Evidence.STRONG)
        names = [column.name for column in self._columns]
        label = value = None
        if label_column is not None:
            label = choose_one("label_column", label_column, names, "column")
        if features is not None:
            chosen = choose_many("features", features, names, "column")
            if len(chosen) != 1 or kind != "long":
                raise InputError(
                    "`features` is for files, or with `kind` long for one column of values. "
                    "Select a data frame's columns before you pass it."
                )
            value = chosen[0]
        try:
            is_wide = kind is None and len(set(self._features)) == len(names)
            pivot = None if is_wide else find_pivot(roles, kind, label, value)
        except InputError as error:
            advice = "`analyze` takes these options, and a `Table` keeps the rows as they are."
            raise InputError(f"{error} For a data frame, {advice}") from None
        if pivot:
            cells = np.array(pivot.value.numbers())[:, None]
            notes = self._codes.blank(cells, [pivot.value.name])
            values, said = pivot.spread(cells[:, 0])
            named = pivot.names, pivot.metadata, pivot.labels
            return FrameParts(values, *named, notes + said, roles.decisions(), None, self._orders)
        if label is not None:
            roles.set_label(label, CHOSEN_LABEL)
        is_turned = label is None and keys is not None and roles.meet(keys)
        parts = self.without_codes(self._parts(roles))
        if not is_turned:
            return parts
        names = list(row_labels(self._index, parts.labels, self.shape[0])[0])
        names, said = name_taxa(names, parts.text)
        notes = [*parts.notes, TURNED, *said]
        return FrameParts(parts.values.T, names, {}, parts.columns, notes, parts.roles, None)

    def split(self, least: Evidence = Evidence.STRONG) -> FrameParts:
        """Sort the columns by the rules that go on at least so much evidence."""
        return self._parts(self._roles(least))

    def without_codes(self, parts: FrameParts) -> FrameParts:
        """Make gaps of the codes for missing among this frame's features."""
        notes = self._codes.blank(parts.values, parts.columns)
        return replace(parts, notes=[*parts.notes, *notes])

    def described(self) -> list[Column]:
        """Return the columns, after the index if that was chosen."""
        if self._names is None:
            return self._columns
        name = getattr(self._names, "name", None) or ""
        return [held_column(str(name), -1, self._names), *self._columns]

    def _roles(self, least: Evidence) -> Roles:
        if self._names is None:
            roles = Roles(self._columns, least, self._features)
            roles.find_label()
        else:
            roles = Roles([held_column("", -1, self._names), *self._columns], least, self._features)
            roles.set_label(-1, INDEX)
        return roles

    def _parts(self, roles: Roles) -> FrameParts:
        columns, labels, notes = self._columns, self._names, []
        if roles.label is not None and roles.label >= 0:
            labels = (first := columns[roles.label]).sample
            if roles.rules[roles.label] is SHARED_KEY:
                text = f"Column {first.name!r} gives the labels, as the metadata has it too."
                notes.append(Note("label-column", text))
            elif first.holds == "numbers" and roles.rules[roles.label] is not CHOSEN_LABEL:
                text = (
                    f"The first column, {first.name!r}, numbers the rows, so it gives the labels. "
                    "If it is a feature, make it a column of floats."
                )
                notes.append(Note("label-column", text))
        if codes := roles.of(Role.IDENTIFIER):
            text = (
                f"Taken as codes and kept as text: {listed([columns[at].name for at in codes])}. "
                "If one is a feature, make it a column of floats."
            )
            notes.append(Note("code-columns", text))
        features = [columns[at] for at in roles.of(Role.FEATURE)]
        values = np.empty((self.shape[0], len(features)))
        for position, feature in enumerate(features):
            values[:, position] = feature.numbers()
        others = sorted(at for at in codes + roles.of(Role.TEXT) if at >= 0)
        texts = {columns[at].name: columns[at].sample for at in others}
        names = [feature.name for feature in features]
        return FrameParts(
            values, names, texts, labels, notes, roles.decisions(), self._index, self._orders
        )


def ordered_levels(data: Any) -> dict[str, list[str]]:
    """Return the levels, lowest first, of a frame's ordered categories and enumerations."""
    import narwhals as nw

    kinds = nw.from_native(data, eager_only=True).schema.items()
    return {
        name: [str(level).strip() for level in kind.categories]
        for name, kind in kinds
        if isinstance(kind, nw.Enum)
    }


def rows_where(data: Any, where: Any) -> Any:
    """Return the rows of a frame that `where` chooses."""
    import narwhals as nw

    whole = nw.from_native(data, eager_only=True)
    columns = [
        Column(name=str(x.name), place=at, holds="text", length=len(x), cells=partial(_cells, x))
        for at, x in enumerate(whole.iter_columns())
    ]
    frame = whole[np.flatnonzero(chosen_rows(columns, where))]
    return (nw.maybe_reset_index(frame) if chosen_index(data) is None else frame).to_native()


def held_column(name: str, place: int, cells: Any, numeric: bool = False) -> Column:
    """Describe a sequence of cells."""
    return Column(
        name=name,
        place=place,
        holds="numbers" if numeric else "text",
        length=len(cells),
        cells=lambda rows: list(map(cell_text, cells[rows])),
        numbers=lambda: cells if numeric else np.empty(0),
    )


def names_given(option: Any) -> list[str]:
    """Return what could be names of columns in a text, a list, a mapping or a series."""
    given = option if (index := chosen_index(option)) is None else index
    given = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    return [part for x in given if isinstance(x, str) for part in (x, *x.split(","))]


def _described(
    series: Any, name: str, kind: Any, place: int, may_label: bool, codes: MissingCodes
) -> Column:
    import narwhals as nw

    if kind == nw.Unknown and hasattr(series.to_native(), "sparse"):
        series = nw.from_native(series.to_native().sparse.to_dense(), series_only=True)
        kind = series.dtype
    described = partial(
        Column,
        name=name,
        place=place,
        length=len(series),
        cells=partial(_cells, series),
        may_label=may_label,
    )
    if kind.is_numeric() or kind == nw.Boolean:
        return described(
            holds="numbers",
            numbers=lambda: series.cast(nw.Float64).to_numpy(),
            is_measured=not kind.is_integer() or name in ARRAY_HEADINGS,
        )
    column = described(holds="text")
    if kind in (nw.Categorical, nw.Enum):
        column.may_label = may_label and column.distinct == 1
    if kind not in (nw.String, nw.Object) or (may_label and column.is_mostly_distinct):
        return column
    cells = ["" if cell in codes.words else cell for cell in column.sample]
    numbers = _numbers(name, cells, index_of(series.to_native()))
    return column if numbers is None else described(holds="numbers", numbers=lambda: numbers)


def _cells(series: Any, rows: slice) -> list[str]:
    part = series[rows]
    cells, gaps = part.to_list(), part.is_null().to_list()
    return ["" if gap else str(cell) for cell, gap in zip(cells, gaps, strict=True)]


def _numbers(name: str, cells: list[str], index: Any) -> Floats | None:
    """Recover a column of numbers held as text, so that one slip does not drop a feature."""
    numbers = np.full(len(cells), np.nan)
    filled = sum(map(bool, cells))
    slips = []
    for row, cell in enumerate(cells):
        try:
            numbers[row] = float(cell or "nan")
        except ValueError:
            slips.append(row)
            if len(slips) > max(1, SLIPS * filled):
                return None
    if 2 * len(slips) >= filled:
        return None
    if slips:
        row = slips[0] + 1 if index is None else index[slips[0]]
        raise InputError(
            f"Column {name!r} holds numbers, but row {row} is {cells[slips[0]]!r}. "
            "Correct the cell, or make the column categorical."
        )
    return numbers
