"""The figures of an analysis, as files and as pictures for the page."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image

from proxmap import plot
from proxmap.analysis.pipeline import sections_of
from proxmap.analysis.result import Analysis
from proxmap.analysis.section import by_tier
from proxmap.core.progress import report
from proxmap.core.result import Note
from proxmap.errors import listed
from proxmap.plot.looks import current, holding
from proxmap.plot.panel import Sheet, blank_axes
from proxmap.plot.style import FAMILY, without_font

DPI = 200
# What journals ask for. A figure of a chosen width is meant for one.
_PRINT_DPI = 300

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
    """A figure as the page shows it: its size in inches, its title and caption, and all texts."""

    name: str
    png: bytes
    width: float
    height: float
    description: str
    texts: tuple[str, ...] = ()


def write_figures(
    analysis: Analysis, folder: str | PathLike[str], format: str = "png"
) -> list[Picture]:
    """Write every figure of an analysis into a folder, and return them for the page.

    The same analysis gives the same bytes, whatever matplotlib's settings are.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    pictures, vectors = _drawn(analysis, format)
    for picture in pictures:
        content = vectors.get(picture.name, picture.png)
        Path(folder, f"{picture.name}.{format}").write_bytes(content)
    return pictures


def draw_pictures(analysis: Analysis) -> list[Picture]:
    """Draw every figure of an analysis, in memory."""
    return _drawn(analysis, "png")[0]


def figure_notes(analysis: Analysis, pictures: Sequence[Picture]) -> list[Note]:
    """Say where the figures fall short: in signs that no font has, and in width."""
    notes, asked = [], analysis.settings.figure_width
    with own_settings():
        signs = without_font("".join(text for each in pictures for text in each.texts))
    if signs:
        text = (
            f"No font at hand has {listed(signs)}, which the figures show as boxes. Install a Noto "
            "Sans font for the script, or set `figure_format` to svg, whose viewer sets the text."
        )
        notes.append(Note("missing-font", text))
    widths = {each.name: each.width * 25.4 for each in pictures}
    if wide := [f"{name} ({mm:.0f} mm)" for name, mm in widths.items() if asked and mm > asked + 1]:
        text = f"Wider than `figure_width`, at which their text would be too small: {listed(wide)}."
        notes.append(Note("wide-figures", text))
    return notes


def figure_bytes(name: str, subject: Any, format: str) -> bytes:
    """Draw one figure of `proxmap.plot` as the content of a file."""
    with own_settings():
        ax = getattr(plot, name)(subject, blank_axes())
        return as_png(pixels_of(ax)) if format == "png" else as_vector(ax, format)


def _drawn(analysis: Analysis, format: str) -> tuple[list[Picture], dict[str, bytes]]:
    figures = by_tier(
        figure for section in sections_of(analysis) for figure in section.figures(analysis)
    )
    encoding, vectors, dpi = [], {}, _PRINT_DPI if analysis.settings.figure_width else DPI
    # Compression releases the interpreter, so it runs while the next figure is drawn.
    with own_settings(), holding(current(analysis)), ThreadPoolExecutor(1) as encoder:
        for done, (name, function, options, subject, _) in enumerate(figures):
            report("Drawing figures", done, len(figures))
            draw = getattr(plot, function or name)
            ax = draw(analysis if subject is None else subject, blank_axes(), **options)
            pixels = pixels_of(ax, dpi)
            words = f"{ax.get_title('left')}. {ax.texts[0].get_text()}".replace("\n", " ")
            texts = tuple(text.get_text() for text in ax.figure.findobj(Text) if text.get_visible())
            details = pixels.width / dpi, pixels.height / dpi, words, texts
            encoding.append((name, encoder.submit(as_png, pixels, dpi), details))
            if format != "png":
                vectors[name] = as_vector(ax, format)
    report("Drawing figures", len(figures), len(figures))
    return [Picture(name, png.result(), *details) for name, png, details in encoding], vectors


@contextmanager
def own_settings() -> Iterator[None]:
    """Draw under matplotlib's defaults, and then put the user's settings back."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    settings: Any = defaults | _SETTINGS
    with _settings_lock, matplotlib.rc_context(settings), warnings.catch_warnings():
        # `figure_notes` says so once for all.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def pixels_of(ax: Axes, dpi: int = DPI) -> Image.Image:
    """Draw the figure of some axes."""
    sheet = _sheet(ax)
    sheet.set_dpi(dpi)
    canvas = FigureCanvasAgg(sheet)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba()))


def as_png(pixels: Image.Image, dpi: int = DPI) -> bytes:
    """Compress a picture."""
    file = io.BytesIO()
    pixels.convert("RGB").save(file, "png", compress_level=3, dpi=(dpi, dpi))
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
