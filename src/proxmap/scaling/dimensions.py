"""How many dimensions the data need."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.result import Note, Result
from proxmap.core.threads import using_threads
from proxmap.errors import check_count, counted
from proxmap.inputs import as_dissimilarities
from proxmap.scaling.null_model import PERFECT, NullModel
from proxmap.scaling.pairs import chosen_weights, weight_power
from proxmap.scaling.recipe import MapRecipe
from proxmap.scaling.scoring import checked_transformation

#: Each dimension that is tried costs a fit of every random data set.
MOST_TRIED_DIMS = 20
# Kruskal's grades.
_EXCELLENT, _GOOD, _FAIR = 0.025, 0.05, 0.1
# A dimension's gain is the fall in log stress. It counts if it is this far beyond chance,
_DEVIATIONS, _LEAST_GAIN = 3, 0.01
# and it is an elbow if it is also this many times the next one's, and divides stress by so much.
_ELBOW, _LARGE_CUT, _CUT_OF_GOOD = 1.5, 4 / 3, 3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StressByDimension(Result):
    """The stress of maps in 1, 2, … dimensions, beside that of random data.

    Attributes
    ----------
    dims : ndarray
    stress : ndarray
        The data's stress-1 in so many dimensions.
    chance, chance_low : ndarray
        The mean, and the 5% quantile, of the stress of random data.
    suggested : int
        The number of dimensions that ``dims="auto"`` takes.
    reason : str
        Why, as a clause.
    level : str
    objects : int
        How many objects were used.
    sampled : bool
        Whether they are a sample.
    notes : tuple of Note
    """

    dims: Integers
    stress: Floats
    chance: Floats
    chance_low: Floats
    suggested: int
    reason: str
    level: str
    objects: int
    sampled: bool
    notes: tuple[Note, ...]

    def summary(self) -> str:
        """List the stresses, and the suggestion."""
        rows = zip(self.dims, self.stress, self.chance, strict=True)
        lines = [
            f"  {dims}: {stress:.4f} ({chance:.4f} by chance)" for dims, stress, chance in rows
        ]
        advice = f"Suggested: {self.suggested}, {self.reason}"
        return "\n".join(["Stress-1 by number of dimensions", *lines, advice])

    def to_dict(self) -> dict[str, Any]:
        """Return the stresses by number of dimensions."""
        return {name: getattr(self, name) for name in ("dims", "stress", "chance", "chance_low")}


def stress_by_dimension(
    data: Any,
    max_dims: int = 6,
    *,
    level: str = "ratio",
    ties: str = "primary",
    weights: Any = None,
    permutations: int = 19,
    sample: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> StressByDimension:
    """Fit the data, and random data like them, in each number of dimensions, and suggest one.

    Stress always falls as dimensions are added, so a dimension counts only if it cuts stress by a
    clearly larger factor than it does on the random data of `chance_test`. The suggestion is the
    last such dimension that takes off a quarter of the stress (two thirds, from 0.05 down) and
    gains 1.5 times as much as the next, looking no further than a stress of 0.025. Without such an
    elbow, it is the last that counts, or the first with a stress of at most 0.1. If none counts, it
    is the first with a stress of at most 0.05, or else 2. Costs O(permutations × max_dims ×
    sample²).

    Parameters
    ----------
    data : Dissimilarities, Table, array or data frame
    max_dims : int
        The most dimensions to try; never more than n − 1.
    level, ties, weights
        As in `mds`.
    permutations : int
        The number of random data sets.
    sample : int, optional
        Use at most so many objects, drawn at random: by default 200, or up to 600 where many pairs
        are missing.
    seed : int
    executor : concurrent.futures.Executor, optional
        Where the fits run; on threads by default.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    StressByDimension

    Examples
    --------
    >>> import numpy as np, proxmap as pm
    >>> latent = np.random.default_rng(0).normal(size=(40, 3))
    >>> pm.stress_by_dimension(pm.Table(np.hstack([latent, latent]))).suggested
    3
    """
    transformation = checked_transformation(level, ties)
    check_count("max_dims", max_dims, highest=MOST_TRIED_DIMS)
    check_count("permutations", permutations, lowest=5, highest=100_000)
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        power = weight_power(weights)
        chosen = d.weights if power is not None else chosen_weights(d, weights)
        model = NullModel.of(d, MapRecipe(transformation, power), chosen, sample, seed)
        objects = len(model.sample)
        dims = np.arange(1, max(1, min(max_dims, objects - 1)) + 1)
        stresses = model.stresses(dims.tolist(), permutations, executor)
        stresses[0] = np.minimum(stresses[0], model.best_stresses(dims.tolist()))
    # A map is also one in any more dimensions, whatever the search there found.
    stresses = np.minimum.accumulate(stresses, axis=1)
    most = max(2, model.observed_pairs() // (transformation.least_quotient * objects))
    suggested, reason = _suggest(stresses[0, :most], stresses[1:, :most])
    text = f"Stress by dimension comes from a random sample of {objects:,} objects."
    return StressByDimension(
        dims=dims,
        stress=stresses[0],
        chance=stresses[1:].mean(axis=0),
        chance_low=np.quantile(stresses[1:], 0.05, axis=0),
        suggested=suggested,
        reason=reason,
        level=level,
        objects=objects,
        sampled=model.sample.is_partial,
        notes=model.sample.notes("dimensions", text),
    )


def choose_dims(
    d: Dissimilarities, *, level: str, ties: str, weights: Any, seed: int
) -> tuple[int, Note]:
    """Return the number of dimensions for ``dims="auto"``, and a note that says why."""
    found = stress_by_dimension(d, level=level, ties=ties, weights=weights, seed=seed)
    sample = f" (judged on a sample of {found.objects:,} objects)" if found.sampled else ""
    text = (
        f"The map has {counted(found.suggested, 'dimension')}, {found.reason}{sample}. See `dims`."
    )
    return found.suggested, Note("auto-dims", text)


def _suggest(stress: Floats, random: Floats) -> tuple[int, str]:
    def gains(stresses: Floats) -> Floats:
        return -np.diff(np.log(np.maximum(stresses, PERFECT)))

    def fewest(bound: float) -> int:
        return int(np.flatnonzero(stress <= bound).min(initial=len(stress))) + 1

    gain, by_chance = gains(stress), gains(random)
    beyond = gain > by_chance.mean(axis=0) + _DEVIATIONS * by_chance.std(axis=0) + _LEAST_GAIN
    beyond[fewest(_EXCELLENT) - 1 :] = False
    following = np.append(gain[1:], 0 if stress[-1] <= PERFECT else np.inf)
    large = np.log(np.where(stress[:-1] > _GOOD, _LARGE_CUT, _CUT_OF_GOOD))
    elbows = np.flatnonzero(beyond & (gain >= np.maximum(_ELBOW * following, large)))
    if len(elbows):
        return int(elbows[-1]) + 2, "after which further ones gain much less"
    last = int(np.flatnonzero(beyond).max(initial=-1)) + 2
    bound = _FAIR if beyond.any() else _GOOD
    if beyond.any() and last < fewest(bound):
        return last, "the last that lowers stress clearly more than it does on random data"
    if fewest(bound) <= len(stress):
        return fewest(bound), f"the fewest with a stress of at most {bound}"
    return min(2, len(stress)), "since none lowers stress clearly more than it does on random data"
