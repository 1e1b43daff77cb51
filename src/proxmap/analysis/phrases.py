"""Figures and lists as the verdict writes them."""

from collections.abc import Sequence


def joined(names: Sequence[str], limit: int = 5) -> str:
    """Join names as prose: "a, b and c", or the first few and a count of the rest."""
    shown = [*names[:limit], f"{len(names) - limit:,} more"] if len(names) > limit else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def percent(share: float) -> str:
    """Write a share, never rounding a part to nothing or to the whole."""
    if share > 0.995:
        return "100%" if share > 1 - 1e-9 and share < 1.005 else _near_whole(share)
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.{1 if share < 0.0095 else 0}%}"


def p_equals(p_value: float) -> str:
    """Write a p-value to three decimals, or to one digit if it is smaller."""
    return f"p = {p_value:.3f}" if p_value >= 0.001 else f"p = {p_value:.1g}"


def amount(value: float) -> str:
    """Write a distance to three digits, in full where that is readable."""
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:.3g}"


def _near_whole(share: float) -> str:
    return "over 99%" if share < 1 else f"{share:.0%}"
