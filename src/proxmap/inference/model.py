"""A linear model of the objects: its variables, its terms, and the spaces that they span."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers, Mask
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.factors import (
    Categories,
    categories,
    factor,
    group_means,
    is_continuous,
    spelled_numbers,
)
from proxmap.core.labels import Labels
from proxmap.core.memory import require_memory
from proxmap.core.phrases import joined
from proxmap.core.result import Note
from proxmap.core.table import Table, column_cells
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError, counted
from proxmap.inference.formula import Headings, Name, parse

# A column with less of its length outside a space lies in it, but for rounding.
_ALIASED = 1e-7
# Two variables that share this much of their variance are named as confounded.
_CONFOUNDED = 0.1
_NAMED_CELLS = 3


class Variable(NamedTuple):
    """A factor, which has `levels`, or a covariate, which has `values`."""

    name: str
    #: Numbers each object's level, or its distinct value; −1 where it has none.
    codes: Integers
    levels: tuple[str, ...] = ()
    values: Floats | None = None
    #: Whether its kind comes from the rule for numbers, since nobody said so.
    is_guessed: bool = False

    @classmethod
    def of_groups(cls, name: str, found: Categories, is_guessed: bool = False) -> "Variable":
        """Make a factor."""
        return cls(name, found.codes, found.names, is_guessed=is_guessed)

    @classmethod
    def of_numbers(cls, name: str, values: Floats) -> "Variable":
        """Make a covariate."""
        codes = np.unique(values, return_inverse=True)[1]
        return cls(name, np.where(np.isnan(values), -1, codes), values=values)

    @property
    def is_factor(self) -> bool:
        """Whether its values are mere names."""
        return self.values is None

    @property
    def numbers(self) -> Floats:
        """Each object's number; NaN where it has none, and for a factor that is known to be one."""
        if self.values is not None:
            return self.values
        numbers = np.r_[spelled_numbers(self.levels), np.nan][self.codes]
        return numbers if self.is_guessed else numbers * np.nan

    def take(self, rows: Integers) -> "Variable":
        """Return the variable of some objects that have a value, with only their levels."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        if self.values is not None:
            return Variable(self.name, codes, values=self.values[rows])
        return Variable(self.name, codes, tuple(self.levels[code] for code in used))


#: The interaction of some variables; a main effect has one.
Effect = tuple[Variable, ...]


def effect_name(effect: Effect) -> str:
    """Write a term as a formula does."""
    return ":".join(variable.name for variable in effect)


def crossed(*codes: Integers) -> Integers:
    """Number the combinations of some codes that occur."""
    cells = np.zeros(len(codes[0]), dtype=np.int64)
    for each in codes:
        cells = np.unique(cells * (each.max() + 2) + each, return_inverse=True)[1]
    return cells


def cells_of(effect: Effect) -> Integers:
    """Number the objects alike that a term does not tell apart."""
    return crossed(*(variable.codes for variable in effect))


def is_constant_within(values: np.ndarray, groups: Integers) -> bool:
    """Whether all objects of each group have one value."""
    one = np.empty(groups.max() + 1, dtype=values.dtype)
    one[groups] = values
    return bool((one[groups] == values).all())


@dataclass(frozen=True)
class Model:
    """Terms, of which the first `conditions` are only allowed for, and not tested."""

    terms: tuple[Effect, ...]
    conditions: int = 0

    @property
    def names(self) -> list[str]:
        """The name of each term."""
        return [effect_name(term) for term in self.terms]

    @property
    def tested(self) -> range:
        """The positions of the terms that are tested."""
        return range(self.conditions, len(self.terms))

    @property
    def variables(self) -> list[Variable]:
        """Each variable once, those that are tested first."""
        terms = self.terms[self.conditions :] + self.terms[: self.conditions]
        return list({each.name: each for term in terms for each in term}.values())

    @property
    def tested_variables(self) -> list[Variable]:
        """Each variable of the tested terms once."""
        return list({x.name: x for at in self.tested for x in self.terms[at]}.values())

    @property
    def first_factor(self) -> Variable | None:
        """The factor whose groups a figure shows."""
        return next((x for x in self.tested_variables if x.is_factor), None)

    @property
    def known(self) -> Mask:
        """Marks the objects that have a value of every variable."""
        return np.all([variable.codes >= 0 for variable in self.variables], axis=0)

    @property
    def is_one_way(self) -> bool:
        """Whether it only compares groups."""
        return len(self.terms) == 1 and all(variable.is_factor for variable in self.terms[0])

    def take(self, rows: Integers) -> "Model":
        """Return the model of some objects that are `known`."""
        return self.with_variables(*(variable.take(rows) for variable in self.variables))

    def with_variables(self, *variables: Variable) -> "Model":
        """Put some variables in the place of those with their names."""
        new = {variable.name: variable for variable in variables}
        return replace(self, terms=tuple(tuple(new.get(x.name, x) for x in t) for t in self.terms))

    def contains(self, outer: int, inner: int) -> bool:
        """Whether one term has all variables of another."""
        return {x.name for x in self.terms[outer]} >= {x.name for x in self.terms[inner]}

    def basis(
        self, terms: Sequence[int], after: Sequence[int] = (), blocks: Integers | None = None
    ) -> Floats:
        """Return orthonormal columns for what some terms add to others, and to the blocks' means.

        Without blocks, that is to the mean of all objects.
        """
        n = len(self.terms[0][0].codes)
        blocks = np.zeros(n, dtype=np.int64) if blocks is None else blocks
        basis, skipped = np.empty((n, 0)), 0
        for position, at in enumerate([*after, *terms]):
            new = self._columns(self.terms[at])
            # The second pass removes the rounding errors of the first.
            for _ in range(2):
                new = new - group_means(new, blocks)[blocks]
                new -= basis @ (basis.T @ new)
            directions, lengths, _ = np.linalg.svd(new, full_matrices=False)
            basis = np.hstack([basis, directions[:, lengths > _ALIASED]])
            skipped = basis.shape[1] if position < len(after) else skipped
        return basis[:, skipped:]

    def confounded(self) -> list[tuple[str, str]]:
        """Name the pairs of main effects that largely vary together."""
        mains = [at for at, term in enumerate(self.terms) if len(term) == 1]
        bases = {self.names[at]: self.basis([at]) for at in mains} if len(mains) > 1 else {}
        return [
            (a, b)
            for (a, first), (b, second) in combinations(bases.items(), 2)
            if ((first.T @ second) ** 2).sum() > _CONFOUNDED * min(first.shape[1], second.shape[1])
        ]

    def empty_cells(self) -> Iterator[Note]:
        """Name the combinations of crossed factors that no object has."""
        for term in self.terms:
            if len(term) < 2 or not all(x.is_factor and x.name in self.names for x in term):
                continue
            filled = set(zip(*(x.codes.tolist() for x in term), strict=True))
            cells = product(*(range(len(x.levels)) for x in term))
            names = [
                " with ".join(x.levels[code] for x, code in zip(term, cell, strict=True))
                for cell in islice((c for c in cells if c not in filled), _NAMED_CELLS)
            ]
            if count := prod(len(x.levels) for x in term) - len(filled):
                names += [f"{count - len(names):,} more"] * (count > len(names))
                yield Note(
                    "empty-cells",
                    f"{effect_name(term)} has {counted(count, 'empty cell')} ({joined(names)}), "
                    "so it has fewer degrees of freedom and speaks only of the others.",
                )

    def _columns(self, term: Effect) -> Floats:
        """Return a column of unit length for each cell of the factors, times the covariates."""
        n = len(term[0].codes)
        cells = crossed(np.zeros(n, dtype=np.int64), *(x.codes for x in term if x.is_factor))
        require_memory(
            40 * n * (cells.max() + 1), f"The term {effect_name(term)}", "Test a sample."
        )
        weights = np.ones(n)
        present = [set(), *({x.name for x in each} for each in self.terms)]
        for variable in term:
            if (values := variable.values) is not None:
                # Centring keeps digits, and changes nothing where the rest of the term is present.
                if {x.name for x in term} - {variable.name} in present:
                    values = values - np.median(values)
                weights *= values / (np.abs(values).max() or 1)
        lengths = np.sqrt(np.bincount(cells, weights**2))
        columns = np.zeros((n, len(lengths)))
        columns[np.arange(n), cells] = weights / np.where(lengths > 0, lengths, 1)[cells]
        return columns


def outside_columns(
    metadata: Any, labels: Labels, texts: Mapping[str, Sequence[str]], *options: Any
) -> Table | None:
    """Return the columns that some options may name: the metadata, or else a table's own texts."""
    if metadata is None:
        return Table(np.empty((len(labels), 0)), labels, metadata=texts) if texts else None
    from proxmap.io.metadata import read_metadata

    return read_metadata(metadata, labels, [each for each in options if isinstance(each, str)])


