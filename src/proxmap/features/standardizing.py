"""Putting features on a common scale."""

from typing import Any, NamedTuple

import numpy as np

from proxmap.errors import InputError, listed
from proxmap.features.columns import ROUNDING, Moments, median_deviations, moments
from proxmap.model.arrays import Floats
from proxmap.model.labels import Labels
from proxmap.model.notes import Note
from proxmap.model.ties import TIE

STANDARDIZATIONS = ("auto", "zscore", "range", "robust", "mean", "max", "none")
#: Those that subtract a centre.
CENTRING = ("zscore", "range", "robust")
#: A column so many of its spreads away from 0 loses digits if it is scaled without centring.
FAR = 1000


class Scales(NamedTuple):
    """A cell x becomes (x − centre) / divisor. A column with no scale has an infinite divisor."""

    centres: Floats
    divisors: Floats
    notes: tuple[Note, ...] = ()


def fit_scales(values: Any, columns: Labels, standardize: str) -> Scales:
    """Fit a standardisation, other than "auto", to the columns of a dense or sparse matrix."""
    if standardize == "none" or not columns:
        return Scales(np.zeros(len(columns)), np.ones(len(columns)))
    figures = moments(values)
    if standardize in ("mean", "max"):
        return _ratios(figures, columns, standardize)
    if standardize == "zscore":
        scales = Scales(figures.mean, figures.sd)
    elif standardize == "range":
        scales = Scales(figures.lowest, figures.highest - figures.lowest)
    else:
        scales = _robust(values, figures, columns)
    return scales._replace(divisors=np.where(figures.constant, np.inf, scales.divisors))


def _robust(values: Any, figures: Moments, columns: Labels) -> Scales:
    medians, typical, mean = median_deviations(values)
    flat = (typical <= ROUNDING * np.abs(medians)) & ~figures.constant
    if not flat.any():
        return Scales(medians, typical)
    text = (
        f"Most values are equal in {listed(columns.take(np.flatnonzero(flat)))}, so the mean "
        "distance from the median stands in for a MAD of 0; `standardize` has other choices."
    )
    return Scales(medians, np.where(flat, mean, typical), (Note("zero-mad", text),))


def _ratios(figures: Moments, columns: Labels, standardize: str) -> Scales:
    base, bases = ("mean", figures.mean) if standardize == "mean" else ("maximum", figures.highest)
    remedy = "Set `standardize` to zscore or range."
    signed = figures.lowest < 0
    if (vanishing := signed & (np.abs(bases) <= TIE * figures.peak)).any():
        names = listed(columns.take(np.flatnonzero(vanishing)))
        raise InputError(f"The {base} of {names} is 0, so nothing can be divided by it. {remedy}")
    divisors = np.where(figures.peak > 0, np.abs(bases), np.inf)
    if not signed.any():
        return Scales(np.zeros(len(columns)), divisors)
    text = (
        f"There are negative values in {listed(columns.take(np.flatnonzero(signed)))}, so a ratio "
        f"to the {base} is no common scale. {remedy}"
    )
    return Scales(np.zeros(len(columns)), divisors, (Note("negative-ratios", text),))
