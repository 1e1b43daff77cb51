"""The transformations of dissimilarities δ into disparities d̂: ratio, interval and ordinal."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Transformation:
    """The functions of δ that a map's distances may follow.

    Attributes
    ----------
    name : str
        The `level` that chooses it.
    ties : {"primary", "secondary"}
    metric_share : float
        The share of ratio stress that is mixed into the loss.
    is_metric, is_proportional : bool
        Whether the values of δ count, and not only their order; whether d̂ is a multiple of δ.
    description, disparities_are, reproduces : str
        Phrases for the level, for d̂, and for what a map without stress shows.
    """

    ties: str = "primary"
    metric_share: float = 0.0

    name: ClassVar[str]
    disparities_are: ClassVar[str]
    reproduces: ClassVar[str] = "the data"
    is_metric: ClassVar[bool] = True
    is_proportional: ClassVar[bool] = False

    @property
    def description(self) -> str:
        """The level in words, as in "scaling at ratio level"."""
        return f"{self.name} level"


class Ratio(Transformation):
    """d̂ = bδ."""

    name, is_proportional = "ratio", True
    disparities_are = "the best multiple of δ"


class Interval(Transformation):
    """d̂ = a + bδ, rising and not negative."""

    name = "interval"
    disparities_are = "the best rising line a + bδ"


class Ordinal(Transformation):
    """d̂ is any non-decreasing function of δ."""

    name, is_metric = "ordinal", False
    disparities_are = "d made non-decreasing in δ by pooling adjacent violators"
    reproduces = "the order of the dissimilarities"

    @property
    def description(self) -> str:
        """The level and the rule for ties."""
        return f"ordinal level with {self.ties} ties"


TRANSFORMATIONS = {kind.name: kind for kind in (Ratio, Interval, Ordinal)}
