"""Turning similarities into dissimilarities."""

import math
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np

from proxmap.errors import InputError, check_choice
from proxmap.model import matrices
from proxmap.model.arrays import Floats
from proxmap.model.dissimilarities import Dissimilarities, labelled_matrix
from proxmap.model.labels import Labels
from proxmap.model.notes import Note
from proxmap.runtime.memory import require_memory

# Each rule's formula, as text and as a function of the similarities and the top of their scale.
_RULES: dict[str, tuple[str, Callable[[Floats, float], Floats]]] = {
    "subtract": ("{top} − s", lambda s, top: top - s),
    "sqrt": ("√(1 − {share})", lambda s, top: np.sqrt(1 - s / top)),
    "correlation": ("√(2 (1 − {share}))", lambda s, top: np.sqrt(2 * (1 - s / top))),
    "reciprocal": ("{top} / s", lambda s, top: top / s),
    "log": ("−log({share})", lambda s, top: np.log(top) - np.log(s)),
}
SIMILARITY_RULES = tuple(_RULES)
# Correlations computed in single precision overshoot 1 by about this much.
_ROUNDING = 1e-6


def from_similarities(
    matrix: Any,
    rule: str = "subtract",
    *,
    top: float | None = None,
    labels: Iterable[object] | None = None,
    asymmetry: str | None = None,
) -> Dissimilarities:
    """Convert similarities, where more means alike, to dissimilarities.

    Costs time and memory in proportion to the number of pairs.

    Parameters
    ----------
    matrix : array or data frame of shape (n, n), or array of shape (n (n − 1) / 2,)
        The similarities s: a square, either triangle, or the upper triangle row by row. NaN is a
        missing pair. The diagonal counts only towards the default `top`.
    rule : {"subtract", "sqrt", "correlation", "reciprocal", "log"}, default "subtract"
        In that order: top − s, √(1 − s / top), √(2 (1 − s / top)), top / s and −log(s / top).
    top : float, optional
        The similarity of identical objects, such as 7 on a scale of 1 to 7. By default the
        largest value in the matrix for "subtract", and 1 for the other rules.
    labels : sequence of length n, optional
        Names of the objects.
    asymmetry : {"mean", "lower", "upper"}, optional
        What to take where the two cells of a pair differ by more than 2%.

    Returns
    -------
    Dissimilarities
        With a note that gives the formula.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.from_similarities([6, 2, 3], top=7).condensed()
    array([1., 5., 4.])
    """
    check_choice("rule", rule, SIMILARITY_RULES)
    array, names, notes = labelled_matrix(matrix, labels)
    pairs = array
    if array.ndim == 2:
        what = f"Converting the similarities of {len(names):,} objects"
        require_memory(32 * array.size, what, "Pass one triangle, condensed.")
        pairs, repairs = matrices.reconcile(array, names, asymmetry)
        notes += repairs
    _refuse(np.isinf(pairs), pairs, names, "Give a finite number, or leave the pair missing.")
    highest = _top(array, rule, top)
    if rule in ("reciprocal", "log"):
        remedy = f"The rule {rule} needs similarities above 0; subtract takes any."
        _refuse(pairs <= 0, pairs, names, remedy)
    if rule != "reciprocal":
        remedy = f"That is above {highest:g}. Set `top` to the highest value of the scale."
        _refuse(pairs > highest + _ROUNDING * abs(highest), pairs, names, remedy)
        pairs = np.minimum(pairs, highest)
    converted = Dissimilarities(_RULES[rule][1](pairs, highest), names)
    # Replaces the warning that these may be similarities, which no longer applies.
    converted.notes = (*notes, _conversion_note(rule, highest, guessed=top is None))
    return converted


def largest_similarity(array: Floats) -> float:
    """Return the largest finite value, or 0 where there is none."""
    finite = array[np.isfinite(array)]
    return float(finite.max()) if finite.size else 0.0


def _top(array: Floats, rule: str, top: object) -> float:
    if top is None:
        return largest_similarity(array) if rule == "subtract" else 1.0
    if not isinstance(top, Real) or not math.isfinite(top):
        raise InputError(f"`top` must be a finite number, not {top!r}.")
    if rule != "subtract" and float(top) <= 0:
        raise InputError(f"`top` must be above 0 for the rule {rule}, not {top!r}.")
    return float(top)


def _refuse(wrong: np.ndarray, pairs: Floats, labels: Labels, remedy: str) -> None:
    if wrong.any():
        first = int(wrong.argmax())
        name = matrices.pair_name(labels, first)
        raise InputError(f"The similarity of {name} is {pairs[first]:g}. {remedy}")


def _conversion_note(rule: str, top: float, guessed: bool) -> Note:
    formula = _RULES[rule][0].format(top=f"{top:g}", share="s" if top == 1 else f"s / {top:g}")
    guess = f", where {top:g} is the largest value; `top` sets another"
    text = f"Similarities s became {formula}{guess if guessed and rule == 'subtract' else ''}."
    return Note("similarities", text)
