"""Telling similarities and graphs that were given as something else, and would be misread."""

import re

import numpy as np

from proxmap.core.arrays import TIE, Floats, tie_ranks
from proxmap.core.columns import are_numbered
from proxmap.core.dissimilarities import Dissimilarities, broken_triples, spread_square
from proxmap.core.table import Table
from proxmap.errors import InputError

_UNLIKE = re.compile(
    r"dissim|distan[cz]|\bdist\b|difference|divergence|\bf_?st\b"
    r"|(?<!table )\b1 ?[-−] ?[a-z|]|(one|1) minus",
    re.IGNORECASE,
)
_CORRELATION = re.compile(r"[ck]orr?ela[tc]|^(r|rho|tau|corr?|pearson|spearman)$", re.IGNORECASE)
_ALIKE = re.compile(r"similarit|co-?occurr|^(sim|a[an]i|p?ident(ity)?)$|\bidentity", re.IGNORECASE)
# Triples are summed among about so many objects. With fewer than the second, all sums are 0.
_JUDGED_OBJECTS, _FEWEST_OBJECTS = 60, 5
# Among fewer objects, noise is too often as orderly as similarities are.
_FEWEST_TO_TELL = 8
# Noise reaches the first transitivity hardly ever, and the second once in a few hundred times, so
# that one needs support: reversing must mend triangles, and leave less than this share broken.
_INSIDE_OUT, _LIKELY_INSIDE_OUT, _STILL_BROKEN = -4.5, -2.75, 0.05
# Weak signs need the transitivity on their side: tables of F_ST have stars too, and Bray-Curtis in
# percent also crowds under 100.
_RIGHT_WAY_OUT, _LEANING = 1.0, -2.0
# Percentages of identity lie above the first of these, and reach the second.
_LOWEST_PERCENT, _HIGH_PERCENT = 75, 90
# Dissimilarities in percent that crowd under 100 also pile up at it, in this share of the pairs.
_SATURATED = 0.1
# This settles the remoteness that too few pairs leave open, and is far below a tie.
_RIDGE = 1e-11


def sign_in_words(caption: str) -> tuple[str, str] | None:
    """Return the sign and the rule that fits, if a title or heading speaks of similarities."""
    if not _UNLIKE.search(caption):
        for words, rule in (_CORRELATION, "correlation"), (_ALIKE, "subtract"):
            if words.search(caption):
                return f"they are headed {caption[:60]!r}", rule
    return None


def sign_in_numbers(
    d: Dissimilarities, caption: str = "", has_stars: bool = False
) -> tuple[str, str] | None:
    """Return the sign and the rule that fits, if the values behave as similarities do."""
    square = spread_square(d, _JUDGED_OBJECTS)
    pairs = square[~np.isnan(square)]
    if not len(pairs) or (score := _transitivity(square)) >= _RIGHT_WAY_OUT:
        return None
    ranks = square.copy()
    ranks[~np.isnan(square)] = tie_ranks(pairs)
    # Ranks resist outliers, and values the bend that ranking gives to a star. Both must agree.
    score = max(score, _transitivity(ranks))
    if not _UNLIKE.search(caption):
        if has_stars and pairs.max() <= 1 and score < _RIGHT_WAY_OUT:
            return "they have stars of significance, as correlations do", "correlation"
        is_crowded = pairs.min() > _LOWEST_PERCENT and _HIGH_PERCENT < pairs.max() <= 100
        is_orderly = score < _LEANING or (score <= 0 and pairs.min() > _HIGH_PERCENT)
        if is_crowded and is_orderly and np.mean(pairs == 100) < _SATURATED:
            return (
                "they crowd under 100, as percentages of identity do",
                "subtract and `top` to 100",
            )
    # A graph's few triangles are no sample of all, and cannot outweigh a heading.
    if _UNLIKE.search(caption) and 2 * len(pairs) < square.size - len(square):
        return None
    if len(square) < _FEWEST_TO_TELL or score >= _LIKELY_INSIDE_OUT:
        return None
    broken = broken_triples(pairs.max() - square + pairs.min())
    if score < _INSIDE_OUT or broken < min(broken_triples(square), _STILL_BROKEN):
        return "as distances they fit far worse than chance, and reversed they fit well", "subtract"
    return None


def refuse_adjacency(d: Dissimilarities) -> None:
    """Refuse a matrix whose zeros mean "no edge".

    Most of its pairs are 0, or all are 0 or 1. Yet these zeros cannot mean "identical", since
    objects that differ are both at 0 from a third.
    """
    sample = spread_square(d, _JUDGED_OBJECTS)
    sample = sample[~np.isnan(sample)]
    zeros = np.count_nonzero(sample == 0)
    if len(d) < _FEWEST_TO_TELL or not (2 * zeros > len(sample) or np.isin(sample, (0, 1)).all()):
        return
    (cells, offsets), everyone = d.triangle(), np.arange(len(d))

    def row(at: int) -> Floats:
        low, high = np.minimum(at, everyone), np.maximum(at, everyone)
        return np.where(everyone == at, np.nan, cells[offsets[low] + high])

    rows = map(row, d.labels.order[:: max(1, len(d) // _JUDGED_OBJECTS)])
    ends = ((one, row(int(np.nanargmax(one)))) for one in rows if (one > 0).any())
    bridged = [((one == 0) & (other == 0)).any() for one, other in ends]
    if 2 * sum(bridged) > len(bridged):
        raise InputError(
            "The matrix seems to be a graph's, with 0 for no edge, but a dissimilarity of 0 means "
            "that two objects are the same. Set `lengths`, or call `shortest_paths`, to measure "
            "along the edges. To use the values as they are, set `similarity` to none or pass "
            "`Dissimilarities`."
        )


def unless_adjacency(table: Table) -> Table:
    """Refuse a square of mostly zeros whose headings name no features.

    Nothing in its cells tells a directed graph with weights and loops from a table of amounts.
    """
    values, columns, n = table.values, table.columns, len(table)
    if len(columns) != n or n < _FEWEST_TO_TELL:
        return table
    edges = (values != 0).sum() - np.count_nonzero(values.diagonal())
    if 0 < 2 * edges < n**2 and (are_numbered(columns) or set(columns) == set(table.labels)):
        raise InputError(
            "This square of mostly zeros may be a graph's adjacency matrix. Set `lengths`, or call "
            "`shortest_paths`, to measure along its edges. If its columns are features, set `kind` "
            "to table or pass it as a `Table`."
        )
    return table


def _transitivity(square: Floats) -> float:
    """Return how far two objects that are near a third are near each other, in standard errors.

    Each object's own remoteness is taken out, and the products of the three remainders of each
    triple are summed. Distances give a positive sum, and shuffled ones about 0; reversing the
    values reverses its sign.
    """
    given, n = ~np.isnan(square), len(square)
    if n < _FEWEST_OBJECTS or not (size := np.abs(square[given]).max()):
        return 0.0
    cells = np.where(given, square / size, 0)
    # Least squares for δ(i, j) = a(i) + a(j), over the pairs that are given.
    normal = np.diag(given.sum(axis=1) + _RIDGE) + given
    remoteness = np.linalg.solve(normal, cells.sum(axis=1))
    nearness = np.where(given, remoteness[:, None] + remoteness - cells, 0)
    nearness[np.abs(nearness) < TIE] = 0
    squares = nearness**2
    # Each triple appears six times in both sums.
    variance = 6 * np.sum(squares @ squares * squares)
    return float(np.sum(nearness @ nearness * nearness) / np.sqrt(variance)) if variance else 0.0
