"""A panel's ranking as objects by periods, and what changed between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, read_only
from proxmap.core.labels import Labels
from proxmap.core.panels import Panel
from proxmap.core.phrases import named
from proxmap.core.result import Result
from proxmap.errors import counted
from proxmap.ranking.classes import Classes, ordinal


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trends(Result):
    """Scores and ranks as objects by periods, with NaN where an object is absent.

    Examples
    --------
    >>> import proxmap as pm
    >>> rows = {"town": "abab", "year": [2020, 2020, 2025, 2025]}
    >>> trends = pm.hellwig(pm.Table([1, 2, 4, 3], metadata=rows), period="year").by_period()
    >>> trends.ranks.tolist(), trends.rank_changes.tolist()
    ([[2.0, 1.0], [1.0, 2.0]], [1.0, -1.0])
    """

    panel: Panel
    classes: Classes
    _scores: Floats
    _ranks: Integers

    @property
    def objects(self) -> Labels:
        """The rows of `scores` and `ranks`."""
        return self.panel.objects

    @property
    def periods(self) -> Labels:
        """Their columns, from the earliest."""
        return self.panel.periods

    @cached_property
    def scores(self) -> Floats:
        """The scores, on one scale for all periods."""
        return self.panel.spread(self._scores)

    @cached_property
    def ranks(self) -> Floats:
        """The ranks within each period."""
        return self.panel.spread(self._ranks)

    @property
    def score_changes(self) -> Floats:
        """Each object's last score less its first; NaN unless it is in both periods."""
        return self.scores[:, -1] - self.scores[:, 0]

    @property
    def rank_changes(self) -> Floats:
        """The places that each object has gained from the first period to the last."""
        return self.ranks[:, 0] - self.ranks[:, -1]

    @cached_property
    def order(self) -> Integers:
        """The objects by their last rank; those that are absent then come last."""
        return read_only(np.lexsort((self.objects.ranks, *self.ranks.T)))

    def moves(self) -> dict[str, list[str]]:
        """List each move from one class to another."""
        return self.panel.moves(self.classes.membership, self.classes.names)

    def summary(self) -> str:
        """Say how the scores and the ranks have changed from the first period to the last."""
        both = self.order[~np.isnan(self.rank_changes[self.order])]
        first, last = self.periods[0], self.periods[-1]
        if not len(both):
            return f"No object occurs in both {first} and {last}, so none can be followed."
        changes, gains = self.score_changes[both], self.rank_changes[both]
        sentences = [
            f"From {first} to {last}, the score rose for {np.sum(changes > TIE):,} of "
            f"{counted(len(both), 'object')} and fell for {np.sum(changes < -TIE):,}."
        ]
        for way, size, at in (
            ("climb", gains.max(), gains.argmax()),
            ("fall", -gains.min(), gains.argmin()),
        ):
            if size > 0:
                before, after = (ordinal(int(rank)) for rank in self.ranks[both[at], [0, -1]])
                name = named(self.objects[both[at]])
                sentences.append(f"The longest {way} is that of {name}, from {before} to {after}.")
        if not gains.any():
            sentences.append("Their ranks are the same in both.")
        counts = np.count_nonzero(self.panel.rows[:, [0, -1]] >= 0, axis=0)
        if counts.max() > len(both):
            sentences.append(
                f"Ranks also shift because the lists differ: {first} has "
                f"{counted(int(counts[0]), 'object')} and {last} has {counts[1]:,}."
            )
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        """Return a row for each object: its scores and ranks by period, and their changes."""
        return {
            "object": self.objects,
            **{f"score {x}": row for x, row in zip(self.periods, self.scores.T, strict=True)},
            "score_change": self.score_changes,
            **{f"rank {x}": _whole(row) for x, row in zip(self.periods, self.ranks.T, strict=True)},
            "places_gained": _whole(self.rank_changes),
        }


def _whole(values: Floats) -> Any:
    return values if np.isnan(values).any() else values.astype(np.int64)
