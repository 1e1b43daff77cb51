"""How far a map can be trusted, decided once from all the evidence.

The verdict, the captions and the page all ask `grade`. A low stress alone earns nothing: random
data may reach it, and ties or a far outlier may make it.
"""

from enum import Enum
from typing import TYPE_CHECKING

import numpy as np

from proxmap.analysis.result import Analysis
from proxmap.scaling.null_model import PERFECT
from proxmap.scaling.result import Map

if TYPE_CHECKING:
    from proxmap.inference.chance import ChanceTest

#: Up to these stresses, distances can be read closely, can be relied on, and the layout can.
CLOSE, FAITHFUL, USABLE = 0.05, 0.1, 0.2
# A stress is owed to something without which it is so many times higher.
_OWED = 1.5


class Grade(Enum):
    """The conclusion on a map, as the end of a sentence that starts with "This map"."""

    POINT = "is a single point"
    TRIVIAL = "has so few objects that it has almost nothing to get wrong"
    COLLAPSED = "has collapsed, so its low stress means nothing"
    ARBITRARY = "is arbitrary, since all dissimilarities are equal"
    TOO_EASY = "has so few pairs for its coordinates that a low ordinal stress means little"
    TIES = "owes its low stress to ties, which an ordinal map may put in any order"
    OUTLIER_ON_NOISE = "owes its fit to {}, and the rest is no better than chance"
    OUTLIER = "owes its low stress to {}, and shows the other objects less well"
    CHANCE = "is no better than chance, so it is no evidence of structure"
    UNTESTED = "could not be checked against chance, so its stress proves nothing"
    ROUGH = "is only a rough sketch of the data"
    BROAD = "shows the broad layout of the data, but not the fine detail"
    RELIABLE = "is reliable except for small differences"
    CONFIDENT = "can be read with confidence"
    EXACT = "reproduces {}"

    @property
    def is_warning(self) -> bool:
        """Whether the stress is not to be taken at its face value."""
        return self not in _BY_STRESS.values()

    @property
    def shows_nothing(self) -> bool:
        """Whether the map's axes and misfit are not worth interpreting."""
        return self in (Grade.COLLAPSED, Grade.TIES, Grade.OUTLIER_ON_NOISE)


_BY_STRESS = {
    PERFECT: Grade.EXACT,
    CLOSE: Grade.CONFIDENT,
    FAITHFUL: Grade.RELIABLE,
    USABLE: Grade.BROAD,
    np.inf: Grade.ROUGH,
}


def grade(analysis: Analysis) -> Grade:
    """Draw the conclusion. Whatever speaks against a map comes before its stress."""
    map, test, ties, far = analysis.map, analysis.chance, analysis.ties, analysis.outliers
    if not map.coordinates.any():
        return Grade.POINT
    if len(map.labels) <= map.dims + 1:
        return Grade.TRIVIAL
    if map.collapsed:
        return Grade.COLLAPSED
    if map.arbitrary:
        return Grade.ARBITRARY
    if is_too_easy(map):
        return Grade.TOO_EASY
    if ties and ties.stress1 > max(USABLE, _OWED * map.stress1):
        return Grade.TIES
    is_owed = far and far.stress1 > max(FAITHFUL, _OWED * map.stress1)
    if beats_chance(test) is False and not is_owed:
        return Grade.CHANCE
    if far and beats_chance(far.chance) is False:
        return Grade.OUTLIER_ON_NOISE
    if is_owed:
        return Grade.OUTLIER
    if (test and beats_chance(test) is None) or {"map", "chance", "influence"} & set(
        analysis.failed
    ):
        return Grade.UNTESTED
    worst = max(each.stress1 for each in (map, ties, far) if each)
    return next(each for bound, each in _BY_STRESS.items() if worst <= bound)


def conclusion(analysis: Analysis) -> str:
    """Say the grade in a sentence."""
    found, far = grade(analysis), analysis.outliers
    what = analysis.map.transformation.reproduces
    if far and found is not Grade.EXACT:
        what = f"{'an outlier' if len(far.labels) == 1 else 'outliers'}, {far.names}"
    return f"This map {found.value.format(what)}."


def has_shape(map: Map) -> bool:
    """Whether a map is more than a point or a pair, and so can be assessed."""
    return len(map.labels) > 2 and bool(map.coordinates.any())


def is_too_easy(map: Map) -> bool:
    """Whether an ordinal map would have a low stress whatever the data."""
    return not map.transformation.is_metric and (map.fit.quotient < 2 or map.collapsed)


def beats_chance(test: "ChanceTest | None") -> bool | None:
    """Return None without a test, or if it had too few permutations to show anything."""
    from proxmap.inference.permutations import SIGNIFICANT  # a map alone loads no inference

    if test is None or (1 + test.permutations) * SIGNIFICANT < 1:
        return None
    return test.p_value <= SIGNIFICANT
