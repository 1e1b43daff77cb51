"""Scoring anyone's map: the public call, and the checks that maps share with it."""

from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, as_floats
from proxmap.core.frames import is_frame
from proxmap.core.labels import Labels
from proxmap.core.table import Table, as_table
from proxmap.core.threads import using_threads
from proxmap.errors import InputError, check_choice
from proxmap.inputs import as_dissimilarities
from proxmap.scaling.fit import score
from proxmap.scaling.pairs import Pairs, chosen_weights
from proxmap.scaling.result import Fit, Map

LEVELS = ("ratio", "interval", "ordinal")
TIE_RULES = ("primary", "secondary")


def stress(
    data: Any,
    coordinates: Any,
    *,
    level: str = "ratio",
    ties: str = "primary",
    weights: Any = None,
    n_jobs: int | None = None,
) -> Fit:
    """Score anyone's map by one formula.

    Stress-1 is √(Σ (d − d̂)² / Σ d²), where d are the map's distances and the disparities d̂ their
    least-squares fit among the transformations of δ that the level allows. It does not depend on
    the map's size, position or rotation. Costs O(n²), and a sort of the pairs at ordinal level.

    Parameters
    ----------
    data : Dissimilarities, Table, array or data frame
        What was mapped. Missing pairs are left out.
    coordinates : array, data frame or Map of shape (n, dims)
        The map. Where both sides have labels, they are joined by label.
    level : {"ratio", "interval", "ordinal"}
        d̂ is bδ; a + bδ, increasing and not negative; or any non-decreasing function of δ.
    ties : {"primary", "secondary"}
        Whether tied dissimilarities may get different disparities at ordinal level, or may not.
    weights : matrix or float, optional
        The pairs' weights in `energy`, or a power of δ. Pairs of weight 0 enter no figure.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Fit
        Stress-1, stress-2, energy, R², the compression quotient and Kruskal's guide.

    Examples
    --------
    >>> import proxmap as pm
    >>> round(pm.stress(pm.Dissimilarities([3, 4, 5]), [[0, 0], [1, 0], [0, 1]]).stress1, 4)
    0.1001
    """
    check_level(level, ties)
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        points = checked_coordinates(coordinates, d.labels, "`coordinates`")
        pairs = Pairs(d, chosen_weights(d, weights))
        if pairs.survey.largest > 0 and not np.ptp(points, axis=0).any():
            raise InputError("All points of the map lie on one spot, so it has no stress.")
        return score(pairs, points, level, ties)


def check_level(level: str, ties: str) -> None:
    """Refuse an unknown level or tie rule."""
    check_choice("level", level, LEVELS)
    check_choice("ties", ties, TIE_RULES)


def checked_coordinates(given: Any, labels: Labels, what: str) -> Floats:
    """Return a user's coordinates with a row for each label, in the labels' order."""
    if is_frame(given) or isinstance(given, Table):
        table = as_table(given)
        given = table.values[labels.rows_in(table.labels, what)]
    elif isinstance(given, Map):
        given = given.coordinates[labels.rows_in(given.labels, what)]
    points = as_floats(given, what)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or len(points) != len(labels) or not points.size:
        raise InputError(
            f"{what} has shape {points.shape}, and needs a row for each of {len(labels):,} objects."
        )
    if (bad := np.flatnonzero(~np.isfinite(points).all(axis=1))).size:
        raise InputError(f"{what} has no finite position for {labels[bad[0]]!r}. Give it one.")
    return points
