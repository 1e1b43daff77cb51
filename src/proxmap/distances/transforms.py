"""What is done to a table's cells before they are standardised: one small object for each way.

A transform is fitted to one table, and then treats every row on its own. It is given dense rows or,
if it keeps zeros, the stored cells of sparse ones, with the column that each cell stands in.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from proxmap.core.arrays import Floats, Integers, Mask, dense
from proxmap.core.labels import Labels
from proxmap.core.memory import require_memory
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import spans
from proxmap.distances.columns import PIECE_CELLS, moments, stored_cells
from proxmap.distances.measures import row_sums
from proxmap.errors import InputError, check_choice, counted, listed

#: NumPy draws without replacement from fewer items than this.
LARGEST_TOTAL = 10**9
# Ranks are exact up to so many rows, and beyond that right to this share of their range.
_RANK_STEPS = 2000


class Sampling(NamedTuple):
    """The total that rarefying draws from each row, and the seed of the draws."""

    depth: int = 0
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Transform:
    """A change of each row's cells. Its fields are what was fitted."""

    name: ClassVar[str]
    #: What it did to the features, in prose.
    phrase: ClassVar[str]
    keeps_zeros: ClassVar[bool] = True
    #: Whether it refuses negative cells, and rows of zeros.
    needs_amounts: ClassVar[bool] = True
    needs_total: ClassVar[bool] = False

    @classmethod
    def fit(cls, values: Any, columns: Labels, sampling: Sampling) -> Self:
        """Fit it to a dense or sparse matrix."""
        return cls()

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        """Return new rows."""
        raise NotImplementedError

    @property
    def closure(self) -> "Transform | None":
        """If it ties a row's cells together, what ties them again once they are shuffled."""
        return None

    def suits(self, width: int) -> bool:
        """Whether what was fitted could come from a table of so many columns."""
        return True


class Sqrt(Transform):
    """√x."""

    name, phrase = "sqrt", "square-root transformed"

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        return np.sqrt(rows)


class Log1p(Transform):
    """log(1 + x)."""

    name, phrase = "log1p", "transformed by log(1 + x)"

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        return np.log1p(rows)


class Presence(Transform):
    """1 where x is not 0."""

    name, phrase = "presence", "reduced to presence and absence"

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        return np.sign(rows)


class Shares(Transform):
    """x over its row's total."""

    name, phrase, needs_total = "shares", "divided by their rows' totals", True

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        totals = row_sums(rows)
        return rows / np.where(totals > 0, totals, 1)

    @property
    def closure(self) -> Transform:
        return Shares()


@dataclass(frozen=True, eq=False)
class Wisconsin(Shares):
    """x over its column's maximum, and that over its row's total."""

    name, phrase = "wisconsin", "Wisconsin double-standardised"
    #: Infinite for a feature that never occurs, which so counts for nothing in new rows either.
    maxima: Floats

    @classmethod
    def fit(cls, values: Any, columns: Labels, sampling: Sampling) -> Self:
        highest = moments(values).highest
        return cls(np.where(highest > 0, highest, np.inf))

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        return super().__call__(rows / self.maxima[columns], columns)

    def suits(self, width: int) -> bool:
        return self.maxima.shape == (width,) and bool((self.maxima > 0).all())


class _Centred(Transform):
    """x less its row's mean."""

    name, keeps_zeros, needs_amounts = "centred", False, False

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        return rows - row_sums(rows) / np.maximum(1, row_sums(~np.isnan(rows)))


class Clr(_Centred):
    """log(1 + x), less its row's mean of that."""

    name, phrase, needs_amounts = "clr", "turned into centred log-ratios (pseudocount 1)", True

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        return super().__call__(np.log1p(rows), columns)

    @property
    def closure(self) -> Transform:
        return _Centred()


@dataclass(frozen=True, eq=False)
class _Rescaled(Shares):
    """Each row multiplied so that it has one total."""

    depth: int

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        return super().__call__(rows, columns) * self.depth

    @property
    def closure(self) -> Transform:
        return _Rescaled(self.depth)


@dataclass(frozen=True, eq=False)
class Rarefy(_Rescaled):
    """One total drawn from each row without replacement. A row with less is scaled up to it.

    The draw depends on the seed and the row's own counts. So it is the same wherever the row
    stands, whatever it is called, and when it is placed on a map.
    """

    name = "rarefy"
    seed: int
    #: Each column's place among the sorted names, which is the order of the draws.
    places: Integers

    @property
    def phrase(self) -> str:  # type: ignore[override]
        """What it did, with the depth."""
        return f"rarefied to {self.depth:,} counts a row"

    @classmethod
    def fit(cls, values: Any, columns: Labels, sampling: Sampling) -> Self:
        return cls(sampling.depth, sampling.seed, columns.ranks)

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        out = super().__call__(rows, columns)
        places = np.broadcast_to(self.places[columns], rows.shape)
        for row in np.flatnonzero(rows.sum(axis=1) >= self.depth):
            held = np.flatnonzero(rows[row])
            held = held[np.argsort(places[row, held])]
            counts = rows[row, held].astype(np.int64)
            digest = blake2b(np.r_[counts, places[row, held]].astype("<i8"), digest_size=8).digest()
            random = generator(self.seed, Stream.RAREFYING, int.from_bytes(digest))
            out[row, held] = random.multivariate_hypergeometric(counts, self.depth)
        return out

    def suits(self, width: int) -> bool:
        are_whole = type(self.depth) is type(self.seed) is int and self.places.dtype.kind == "i"
        return are_whole and self.places.shape == (width,) and self.depth > 0 <= self.seed


