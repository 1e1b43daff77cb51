"""How figures look: the caller's matplotlib style, and a palette and a width on top of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np
from matplotlib import colormaps, rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_hex
from matplotlib.font_manager import FontProperties, findfont, get_font

from proxmap.options import Settings
from proxmap.values import Palette

# Okabe and Ito's colours, then some of Tol's.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#000000", "#44aa99", "#cdbb2a"),
)
BLUE, RED = COLOURS[0], "#c44e00"
POINTS_PER_MM = 72 / 25.4
# A colour map with more colours is a scale, and no set.
_LONGEST_SET = 20
# Past this lightness, a marker vanishes on white paper.
_PALEST = 0.86

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class Look(NamedTuple):
    """What a figure takes from its surroundings when it is made."""

    font: str
    #: Figures are laid out in points for matplotlib's default font size, and enlarged by this.
    zoom: float
    #: The colour of text, if the style has one.
    ink: str | None
    paper: str
    #: A colour map's name, some colours, or colours by group.
    palette: Any
    #: The whole figure's width before it is enlarged, if that is fixed.
    width: float | None
    hide_labels: bool
    hide_captions: bool

    def colours(self, names: Sequence[str]) -> list[str]:
        """Give up to twelve groups a colour each. The usual ones follow a palette that runs out."""
        palette = Palette.read(self.palette or COLOURS)
        if _is_scale(palette):
            return list(map(to_hex, self.scale()(np.linspace(0, 1, len(names)))))
        if isinstance(palette, str):
            palette = colormaps[palette](np.arange(colormaps[palette].N))
        named = {n: to_hex(c) for n, c in palette.items()} if isinstance(palette, Mapping) else {}
        first = [] if named else list(map(to_hex, palette))
        spare = iter([*first, *(c for c in COLOURS if c not in (*first, *named.values()))] * 2)
        return [named.get(name) or next(spare) for name in names]

    def contrast(self) -> tuple[str, str]:
        """Return the colour of bars and lines, and that of the ones which stand out."""
        if not self.palette or isinstance(Palette.read(self.palette), Mapping):
            return BLUE, RED
        usual, marked = self.colours(["", ""])
        return usual, marked

    def steps(self, count: int) -> list[str]:
        """Colour some ordered classes, by default from light to dark."""
        palette = Palette.read(self.palette or {})
        if isinstance(palette, Mapping) or (count > len(COLOURS) and not _is_scale(palette)):
            return list(map(to_hex, colormaps["viridis_r"](np.linspace(0.06, 0.96, count))))
        return self.colours([""] * count)

    def scale(self) -> Colormap:
        """Return the colours of a quantity: the palette if it is a scale, or else the style's."""
        palette = Palette.read(self.palette)
        name = palette if _is_scale(palette) else rcParams["image.cmap"]
        steps = colormaps[name](np.linspace(0, 1, 64))
        visible = np.flatnonzero(steps[:, :3] @ (0.3, 0.59, 0.11) <= _PALEST)
        return LinearSegmentedColormap.from_list("proxmap", steps[visible[0] : visible[-1] + 1])


def _is_scale(palette: Any) -> bool:
    return isinstance(palette, str) and colormaps[palette].N > _LONGEST_SET


_asked: ContextVar[Mapping[str, Any]] = ContextVar("asked")
_held: ContextVar[Look] = ContextVar("held")


@contextmanager
def look(
    *, palette: Any = None, width: float | None = None, hide_captions: bool = False
) -> Iterator[None]:
    """Set the palette and the width of the figures that are drawn inside a ``with`` block.

    They override an analysis's `palette` and `figure_width`, and matplotlib's style.

    Parameters
    ----------
    palette : str, sequence of colours, or mapping of group to colour, optional
        A text is the name of a matplotlib colour map, such as "Dark2" or "cividis".
    width : float, optional
        In millimetres. Text keeps its size, and the figure is laid out anew around it. Axes that
        you give keep their size.
    hide_captions : bool
        Whether to leave out titles and captions, for a journal that sets its own.

    Examples
    --------
    >>> import proxmap as pm
    >>> with pm.plot.look(palette="Dark2", width=85):
    ...     ax = pm.plot.map(pm.mds(pm.Dissimilarities([3, 4, 5])))
    >>> round(ax.figure.get_figwidth() * 25.4)
    85
    """
    asked = Settings(palette=palette, figure_width=width, hide_captions=hide_captions).given()
    with _set(_asked, {**_asked.get({}), **asked}):
        yield


def current(result: Any = None) -> Look:
    """Return the look of the figure that is being drawn, or else of a new one of some result."""
    if (held := _held.get(None)) is not None:
        return held
    settings = getattr(result, "settings", None)
    asked = {**(settings.given() if isinstance(settings, Settings) else {}), **_asked.get({})}
    zoom = rcParams["font.size"] / rcParamsDefault["font.size"]
    width = 72 * rcParams["figure.figsize"][0] if is_styled("figure.figsize") else None
    width = asked["figure_width"] * POINTS_PER_MM if "figure_width" in asked else width
    cycle = rcParams["axes.prop_cycle"].by_key().get("color")
    paper = rcParams["axes.facecolor"]
    return Look(
        font=get_font(findfont(FontProperties())).family_name,
        zoom=zoom,
        ink=to_hex(rcParams["text.color"]) if is_styled("text.color") else None,
        paper="#ffffff" if paper == "none" else to_hex(paper),
        palette=asked.get("palette", cycle if is_styled("axes.prop_cycle") else None),
        width=width and width / zoom,
        hide_labels="hide_labels" in asked,
        hide_captions="hide_captions" in asked,
    )


def is_styled(setting: Any) -> bool:
    """Whether the caller has changed one of matplotlib's settings."""
    return bool(rcParams[setting] != rcParamsDefault[setting])


def holding(held: Look) -> Any:
    """Keep to one look inside a ``with`` block, whatever the style has become."""
    return _set(_held, held)


def styled(draw: Callable[Arguments, Axes]) -> Callable[Arguments, Axes]:
    """Let a figure follow the options of the analysis that it draws."""

    @wraps(draw)
    def draw_in_style(*arguments: Arguments.args, **options: Arguments.kwargs) -> Axes:
        with holding(current(arguments[0] if arguments else options.get("result"))):
            return draw(*arguments, **options)

    return draw_in_style


@contextmanager
def _set(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
