"""Figures and lists as the verdict writes them."""

from collections.abc import Sequence

import numpy as np

from proxmap.core.arrays import TIE, Floats
from proxmap.core.labels import Labels


def joined(names: Sequence[str], limit: int = 5) -> str:
    """Join names as prose: "a, b and c", or the first few and a count of the rest."""
    shown = list(names)
    if len(names) > limit + 1:
        shown[limit:] = [f"{len(names) - limit:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def named(label: str, noun: str = "object") -> str:
    """Keep a label that is a number from being read as a figure."""
    return f"{noun} {label}" if label.isdigit() else label


def foremost(figures: Floats, labels: Labels) -> int:
    """Return whom to name for the largest figure. Rounding breaks no tie; the labels do."""
    return int(np.lexsort((labels.ranks, -figures.round(6)))[0])


def capitalised(text: str) -> str:
    """Begin a text with a capital, and leave the names in it as they are."""
    return text[0].upper() + text[1:]


def percent(share: float) -> str:
    """Write a share, never rounding a part to nothing or to the whole."""
    if 0.995 <= share < 1 - TIE:
        return "over 99%"
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.0095 else f"{share:.0%}"


def p_equals(p_value: float) -> str:
    """Write a p-value to three decimals, or to one digit if it is smaller."""
    return f"p = {p_value:.3f}" if p_value >= 0.001 else f"p = {p_value:.1g}"