@dataclass(frozen=True, eq=False)
class Ranks(Transform):
    """x's mean rank in its fitted column. A new value is interpolated, and held within the ends."""

    name, phrase, keeps_zeros, needs_amounts = "rank", "ranked", False, False
    #: For each column, some of its values in ascending order, and their ranks.
    knots: Floats
    ranks: Floats

    @classmethod
    def fit(cls, values: Any, columns: Labels, sampling: Sampling) -> Self:
        found = [cls._knots(column[~np.isnan(column)]) for column in values.T]
        most = max(pairs.shape[1] for pairs in found)
        padded = [np.pad(pairs, ((0, 0), (0, most - pairs.shape[1])), "edge") for pairs in found]
        return cls(*np.stack(padded, axis=1))

    @staticmethod
    def _knots(cells: Floats) -> Floats:
        distinct, copies = np.unique(cells, return_counts=True)
        ranks = np.cumsum(copies) - (copies - 1) / 2
        # Both sides of each step are kept, so that no value is interpolated across many ties.
        steps = np.diff(ranks * _RANK_STEPS // len(cells)) > 0
        return np.stack([distinct, ranks])[:, np.r_[True, steps] | np.r_[steps, True]]

    def __call__(self, rows: Floats, columns: Integers) -> Floats:
        ranked = np.column_stack(list(map(np.interp, rows.T, self.knots, self.ranks)))
        return np.where(np.isnan(rows), np.nan, ranked)

    def suits(self, width: int) -> bool:
        is_shaped = self.knots.shape == self.ranks.shape == (width, max(1, self.knots.shape[-1]))
        return is_shaped and bool(np.isfinite([self.knots, self.ranks]).all())


#: The choices of `transform`. Ranks are one of `standardize`.
TRANSFORMS: dict[str, type[Transform]] = {
    kind.name: kind for kind in (Shares, Sqrt, Log1p, Wisconsin, Clr, Presence, Rarefy)
}


def chosen_transforms(transform: Any) -> list[type[Transform]]:
    """Check the `transform` option: a name, or several in a list or between commas."""
    given = transform if isinstance(transform, list | tuple) else [transform]
    names = []
    for entry in () if transform is None else given:
        for name in map(str.strip, entry.lower().split(",")) if isinstance(entry, str) else [entry]:
            check_choice("transform", name, (*TRANSFORMS, "none"))
            names.append(name)
    kinds = [TRANSFORMS[name] for name in names if name != "none"]
    if Rarefy in kinds[1:]:
        raise InputError("Rarefying draws from the counts themselves: put it first in `transform`.")
    if Clr in kinds[:-1]:
        raise InputError("Log-ratios can be negative, so clr must come last in `transform`.")
    return kinds


class Chain(tuple[Transform, ...]):
    """Fitted transforms, in the order in which they apply."""

    @classmethod
    def fit(
        cls,
        kinds: list[type[Transform]],
        values: Any,
        labels: Labels,
        columns: Labels,
        sampling: Sampling,
    ) -> tuple[Self, Any]:
        """Fit each transform to what the earlier ones made, and return the last one's work too."""
        steps = []
        for kind in kinds:
            values = values if kind.keeps_zeros else densified(values)
            steps.append(kind.fit(values, columns, sampling))
            values = cls(steps[-1:]).apply(values, labels, columns)
        return cls(steps), values

    def apply(self, values: Any, labels: Labels, columns: Labels) -> Any:
        """Transform a dense or sparse matrix, or name the cell or rows that cannot be."""
        for step in self:
            check_cells(type(step), values, labels, columns)
            values = _in_pieces(step, values if step.keeps_zeros else densified(values))
        return values

    @property
    def names(self) -> tuple[str, ...]:
        """The steps that `transform` named."""
        return tuple(step.name for step in self.unranked)

    @property
    def phrase(self) -> str:
        """What those did to the features, in prose."""
        return ", then ".join(step.phrase for step in self.unranked)

    @property
    def unranked(self) -> "Chain":
        """The steps before standardising."""
        return Chain(step for step in self if not isinstance(step, Ranks))

    @property
    def sets_totals(self) -> bool:
        """Whether a step takes out the rows' totals, and so treats all columns as one unit."""
        return any(step.closure for step in self)

    def around_shuffle(self) -> tuple["Chain", "Chain"]:
        """Return the steps to take before the columns are shuffled, and those to take after.

        Shuffling raw counts would turn unequal totals into differences of composition. Shuffling
        finished shares would give the rows unequal totals, which the real ones do not have.
        """
        for at in reversed(range(len(self))):
            if closure := self[at].closure:
                return Chain(self[: at + 1]), Chain((closure, *self[at + 1 :]))
        return Chain(), self

    def to_record(self) -> dict[str, Any]:
        """Return each step's name and figures, by its number."""
        return {str(at): {"name": step.name, **vars(step)} for at, step in enumerate(self, 1)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Rebuild the steps of `to_record`."""
        kinds = {**TRANSFORMS, Ranks.name: Ranks}
        steps = [dict(record[str(at)]) for at in range(1, len(record) + 1)]
        return cls(kinds[step.pop("name")](**step) for step in steps)


def reopened(values: Any) -> Any:
    """Undo the link that one total makes, by which a common species' rise sinks the rest.

    Each row is divided by its cells' mean ratio to their columns' means, in which the steadiest
    columns count most. For draws from one community that is nearly the total, so nothing changes.
    """
    figures = moments(values)
    shares = figures.mean / figures.mean.sum()
    spread = np.where(figures.constant, np.inf, figures.sd)
    known = np.nan_to_num(values) if isinstance(values, np.ndarray) else values
    sizes = np.nan_to_num(known @ (figures.mean * ((1 - shares) / spread) ** 2))
    if not sizes.all():
        return values
    opened = values * (sizes.mean() / sizes)[:, None]
    return opened if isinstance(opened, np.ndarray) else opened.tocsr()


def densified(values: Any) -> Floats:
    """Return a matrix as a dense one, if that fits."""
    if not isinstance(values, np.ndarray):
        needed = 24 * values.shape[0] * values.shape[1]
        require_memory(needed, "A sparse table made dense", "Use neither clr nor ranks.")
    return dense(values)


def row_totals(values: Any) -> Floats:
    """Add up each row's filled cells."""
    if isinstance(values, np.ndarray):
        return np.nansum(values, axis=1)
    rows = np.repeat(np.arange(values.shape[0]), np.diff(values.indptr))
    return np.bincount(rows, np.nan_to_num(values.data), values.shape[0]).astype(np.float64)


def check_cells(kind: type[Transform], values: Any, labels: Labels, columns: Labels) -> None:
    """Refuse what a transform cannot take."""
    cells = stored_cells(values)

    def refuse(wrong: np.ndarray, need: str, remedy: str) -> None:
        if wrong.any():
            at = int(wrong.argmax())
            if isinstance(values, np.ndarray):
                row, column = divmod(at, values.shape[1])
            else:
                row, column = np.searchsorted(values.indptr, at, "right") - 1, values.indices[at]
            raise InputError(
                f"Row {labels[row]!r}, column {columns[column]!r} is {values[row, column]:g}, but "
                f"{kind.name} needs {need}. Correct the cell, or {remedy}."
            )

    if kind.needs_amounts:
        refuse(cells < 0, "amounts that are not negative", "choose another `transform`")
    if not kind.needs_total:
        return
    totals = row_totals(values)
    if empty := labels.take(np.flatnonzero(totals == 0)):
        raise InputError(
            f"{kind.name.capitalize()} is undefined for a row that is all zeros, as in "
            f"{counted(len(empty), 'row')}: {listed(empty)}. Leave such rows out, or choose "
            "another `transform`."
        )
    if kind is Rarefy:
        refuse(cells != np.round(cells), "whole counts", "set `transform` to shares")
        if totals.max() >= LARGEST_TOTAL:
            raise InputError(
                f"Row {labels[totals.argmax()]!r} has a total of {totals.max():g}, and only totals "
                f"under {LARGEST_TOTAL:,} can be rarefied. Set `transform` to shares."
            )


def stored_pieces(values: Any) -> Iterator[tuple[slice, slice, Mask]]:
    """Yield sparse rows in pieces, their stored cells, and the cells' places in short rows."""
    lengths = np.diff(values.indptr)
    for start, stop in spans(len(lengths), PIECE_CELLS // max(1, lengths.max())):
        stored = np.arange(max(1, lengths[start:stop].max())) < lengths[start:stop, None]
        yield slice(start, stop), slice(values.indptr[start], values.indptr[stop]), stored


def _in_pieces(step: Transform, values: Any) -> Any:
    """Apply a step to a few rows at a time; to sparse ones, as short rows of their stored cells."""
    if isinstance(values, np.ndarray):
        out, every = np.empty(values.shape), np.arange(values.shape[1])
        for start, stop in spans(len(values), PIECE_CELLS // values.shape[1]):
            out[start:stop] = step(values[start:stop], every)
        return out
    values = values.copy()
    for _, cells, stored in stored_pieces(values):
        rows, columns = np.zeros(stored.shape), np.zeros(stored.shape, dtype=np.int64)
        rows[stored], columns[stored] = values.data[cells], values.indices[cells]
        values.data[cells] = step(rows, columns)[stored]
    values.eliminate_zeros()
    return values
