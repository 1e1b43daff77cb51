"""From scores to ranks and classes, with one rule for ties."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, as_floats
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.core.panels import Panel
from proxmap.core.threads import run_tasks, spans
from proxmap.distances.columns import PIECE_CELLS
from proxmap.errors import InputError, check_choice, check_count, counted, listed
from proxmap.options import choices_of
from proxmap.ranking.criteria import Criteria

CLASS_RULES = choices_of("class_rule")
_RULE_NAMES = {
    "width": "equal widths",
    "quantile": "quantiles",
    "deviation": "mean and mean ± sd",
    "edges": "given edges",
}
# The names of the classes below the mean, by how many there are. More are counted.
_LOW = "lowest", "very low", "low", "fairly low", "slightly low"
_LOWER_NAMES = (), _LOW[2:3], _LOW[1:3], _LOW[:3], _LOW[:4], _LOW
# More classes are surely a slip. Finer rounding would be lost in the tolerance for ties.
_MOST_CLASSES, _MOST_DECIMALS = 1000, 8
# Sturges' rule, 1 + log₂ n, with the factor of log₁₀ n rounded as textbooks print it.
_STURGES = 3.322
# Scores have no unit and are sums of terms near 1, so a smaller difference is rounding.
_NOISE = 1e-13


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Classes(Grouping):
    """The classes of a ranking, from the lowest scores to the highest. Some may be empty.

    Attributes
    ----------
    names : tuple of str
        Words such as "very low" and "high", for classes wholly below or above the mean score.
        One with scores on both sides is "medium".
    bounds : ndarray of shape (k, 2)
        Each class's lower and upper bound. It includes the upper; the first includes both.
    columns : sequence of str
        The features.
    means : ndarray of shape (k, p)
        Each class's feature means, in their own units; NaN for an empty class.
    """

    bounds: Floats
    columns: Labels
    means: Floats

    def summary(self) -> str:
        """List the classes with their bounds and first members."""
        lines = [f"{counted(len(self.names), 'class', 'classes')} ({self.method}), lowest first"]
        for name, (low, high), members in zip(self.names, self.bounds, self.groups, strict=True):
            lines.append(f"  {name} ({low:.4g} to {high:.4g}): {listed(members) or 'empty'}")
        return "\n".join(lines)

    def profiles(self) -> dict[str, Any]:
        """Return a row for each class: its number, name, bounds, size and feature means."""
        means = {f"mean {name}": row for name, row in zip(self.columns, self.means.T, strict=True)}
        low, high = self.bounds.T
        named = {"class": [str(at + 1) for at in range(len(low))], "class_name": self.names}
        return {**named, "from": low, "to": high, "size": self.sizes, **means}


@dataclass(frozen=True)
class ClassOptions:
    """How scores are rounded and split; see `multidimensional_mean`."""

    classes: int | None = None
    class_rule: str | None = None
    edges: Any = None
    decimals: int | None = None

    def __post_init__(self) -> None:
        if self.classes is not None:
            check_count("classes", self.classes, highest=_MOST_CLASSES)
        if self.decimals is not None:
            check_count("decimals", self.decimals, lowest=0, highest=_MOST_DECIMALS)
        if self.class_rule is not None:
            check_choice("class_rule", self.class_rule, CLASS_RULES)
        if self.edges is not None and (self.classes or self.class_rule):
            raise InputError("`edges` fixes the classes, so leave out `classes` and `class_rule`.")
        if self.class_rule == "deviation" and self.classes not in (None, 4):
            raise InputError("The deviation rule always makes four classes: leave out `classes`.")
        if self.edges is not None:
            object.__setattr__(self, "edges", _checked_edges(self.edges))

    def rounded(self, scores: Floats) -> Floats:
        """Round half up to `decimals`, if that is given."""
        if self.decimals is None:
            return scores
        unit = 10**self.decimals
        return np.floor((scores + _slack(scores)) * unit + 0.5) / unit


def _slack(scores: Floats | float) -> Floats:
    """Return how far a value may lie from each score and still be tied with it."""
    return np.maximum(TIE * np.abs(scores), _NOISE)


def are_tied(scores: Floats) -> bool:
    """Whether all scores are equal."""
    return bool(np.ptp(scores) <= _slack(scores.max()))


def ranks_of(scores: Floats, panel: Panel | None = None, out: np.ndarray | None = None) -> Integers:
    """Rank from 1 for the highest score of each period. Ties share their best rank: 1, 2, 2, 4."""
    ranks = np.empty(len(scores), dtype=np.int64) if out is None else out
    if panel is not None:
        for rows in panel.rows.T:
            ranks[rows[rows >= 0]] = ranks_of(scores[rows[rows >= 0]])
        return ranks
    places = np.arange(len(scores), dtype=ranks.dtype)
    order, close = _roughly_descending(scores, places)
    # Only the close ones can be out of order, or tied.
    some = order[close]
    order[close] = some = some[np.argsort(-scores[some])]
    shared = close + 1
    shared[1:][-np.diff(scores[some]) <= _slack(scores[some[1:]])] = 0
    places += 1
    places[close] = np.maximum.accumulate(shared)
    ranks[order] = places
    return ranks


def _roughly_descending(scores: Floats, positions: Integers) -> tuple[Integers, Integers]:
    """Order rounded scores, and return the places where a neighbour is too close to be sure.

    Sorting keys that end in the position is several times faster than `argsort`.
    """
    low, high, bits = scores.min(), scores.max(), len(scores).bit_length()
    slack = float(_slack(max(-low, high)))
    scale = 2.0 ** min(61 - bits, 50) / max(high - low, slack)
    steps = high - scores
    steps *= scale
    # Fresh memory costs as much as the sorting. From 2⁵² up, a float's last bits are an integer.
    steps += 2.0**52
    keys = steps.view(np.int64)
    keys &= 2**52 - 1
    keys <<= bits
    keys |= positions
    keys.sort()
    is_close = np.zeros(len(scores), dtype=bool)
    is_close[1:] = np.diff(keys) <= (int(slack * scale) + 3) << bits
    is_close[:-1] |= is_close[1:]
    keys &= 2**bits - 1
    return keys, np.flatnonzero(is_close)


def make_classes(scores: Floats, criteria: Criteria, options: ClassOptions) -> Classes:
    """Sort objects into classes that are closed on the right."""
    rule = "edges" if options.edges is not None else options.class_rule or "width"
    bounds = _bounds(scores, rule, options)
    inner = bounds[:-1, 1]
    membership = np.searchsorted(inner + _slack(inner), scores)
    sizes = np.bincount(membership, minlength=len(bounds))

    def means_of(span: tuple[int, int]) -> None:
        for column, values in zip(means.T[slice(*span)], cells.T[slice(*span)], strict=True):
            seen = ~np.isnan(values) if has_gaps else slice(None)
            counts = np.bincount(membership[seen], None, len(bounds)) if has_gaps else sizes
            with np.errstate(invalid="ignore"):
                column[:] = np.bincount(membership[seen], values[seen], len(bounds)) / counts

    cells, has_gaps = criteria.original, criteria.has_gaps
    means = np.empty((len(bounds), len(criteria.columns)))
    run_tasks(means_of, spans(len(criteria.columns), PIECE_CELLS // len(scores)))
    return Classes(
        labels=criteria.labels,
        membership=membership,
        names=_names(scores, membership, bounds),
        method=_RULE_NAMES[rule],
        bounds=bounds,
        columns=criteria.columns,
        means=means,
    )


def ordinal(place: int) -> str:
    """Write 1st, 2nd, 3rd, 4th, …."""
    ending = "th" if 10 < place % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(place % 10, "th")
    return f"{place:,}{ending}"


def _names(scores: Floats, membership: Integers, bounds: Floats) -> tuple[str, ...]:
    """Name the classes outwards from the mean score, which is seldom in the middle of the range."""
    mean, tops = float(scores.mean()), bounds[:-1, 1]
    slack = _slack(mean)
    middle = int(np.searchsorted(tops + slack, mean))
    gaps = scores[membership == middle] - mean
    ends_at_mean = middle < len(tops) and tops[middle] <= mean + slack
    is_low = bool(ends_at_mean or (len(gaps) and gaps.max() < -slack))
    is_high = bool(len(gaps) and gaps.min() > slack)
    lower, upper = _lower_names(middle + is_low), _lower_names(len(tops) - middle + is_high)
    medium = ["medium"] * (not (is_low or is_high))
    return (*lower, *medium, *(name.replace("low", "high") for name in upper[::-1]))


def _lower_names(count: int) -> tuple[str, ...]:
    if count < len(_LOWER_NAMES):
        return _LOWER_NAMES[count]
    return ("lowest", *(f"{ordinal(place)} lowest" for place in range(2, count + 1)))


def _bounds(scores: Floats, rule: str, options: ClassOptions) -> Floats:
    low, high = scores.min(), scores.max()
    count = options.classes or math.floor(1.5 + _STURGES * math.log10(len(scores)))
    if rule == "edges":
        edges = _given_edges(options.edges, low, high)
    elif are_tied(scores):
        edges = np.array([low, high])
    elif rule == "quantile":
        edges = np.quantile(scores, np.linspace(0, 1, count + 1))
    elif rule == "deviation":
        inner = scores.mean() + scores.std() * np.array([-1, 0, 1])
        edges = np.array([min(low, inner[0]), *inner, max(high, inner[-1])])
    elif options.decimals is not None:
        return _rounded_bounds(low, high, count, 10**options.decimals)
    else:
        edges = np.linspace(low, high, count + 1)
    return np.column_stack([edges[:-1], edges[1:]])


def _rounded_bounds(low: float, high: float, count: int, unit: int) -> Floats:
    """Count in whole units of the last decimal, each class starting one unit after the last."""
    first, last = round(low * unit), round(high * unit)
    width = (2 * (last - first) + count) // (2 * count)
    starts = first + np.arange(count) * (width + 1)
    return np.column_stack([starts, starts + width]) / unit


def _checked_edges(given: Any) -> Floats:
    edges = as_floats(given, "`edges`").flatten()
    if not 0 < len(edges) <= _MOST_CLASSES or np.isnan(edges).any() or (np.diff(edges) <= 0).any():
        raise InputError(f"`edges` must be up to {_MOST_CLASSES:,} numbers in rising order.")
    return edges


def _given_edges(edges: Floats, low: float, high: float) -> Floats:
    """Add a class at either end for the scores beyond the user's edges."""
    below = [min(low, edges[0])] if low < edges[0] - _slack(low) else []
    above = [high] if high > edges[-1] + _slack(high) else []
    edges = np.concatenate([below, edges, above])
    return edges if len(edges) > 1 else edges.repeat(2)