def unused_texts(d: Dissimilarities) -> dict[str, tuple[str, ...]]:
    """Return the text columns of a measured table that the measure did not read."""
    if not isinstance(d, ComputedDissimilarities):
        return {}
    return {name: x for name, x in d.table.metadata.items() if name not in d.recipe.text_columns}


def headings_of(table: Table | None) -> Headings:
    """Return the names of a table's text and numeric columns."""
    return Headings([*table.metadata, *table.columns] if table else [])


def read_model(
    model: Any, table: Table | None, labels: Labels, option: str, condition: str | None = None
) -> Model:
    """Make the model of a formula over a table's columns, or of each object's group."""
    first = [] if condition is None else read_terms(condition, table, "condition")
    if isinstance(model, str):
        terms = read_terms(model, table, option)
    else:
        terms = [(Variable.of_groups("groups", factor(model, labels, f"`{option}`"), True),)]
    kinds: dict[str, bool] = {}
    for variable in (variable for term in (*first, *terms) for variable in term):
        if kinds.setdefault(variable.name, variable.is_factor) != variable.is_factor:
            raise InputError(
                f"The formula has {variable.name!r} both as a factor and as a number. Write it "
                "the same way throughout."
            )
    return Model((*first, *terms), len(first))


def read_terms(formula: str, table: Table | None, option: str, kind: str = "") -> list[Effect]:
    """Look up a formula's variables, which are of some `kind` unless it says otherwise."""
    terms = parse(formula, headings_of(table), option)
    assert table is not None  # or no name would have been found
    names = dict.fromkeys(name for term in terms for name in term)
    found = {name: column_of(table, Name(name.column, name.kind or kind)) for name in names}
    return [tuple(found[name] for name in term) for term in terms]


def column_of(table: Table, name: Name) -> Variable:
    """Take a column as a factor or, if its numbers are a measurement, as a covariate."""
    column, kind = name
    if column in table.metadata:
        found = categories(table.metadata[column])
        if kind == "numeric" or (not kind and is_continuous(found, True)):
            numbers = spelled_numbers(found.names)
            if (wrong := np.isnan(numbers)).any():
                raise InputError(
                    f"Column {column!r} has {found.names[wrong.argmax()]!r}, which is no number. "
                    f"Correct the cell, or write factor({column})."
                )
            return Variable.of_numbers(column, np.r_[numbers, np.nan][found.codes])
        return Variable.of_groups(column, found)
    values = column_cells(table, column)
    if kind != "numeric":
        distinct, places = np.unique(values, return_inverse=True)
        levels, codes = categories(distinct.tolist())
        found = Categories(levels, codes[places])
        if kind or not is_continuous(found, False):
            return Variable.of_groups(column, found, is_guessed=not kind)
    return Variable.of_numbers(column, values)._replace(is_guessed=not kind)
