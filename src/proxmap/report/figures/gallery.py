"""Which figures an analysis gets, and writing them to files."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from proxmap.analysis.result import Analysis
from proxmap.core.progress import report
from proxmap.errors import check_choice
from proxmap.report.figures import fit, group_maps, maps, matrices, ranking, trees
from proxmap.report.figures.fit import draw_source_stress, draw_source_weights
from proxmap.report.figures.formats import FIGURE_FORMATS
from proxmap.report.figures.panel import Sheet, blank_axes
from proxmap.report.figures.style import FAMILY

Drawer = Callable[[Analysis, Axes], Axes]
DPI = 200

_SETTINGS = {
    "pdf.fonttype": 42,  # TrueType, which journals ask for
    "svg.fonttype": "none",  # Text stays editable.
    "svg.hashsalt": "proxmap",
    "text.hinting": "no_hinting",
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_SVG_FONT = re.compile(f"""(<text [^>]*'{FAMILY}')""".encode())
_settings_lock = threading.Lock()


class Picture(NamedTuple):
    """A figure as the page shows it, with its size in inches and its title and caption."""

    name: str
    png: bytes
    width: float
    height: float
    description: str


def write_figures(
    analysis: Analysis, folder: str | PathLike[str], format: str = "png"
) -> list[Picture]:
    """Write every figure of an analysis into a folder, and return them for the page.

    The same analysis gives the same bytes, whatever matplotlib's settings are.
    """
    check_choice("figure_format", format, FIGURE_FORMATS)
    Path(folder).mkdir(parents=True, exist_ok=True)
    pictures, vectors = _drawn(analysis, format)
    for picture in pictures:
        content = vectors.get(picture.name, picture.png)
        Path(folder, f"{picture.name}.{format}").write_bytes(content)
    return pictures


def draw_pictures(analysis: Analysis) -> list[Picture]:
    """Draw every figure of an analysis, in memory."""
    return _drawn(analysis, "png")[0]


def _drawn(analysis: Analysis, format: str) -> tuple[list[Picture], dict[str, bytes]]:
    drawers = dict([*_of_map(analysis), *_of_groups(analysis), *_of_fit(analysis)])
    encoding, vectors = [], {}
    # Compression releases the interpreter, so it runs while the next figure is drawn.
    with own_settings(), ThreadPoolExecutor(1) as encoder:
        for done, (name, draw) in enumerate(drawers.items()):
            report("Drawing figures", done, len(drawers))
            ax = draw(analysis, blank_axes())
            pixels = pixels_of(ax)
            caption = ax.texts[0].get_text().replace("\n", " ")
            details = pixels.width / DPI, pixels.height / DPI, f"{ax.get_title('left')}. {caption}"
            encoding.append((name, encoder.submit(as_png, pixels), details))
            if format != "png":
                vectors[name] = as_vector(ax, format)
    report("Drawing figures", len(drawers), len(drawers))
    return [Picture(name, png.result(), *details) for name, png, details in encoding], vectors


def _of_map(analysis: Analysis) -> Iterator[tuple[str, Drawer]]:
    yield "map", maps.draw_map
    if analysis.map.dims > 2:
        yield "map_1_3", partial(maps.draw_map, axes=(0, 2))
        yield "map_2_3", partial(maps.draw_map, axes=(1, 2))
    if analysis.by and analysis.groups and len(analysis.groups.grouping.names) > 1:
        yield "map_groups", partial(maps.draw_map, groups=analysis.groups.grouping, variables=False)
    if analysis.species and analysis.map.dims > 1:
        yield "species", maps.draw_species
    if analysis.regions:
        yield "regions", maps.draw_regions
    if individual := analysis.individual:
        yield "map_indscal", lambda _, ax: maps.draw_map(individual, ax)
        if individual.dims > 1:
            yield "source_weights", draw_source_weights
        yield "source_stress", draw_source_stress


def _of_groups(analysis: Analysis) -> Iterator[tuple[str, Drawer]]:
    findings = analysis.groups
    if findings and len(findings.tree.arcs):
        yield "dendrite_map", group_maps.draw_dendrite_map
        yield "dendrite", trees.draw_dendrite
        yield "arcs", trees.draw_arcs
    if findings and findings.balls:
        yield "balls", group_maps.draw_balls
    if len(analysis.labels) > 2:
        yield "czekanowski", matrices.draw_czekanowski
    assessment = findings.assessment if findings else None
    if assessment and assessment.columns and len(assessment.names) > 1:
        yield "profiles", matrices.draw_profiles
    if analysis.ranking:
        yield "ranking", ranking.draw_ranking


def _of_fit(analysis: Analysis) -> Iterator[tuple[str, Drawer]]:
    if analysis.diagnostics:
        yield "shepard", fit.draw_shepard
        yield "object_stress", fit.draw_object_stress
    if analysis.dimensions:
        yield "dimensions", fit.draw_dimensions
    if analysis.eigenvalues is not None:
        yield "eigenvalues", fit.draw_eigenvalues


@contextmanager
def own_settings() -> Iterator[None]:
    """Draw under matplotlib's defaults, and then put the user's settings back."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    settings: Any = defaults | _SETTINGS
    with _settings_lock, matplotlib.rc_context(settings), warnings.catch_warnings():
        # A sign that no installed font has is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def pixels_of(ax: Axes) -> Image.Image:
    """Draw the figure of some axes."""
    sheet = _sheet(ax)
    sheet.set_dpi(DPI)
    canvas = FigureCanvasAgg(sheet)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba()))


def as_png(pixels: Image.Image) -> bytes:
    """Compress a picture."""
    file = io.BytesIO()
    pixels.convert("RGB").save(file, "png", compress_level=3, dpi=(DPI, DPI))
    return file.getvalue()


def in_few_colours(png: bytes) -> bytes:
    """Reduce a picture to 256 colours, and so to about a third of its size."""
    file = io.BytesIO()
    Image.open(io.BytesIO(png)).quantize(method=Image.Quantize.FASTOCTREE).save(file, "png")
    return file.getvalue()


def as_vector(ax: Axes, format: str) -> bytes:
    """Return the figure of some axes as "svg" or "pdf"."""
    file = io.BytesIO()
    _sheet(ax).savefig(file, format=format, dpi=300, metadata=_UNDATED[format])
    if format == "svg":
        # A viewer without the font would fall back on one with serifs.
        return _SVG_FONT.sub(rb"\1, Verdana, sans-serif", file.getvalue())
    return file.getvalue()


def _sheet(ax: Axes) -> Sheet:
    assert isinstance(ax.figure, Sheet)
    return ax.figure
