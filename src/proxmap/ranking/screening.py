"""Choosing features: which hardly vary, which repeat others, and which to keep."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from proxmap.core.arrays import TIE, Floats, Mask, dense, read_only, tie_ranks
from proxmap.core.labels import Labels
from proxmap.core.memory import require_memory
from proxmap.core.periods import as_read
from proxmap.core.phrases import joined, percent
from proxmap.core.result import Note, Result, withdrawn
from proxmap.core.table import as_table, label_heading
from proxmap.core.totals import without_aggregates
from proxmap.distances.columns import Moments, median_deviations, moments
from proxmap.distances.missing import MISSING_CHOICES, handle_missing
from proxmap.errors import InputError, counted, listed

#: The textbooks' convention: a larger variance inflation marks a redundant feature.
MOST_INFLATION = 10
# Two objects always correlate perfectly.
_FEWEST_OBJECTS = 3
# A direction with a smaller share of the variance is an exact dependence, up to rounding.
_SINGULAR = 1e-12
# The table, its z-scores, their powers and the marks of gaps.
_BYTES_PER_CELL, _BYTES_PER_PAIR = 40, 64


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Screening(Result):
    """A table's features described, and a choice among them. Arrays follow `columns`.

    Attributes
    ----------
    columns : sequence of str
    missing, lowest, median, mean, highest, sd, skew : ndarray of shape (p,)
        Over each feature's filled cells; sd divides by their number, and skew is the mean of z³.
    variation : ndarray of shape (p,)
        sd / mean; NaN for a feature with negative values, which has no true zero.
    correlations : ndarray of shape (p, p)
        Pearson's, over the objects that have both features; NaN for a constant one.
    inflation : ndarray of shape (p,)
        The diagonal of the inverse correlation matrix: infinite for a feature that others
        determine, and NaN unless there are more complete objects than features.
    threshold, min_variation : float
    notes : tuple of Note
    """

    columns: Labels
    missing: np.ndarray
    lowest: Floats
    median: Floats
    mean: Floats
    highest: Floats
    sd: Floats
    skew: Floats
    variation: Floats
    correlations: Floats
    inflation: Floats
    threshold: float
    min_variation: float
    notes: tuple[Note, ...]
    #: The correlations among the complete objects, from which `inflation` comes.
    _complete: Floats

    @property
    def flat(self) -> list[str]:
        """The constant features, and those whose variation is under `min_variation`."""
        return self._names(self._is_flat)

    @property
    def redundant(self) -> list[str]:
        """The features whose variance inflation is above 10."""
        return self._names(self.inflation > MOST_INFLATION)

    @property
    def satellites(self) -> dict[str, list[str]]:
        """Each central feature of Hellwig's parametric method, with those that it stands for.

        An isolated feature has none. A flat feature is never made central.
        """
        return {name: list(others) for name, others in self._clusters}

    @property
    def suggested(self) -> list[str]:
        """The features to keep: the central and the isolated ones."""
        kept = self.satellites
        return [name for name in self.columns if name in kept]

    def surplus(self, without: list[str] | None = None) -> list[str]:
        """Return features whose removal, the most inflated first, leaves none redundant."""
        left = np.array(
            [at for at in self.columns.order if self.columns[at] not in (without or ())]
        )
        gone: list[str] = []
        while len(left):
            inflation = np.nan_to_num(_inflation(self._complete[np.ix_(left, left)]))
            if inflation.max() <= MOST_INFLATION:
                break
            worst = int(np.flatnonzero(inflation >= inflation.max() * (1 - TIE))[-1])
            gone.append(self.columns[left[worst]])
            left = np.delete(left, worst)
        return gone

    def findings(self) -> list[str]:
        """Name the flat and the redundant features, in a sentence each."""
        sentences, at = [], self.columns.positions
        if flat := self.flat:
            names = [f"{x} ({percent(np.nan_to_num(self.variation[at[x]]))})" for x in flat]
            sentences.append(
                f"Nearly constant, with a coefficient of variation under "
                f"{percent(self.min_variation)}: {joined(names)}."
                if self.min_variation
                else f"Constant: {joined(flat)}."
            )
        if redundant := self.redundant:
            sizes = (f"{self.inflation[at[x]]:,.0f}".replace("inf", "∞") for x in redundant)
            names = [f"{name} ({size})" for name, size in zip(redundant, sizes, strict=True)]
            sentences.append(
                f"Largely repeated by other features, with a variance inflation above "
                f"{MOST_INFLATION}: {joined(names)}."
            )
        return sentences

    def summary(self) -> str:
        """Give the findings and the suggested set."""
        kept = self.suggested
        advice = (
            f"Hellwig's parametric method (|r| above {self.threshold:g}) suggests {len(kept):,} of "
            f"{counted(len(self.columns), 'feature')}: {listed(kept, 30)}."
            if kept
            else "No feature varies enough to be suggested; see `min_variation`."
        )
        return " ".join([*self.findings(), advice])

    def to_dict(self) -> dict[str, Any]:
        """Return a row for each feature: its figures, and what it is in the choice."""
        names = "missing lowest median mean highest sd skew variation inflation"
        roles = {x: f"satellite of {name}" for name, others in self._clusters for x in others}
        roles |= {name: "central" if others else "isolated" for name, others in self._clusters}
        roles |= {x: f"flat, {roles[x]}" if x in roles else "flat" for x in self.flat}
        return {
            "feature": self.columns,
            **{name: getattr(self, name) for name in names.split()},
            "role": [roles[name] for name in self.columns],
            "suggested": np.isin(self.columns, self.suggested),
        }

    def correlation_table(self) -> dict[str, Any]:
        """Return the correlations as columns."""
        body = dict(zip(self.columns, self.correlations.T, strict=True))
        return {label_heading(body): self.columns, **body}

    @property
    def _is_flat(self) -> Mask:
        return (self.variation < self.min_variation) | np.isnan(self.correlations.diagonal())

    @cached_property
    def _clusters(self) -> tuple[tuple[str, tuple[str, ...]], ...]:
        sizes, left = np.nan_to_num(np.abs(self.correlations)), np.ones(len(self.columns), bool)
        clusters = []
        while len(free := np.flatnonzero(left & ~self._is_flat)):
            sums = tie_ranks((sizes @ left)[free])
            # The last two features always tie. The one that says more of all the rest wins.
            overall = tie_ranks(sizes.sum(axis=1)[free])
            central = free[np.lexsort((self.columns.ranks[free], -overall, -sums))[0]]
            left[central] = False
            near = left & (sizes[central] > self.threshold)
            clusters.append((self.columns[central], tuple(self._names(near))))
            left &= ~near
        return tuple(clusters)

    def _names(self, marks: Mask) -> list[str]:
        return list(self.columns.take(np.flatnonzero(marks)))


def screen(
    table: Any,
    *,
    threshold: float = 0.5,
    min_variation: float = 0.1,
    missing: str | None = None,
    keep_totals: bool = False,
) -> Screening:
    """Describe a table's features, find the flat and the redundant ones, and suggest a set.

    In Hellwig's parametric method, the feature with the largest sum of absolute correlations is
    central, and those that correlate with it above `threshold` are its satellites. They are set
    aside, and the step is repeated. A panel's periods are pooled. Costs O(n p² + p³).

    Parameters
    ----------
    table : Table, array or data frame of shape (n, p)
    threshold : float
        The size of correlation, from 0 to 1, above which one feature stands for another.
    min_variation : float
        A feature with a smaller coefficient of variation is flat, and is not suggested.
    missing : str, optional
        As in `dissimilarities`. By default, each figure uses the cells that are filled.
    keep_totals : bool, default False
        Also count totals and aggregates such as World, which make all features look alike.

    Returns
    -------
    Screening

    Examples
    --------
    >>> import proxmap as pm
    >>> rows = [[1, 2, 100, 5], [2, 4, 101, 1], [3, 7, 99, 1], [4, 8, 100, 5], [5, 9, 101, 3]]
    >>> found = pm.screen(pm.Table(rows, columns=["pay", "rent", "height", "rain"]))
    >>> found.flat, found.redundant, found.suggested
    (['height'], ['pay', 'rent'], ['pay', 'rain'])
    """
    for name, value in ("threshold", threshold), ("min_variation", min_variation):
        if not (isinstance(value, Real) and 0 <= value <= 1):
            raise InputError(f"`{name}` must be a share from 0 to 1, such as 0.5, not {value!r}.")
    table = as_read(as_table(table), table, totals=keep_totals)
    table = table if keep_totals else without_aggregates(table)
    if table.columns:
        table = handle_missing(table, missing or "pairwise", choices=MISSING_CHOICES)
    n, p = table.values.shape
    if not p or n < _FEWEST_OBJECTS:
        raise InputError(f"Screening needs a column of numbers and {_FEWEST_OBJECTS} objects.")
    needed = _BYTES_PER_CELL * n * p + _BYTES_PER_PAIR * p * p
    require_memory(needed, f"Screening {p:,} features", "Choose fewer with `features`.")
    values = dense(table.values)
    figures, gaps = moments(values), np.isnan(values)
    complete = correlations = correlations_of(values, figures)
    notes = withdrawn(table.notes, "missing-pairwise")
    if gaps.any():
        text = "With cells missing, each figure uses the objects that have it; see `missing`."
        notes.append(Note("screened-with-gaps", text))
    if len(whole := values[~gaps.any(axis=1)]) <= np.count_nonzero(~figures.constant):
        text = "There is no variance inflation, which needs more complete objects than features."
        notes.append(Note("no-inflation", text))
        complete = np.full((p, p), np.nan)
    elif gaps.any():
        complete = correlations_of(whole, moments(whole))
    scores = _z_scores(values, figures)
    has_zero = (figures.lowest >= 0) & (figures.mean > 0)
    return Screening(
        columns=table.columns,
        missing=gaps.sum(axis=0),
        median=median_deviations(values)[0],
        **figures._asdict(),
        skew=np.where(figures.constant, np.nan, np.nanmean(scores * scores * scores, axis=0)),
        variation=figures.sd / np.where(has_zero, figures.mean, np.nan),
        correlations=correlations,
        inflation=_inflation(complete),
        threshold=float(threshold),
        min_variation=float(min_variation),
        notes=tuple(notes),
        _complete=complete,
    )


def correlations_of(values: Floats, figures: Moments) -> Floats:
    """Return Pearson's r of each two columns, over the rows that have both; NaN if one is flat."""
    scores = _z_scores(values, figures)
    seen = (~np.isnan(scores)).astype(float)
    scores = np.nan_to_num(scores, copy=False)
    counts, sums = seen.T @ seen, scores.T @ seen
    with np.errstate(invalid="ignore", divide="ignore"):
        squares = (scores * scores).T @ seen - sums * sums / counts
        squares[~(squares > _SINGULAR * counts)] = np.nan
        found = (scores.T @ scores - sums * sums.T / counts) / np.sqrt(squares * squares.T)
    return read_only(found.clip(-1, 1))


def _z_scores(values: Floats, figures: Moments) -> Floats:
    return (values - figures.mean) / np.where(figures.constant, np.inf, figures.sd)


def _inflation(correlations: Floats) -> Floats:
    varies = ~np.isnan(correlations.diagonal())
    sizes, axes = np.linalg.eigh(correlations[np.ix_(varies, varies)])
    shares, is_null = axes**2, sizes < _SINGULAR * len(sizes)
    inflation = np.full(len(varies), np.nan)
    is_determined = shares[:, is_null].sum(axis=1) > TIE
    inflation[varies] = np.where(is_determined, np.inf, shares[:, ~is_null] @ (1 / sizes[~is_null]))
    return inflation
