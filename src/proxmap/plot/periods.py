"""A panel through time: its ranks, and its paths on the map."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from proxmap.analysis.result import Analysis
from proxmap.core.arrays import Floats
from proxmap.errors import InputError
from proxmap.plot.labelling import Tag
from proxmap.plot.legends import line_key
from proxmap.plot.looks import current, styled
from proxmap.plot.panel import Panel, name_room, part_of, room_for
from proxmap.plot.plane import Plane
from proxmap.plot.ranks import ALL_UP_TO, row_pitch
from proxmap.plot.style import FAINT, INK, MUTED, SMALL, Series, fitted
from proxmap.ranking.result import Ranking
from proxmap.scaling.result import Map

# So many climbers and fallers get a colour; of too long a list, so many leaders are drawn.
_MARKED, _LEADERS = 3, 40
_MOST_NAMED, _MOST_PATHS, _KEYED_PERIODS = 60, 1000, 12


@styled
def draw_ranks_over_time(result: Analysis | Ranking, ax: Axes | None = None) -> Axes:
    """Draw each object's rank in each period as a line, with the longest moves in colour.

    Above 120 objects it follows the best 40 of the last period.

    Parameters
    ----------
    result : Analysis or Ranking
        Of a panel.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.plot.ranks_over_time(pm.hellwig(pm.example("regions-years"))).get_title("left")
    "Ranks by Hellwig's measure"
    """
    ranking = part_of(result, Ranking, "ranking", "no ranking: ask for one with `rank` or `costs`")
    trends = ranking.by_period()
    is_cut = len(trends.objects) > ALL_UP_TO
    shown = trends.order[: _LEADERS if is_cut else None]
    ranks, gains = trends.ranks[shown], np.nan_to_num(trends.rank_changes[shown])
    places = _untied(ranks)
    depth = _LEADERS if is_cut else int(np.nanmax(places))
    colours = np.full(len(shown), FAINT)
    rising, falling = current().contrast()
    for colour, sizes in (rising, gains), (falling, -gains):
        longest = np.argsort(-sizes, kind="stable")[:_MARKED]
        colours[longest[sizes[longest] > 0]] = colour
    ends = [
        {
            row: f"{trends.objects[shown[row]]}  #{ranks[row, end]:.0f}"
            for row in np.flatnonzero(places[:, end] <= depth)
        }
        for end in (0, -1)
    ]
    room = room_for([*ends[0].values(), *ends[1].values()]) + 4
    caption = "Ranks within each period. Tied objects stand one below the other."
    caption += f" The best {_LEADERS} of {len(trends.objects):,} objects are followed." * is_cut
    keys = [
        (line_key(c, linewidth=1.5), f"Longest {x}")
        for c, x in ((rising, "climbs"), (falling, "falls"))
        if c in colours
    ]
    count = len(trends.periods)
    panel = Panel(
        ax,
        f"Ranks by {ranking.name}",
        caption,
        size=(float(np.clip(45 * count, 180, 420)), max(row_pitch(depth) * depth, 60)),
        left=room,
        right=room,
        top=room_for(trends.periods),
        bottom=4,
        legend=keys,
    )
    panel.name_axes(None, None)
    panel.name_columns(trends.periods)
    panel.ax.set_ylim(depth + 0.5, 0.5)
    size = min(SMALL, panel.size[1] / depth / 1.15)
    for line, colour in zip(places, colours.tolist(), strict=True):
        width, layer = (0.7, 2) if colour == FAINT else (1.5, 3)
        panel.ax.plot(
            line, "o-", color=colour, linewidth=width, markersize=1.5 + width, zorder=layer
        )
    for names, end, spot, side in (ends[0], 0, 0, "right"), (ends[1], -1, count - 1, "left"):
        beside = panel.shifted(panel.ax.transData, -6 if side == "right" else 6, 0)
        for row, name in names.items():
            colour = INK if colours[row] == FAINT else str(colours[row])
            text = fitted(name, name_room(), size)
            panel.write(
                (spot, places[row, end]), text, size, colour, ha=side, va="center", transform=beside
            )
    return panel.ax


def _untied(ranks: Floats) -> Floats:
    """Give tied objects the places that their shared rank stands for."""
    earlier = np.tril(np.ones((len(ranks), len(ranks)), dtype=bool), -1)
    return ranks + ((ranks[:, None] == ranks) & earlier[..., None]).sum(axis=1)


@styled
def draw_paths(
    result: Analysis | Map, ax: Axes | None = None, *, axes: Sequence[int] = (0, 1)
) -> Axes:
    """Draw the map of a panel, with each object's periods joined by its path.

    Above 1,000 objects it joins those that move the farthest.

    Parameters
    ----------
    result : Analysis or Map
        Of a panel.
    ax : matplotlib.axes.Axes, optional
    axes : pair of int
        The dimensions to show, counted from 0.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.plot.paths(pm.classical(pm.example("regions-years"))).get_title("left")
    'Paths of 24 objects in 4 periods'
    """
    found = part_of(result, Map, "map")
    table = (
        result.table
        if isinstance(result, Analysis)
        else getattr(found.dissimilarities, "table", None)
    )
    if table is None or (panel := table.panel) is None:
        raise InputError("Paths need the map of a panel. Name its column of periods in `period`.")
    count = len(panel.periods)
    bands = np.array_split(np.arange(count), min(count, _KEYED_PERIODS))
    series = [
        Series(
            " to ".join(dict.fromkeys(panel.periods.take(band[[0, -1]]))),
            shade,
            "o",
            np.flatnonzero(np.isin(panel.period_of, band)),
            is_group=False,
        )
        for band, shade in zip(bands, current().steps(len(bands)), strict=True)
    ]
    caption = f"Stress-1 {found.stress1:.3f}. A line joins an object's periods, named at the last."
    caption += f" Only the {_MOST_PATHS:,} longest are drawn." * (len(panel.objects) > _MOST_PATHS)
    plane = Plane(ax, found, series, f"Paths of {panel}", caption, axes=axes, legend_title="Period")
    plane.diameter, plane.radius = 0.8 * plane.diameter, 0.8 * plane.radius
    segments, owners = plane.points[panel.steps], panel.object_of[panel.steps[:, 0]]
    lengths = np.bincount(
        owners, np.hypot(*(segments[:, 1] - segments[:, 0]).T), len(panel.objects)
    )
    longest = np.lexsort((panel.objects.ranks, -lengths))
    plane.draw_lines(segments[np.isin(owners, longest[:_MOST_PATHS])], MUTED, 0.6)
    last = count - 1 - (panel.rows[:, ::-1] >= 0).argmax(axis=1)
    plane.tags += [
        Tag(panel.objects[at], plane.points[panel.rows[at, last[at]]], "object", INK, SMALL)
        for at in longest[:_MOST_NAMED]
    ]
    return plane.finish_naming([], len(panel.objects))
