"""Whether a map fits better than a map of random data would."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.result import Note, Result
from proxmap.core.threads import using_threads
from proxmap.errors import counted
from proxmap.inference.permutations import check_permutations
from proxmap.inference.procrustes import mapped_data
from proxmap.scaling.null_model import PERFECT, NullModel
from proxmap.scaling.result import Map

# Two searches that reach one map agree on its stress to about this share.
_SAME_STRESS = 1e-4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ChanceTest(Result):
    """The stress of some data, among the stresses of random data like them.

    Attributes
    ----------
    observed : float
        The data's stress-1 after the same short search that the random data get. It may lie a
        little above the map's, which had a longer search.
    random : ndarray of shape (permutations,)
        The stress-1 of each random data set.
    permuted : {"dissimilarities", "columns", "answers"}
        What was shuffled.
    level : str
        The level of the fits.
    objects : int
        How many objects were used.
    sampled : bool
        Whether they are a sample.
    notes : tuple of Note
    """

    observed: float
    random: Floats
    permuted: str
    level: str
    objects: int
    sampled: bool
    notes: tuple[Note, ...]

    @property
    def permutations(self) -> int:
        """The number of random data sets."""
        return len(self.random)

    @property
    def expected(self) -> float:
        """The chance level: the mean stress of the random data."""
        return float(self.random.mean())

    @property
    def p_value(self) -> float:
        """The share of all data sets, the observed one included, that fit at least as well."""
        as_good = self.random <= max(self.observed * (1 + _SAME_STRESS), PERFECT)
        return (1 + int(as_good.sum())) / (1 + self.permutations)

    def summary(self) -> str:
        """Give the two stresses and the p-value."""
        return (
            f"Stress-1 {self.observed:.4f} against {self.expected:.4f} by chance: p = "
            f"{self.p_value:.3g} ({counted(self.permutations, 'permutation')} of the "
            f"{self.permuted})"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stress of each random data set."""
        return {"permutation": np.arange(1, self.permutations + 1), "stress1": self.random}


def chance_test(
    map: Map,
    *,
    permutations: int = 199,
    sample: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> ChanceTest:
    """Test a map's stress against that of random data of the same size, ties and gaps.

    For a map of a matrix, the dissimilarities are shuffled among the pairs. For a map of a table,
    each column is shuffled on its own and the table measured again, which asks whether the
    features vary together; so are the answers to a questionnaire's items. The observed data are
    fitted anew with the same search as the random ones, and
    p = (1 + random fits as good) / (1 + permutations). Costs O(permutations × sample²).

    Parameters
    ----------
    map : Map
        It sets the level, tie rule, weights, constraint and dimensions. For a classical map, and an
        ordinal one that had to be kept from collapsing, ratio maps are compared.
    permutations : int
    sample : int, optional
        Use at most so many objects, drawn at random: by default 200, or up to 600 where many pairs
        are missing.
    seed : int
    executor : concurrent.futures.Executor, optional
        Where the permutations run; on threads by default.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    ChanceTest

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.chance_test(pm.mds(pm.example("textbook-matrix")), permutations=99).p_value
    0.01
    """
    d = mapped_data(map, "chance_test")
    permutations = check_permutations(permutations)
    with using_threads(n_jobs):
        model = NullModel.of(d, map.recipe, map.weights, sample, seed)
        stresses = model.stresses([map.dims], permutations, executor)[:, 0]
    text = f"The chance test used a random sample of {len(model.sample):,} objects."
    return ChanceTest(
        observed=float(stresses[0]),
        random=stresses[1:],
        permuted=model.permuted,
        level=compared_level(map),
        objects=len(model.sample),
        sampled=model.sample.is_partial,
        notes=model.sample.notes("chance", text),
    )


def compared_level(map: Map) -> str:
    """Return the level at which a map's data are compared with random data."""
    return map.recipe.against_chance().transformation.name
