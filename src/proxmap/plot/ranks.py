"""A ranking, with its classes and the range of each rank."""

import numpy as np
from matplotlib.axes import Axes

from proxmap.analysis.result import Analysis
from proxmap.analysis.tables import number
from proxmap.core.arrays import Integers
from proxmap.plot.legends import line_key, marker_key
from proxmap.plot.looks import current, styled
from proxmap.plot.panel import Panel, name_room, part_of, room_for
from proxmap.plot.style import GRID, INK, MUTED, SMALL, fitted, themed, width_of
from proxmap.ranking.result import Ranking
from proxmap.ranking.sensitivity import RankRanges

#: So many objects are all shown.
ALL_UP_TO = 120
_BEST, _WORST = 25, 15
_WIDTH = 150
_MOST_KEYS = 24
_PALE = "#b9c0c7"


@styled
def draw_ranking(result: Analysis | Ranking | RankRanges, ax: Axes | None = None) -> Axes:
    """Draw the scores as bars, coloured by class, and beside them the ranges of the ranks.

    Above 120 objects it shows the best 25 and the worst 15. Of a panel it shows the last period.

    Parameters
    ----------
    result : Analysis, Ranking or RankRanges
        A `Ranking` alone has no ranges.
    ax : matplotlib.axes.Axes, optional
        For the bars. The ranges go to the right of it.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.plot.ranking(pm.topsis(pm.Table([[1, 2], [3, 6], [2, 5]]))).get_title("left")
    'Ranking by TOPSIS'
    """
    ranges = result.rank_ranges if isinstance(result, Analysis) else None
    if isinstance(result, RankRanges):
        ranges = result
        result = result.ranking
    found = part_of(result, Ranking, "ranking", "no ranking: ask for one with `rank` or `costs`")
    objects, count = found.latest, len(found.latest)
    caption = f"{found.stated_directions()}."
    if count > ALL_UP_TO:
        objects = np.concatenate([objects[:_BEST], objects[-_WORST:]])
        caption += f" The best {_BEST} and the worst {_WORST} of {count:,} objects are shown."
    ranks = {i: f"  #{found.ranks[i]:,}" for i in objects.tolist()}
    names = [
        fitted(found.name_of(i), name_room() - width_of(rank, SMALL), SMALL) + rank
        for i, rank in ranks.items()
    ]
    classes = found.classes
    colours = current().steps(len(classes.names))
    sizes = np.bincount(classes.membership[found.latest], minlength=len(colours))
    keys = [
        (
            marker_key(colour, "s", markersize=6),
            f"{name}: {number(low)} to {number(high)} ({size:,})",
        )
        for colour, name, (low, high), size in zip(
            colours, classes.names, classes.bounds, sizes, strict=True
        )
    ][:: -1 - len(colours) // _MOST_KEYS]
    if ranges:
        keys.append((line_key(_PALE, linewidth=4), f"Weights ± {ranges.spread:.0%}"))
        keys.append((line_key(INK, linewidth=0.7), "Other methods"))
    panel = Panel(
        ax,
        f"Ranking by {found.name}" + (f" in {found.panel.periods[-1]}" if found.panel else ""),
        caption,
        size=(
            _WIDTH if ranges else 240,
            max(12 * len(keys), row_pitch(len(objects)) * len(objects), 80),
        ),
        left=room_for(names),
        twin=ranges is not None,
        legend=keys,
        legend_title="Class",
    )
    panel.draw_bars(found.scores[objects], [colours[c] for c in classes.membership[objects]])
    panel.name_rows(names)
    panel.name_axes("Score", None)
    if count > ALL_UP_TO:
        panel.ax.axhline(_BEST - 0.5, color=MUTED, linewidth=0.6, dashes=(4, 2.5))
    if ranges:
        _draw_ranges(panel, ranges, objects)
    return panel.ax


def row_pitch(count: int) -> float:
    """Return the height of a named row, in points: less in a long list, but still legible."""
    return float(np.clip(600 / count, 7, 9.5))


def _draw_ranges(panel: Panel, ranges: RankRanges, objects: Integers) -> None:
    rows, count = np.arange(len(objects)), len(ranges.ranking.latest)
    # Among thousands of ranks, a range would be too short to see.
    is_relative = count > ALL_UP_TO
    ax = panel.add_neighbour("Change of rank" if is_relative else "Rank")
    ends = ranges.weight_best, ranges.weight_worst, ranges.method_best, ranges.method_worst
    ranks = np.array([each[objects] for each in (ranges.ranks, *ends)])
    ranks = ranks - ranks[0] * is_relative
    low, high = ranks.min(), ranks.max()
    margin = 0.03 * (high - low) + (1 if is_relative else 0.2)
    ax.set(xlim=(low - margin, high + margin), ylim=panel.ax.get_ylim())
    ax.hlines(rows, low, high, themed(GRID), linewidth=0.4)
    ax.hlines(rows, ranks[1], ranks[2], _PALE, linewidth=4.5)
    ax.hlines(rows, ranks[3], ranks[4], themed(INK), linewidth=0.7)
    ax.plot(ranks[0], rows, "o", color=themed(INK), markersize=3, markeredgewidth=0)
    if not is_relative:
        ax.set_xticks([1, *(tick for tick in ax.get_xticks() if 0.1 * count + 1 < tick <= high)])
