"""How well an unfolding keeps each person's order, and how well it would keep shuffled answers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks
from proxmap.scaling.search import Request
from proxmap.scaling.unfolding.answers import (
    Model,
    distances_between,
    has_preference,
    spearman_by_row,
)
from proxmap.scaling.unfolding.fitting import Unfolder, sample_of

# Shuffled tables have so many answers to each item. Fewer people are easier to please, so a sample
# errs on the side of chance.
_SHUFFLED_ANSWERS = 100
# The numbers of tables, for p = 0.01, 0.025 and 0.05: the most that hold so many answers in all.
_SHUFFLES, _BUDGET = (99, 39, 19), 75_000
# A person is compared with at least so many shuffled people.
_LEAST_PEERS = 99


class Chance(NamedTuple):
    """The mean rank correlation of shuffled answers, and the test of the real ones against it."""

    spearman: float
    p_value: float
    shuffles: int


def shared_order(ranks: Floats) -> Floats:
    """Return each item's mean place in people's orders, from 0 (first) to 1 (last)."""
    shares = (ranks - 1) / np.maximum(np.isfinite(ranks).sum(axis=1, keepdims=True) - 1, 1)
    return np.nanmean(shares, axis=0)


def tied_share(ranks: Floats) -> float:
    """Return the mean share of a person's pairs of answers that tie."""
    rising, places = np.sort(ranks, axis=1), np.arange(ranks.shape[1])
    is_new = np.diff(rising, axis=1, prepend=0) != 0
    ties = (places - np.maximum.accumulate(is_new * places, axis=1)).sum(axis=1)
    answers = np.isfinite(ranks).sum(axis=1)
    return float(np.mean(2 * ties / np.maximum(answers * (answers - 1), 1)))


def against_chance(
    values: Floats, spearman: Floats, model: Model, request: Request
) -> tuple[Chance, Floats]:
    """Unfold tables in which each person's answers are shuffled among that person's items.

    For the test, the real answers are unfolded with the same effort. Also returns each person's
    p-value: the share of shuffled people, with as many answers, whose order is kept as well.
    """
    sample = values[sample_of(values, _SHUFFLED_ANSWERS, request.seed)]
    answered, count = np.isfinite(sample), sample.shape[1]
    shuffles = next((each for each in _SHUFFLES if each * answered.sum() <= _BUDGET), _SHUFFLES[-1])
    unfolder = Unfolder(sample, replace(model, penalty=1.0), request.dims)

    def kept(number: int) -> Floats:
        table = sample.copy()
        if number:
            keys = generator(request.seed, Stream.UNFOLDING_SHUFFLES, number).random(table.shape)
            drawn = np.take_along_axis(sample, keys.argsort(axis=1), axis=1)
            table[answered] = drawn[np.isfinite(drawn)]
        own = replace(unfolder, values=table)
        points = own.descended(own.classical_start()).parameters
        return spearman_by_row(table, distances_between(points[count:], points[:count]))

    found = np.array(run_tasks(kept, range(shuffles + 1), task="Unfolding shuffled answers"))
    if not (told := has_preference(sample)).any():
        return Chance(np.nan, 1.0, shuffles), np.full(len(values), np.nan)
    means = found[:, told].mean(axis=1)
    p_value = float(np.mean(means >= means[0] - TIE))
    sizes = np.isfinite(values).sum(axis=1), answered.sum(axis=1)[told]
    own = _own_p_values(spearman, found[1:, told], *sizes)
    return Chance(float(means[1:].mean()), p_value, shuffles), own


def _own_p_values(spearman: Floats, null: Floats, sizes: Integers, theirs: Integers) -> Floats:
    """Compare with the shuffled people who gave as many answers, or else the next fewer."""
    p_values, needed = np.full(len(spearman), np.nan), -(-_LEAST_PEERS // len(null))
    for size in np.unique(sizes):
        fewer = np.sort(theirs[theirs <= size])[-needed:]
        own = (sizes == size) & np.isfinite(spearman)
        if not len(fewer):
            p_values[own] = 1.0
            continue
        peers = np.sort(null[:, (fewer[0] <= theirs) & (theirs <= size)], axis=None)
        as_good = len(peers) - np.searchsorted(peers, spearman[own] - TIE)
        p_values[own] = (1 + as_good) / (1 + len(peers))
    return p_values
