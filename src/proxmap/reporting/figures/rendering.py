"""Figures as PNG, SVG or PDF bytes that depend on nothing but the figure."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from proxmap.reporting.figures.lettering import FAMILY
from proxmap.reporting.figures.panel import Sheet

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
