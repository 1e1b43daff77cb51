"""A renderer that sets plain text from letter outlines that it keeps.

Matplotlib shapes each text twice and loads each letter anew, which was 40% of all drawing.
"""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.ft2font import FT2Font, Kerning, LoadFlags
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from proxmap.model.arrays import Floats
from proxmap.reporting.figures.lettering import FAMILY

# Latin, Greek and Cyrillic letters that need no shaping, and the signs in our own captions.
_PLAIN = re.compile("[ -~\xa1-\xac\xae-\u017f\u0391-\u03a1\u03a3-\u03ce\u0400-\u045f–’…−]+")
_EM = 100

Face = tuple[str, str | int]


class _Outline(NamedTuple):
    vertices: Floats
    codes: np.ndarray
    advance: float


class Typesetter(RendererAgg):
    """Draws as Agg does. Any text that is not plain, or not in our font, is left to Agg."""

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        """Measure a text in pixels."""
        if ismath or (line := _line_of(s, prop)) is None:
            return super().get_text_width_height_descent(s, prop, ismath)
        scale, heights = self._scale(prop), line.vertices[:, 1]
        low, high = heights.min(initial=0), heights.max(initial=0)
        return line.advance * scale, (high - low) * scale, -low * scale

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        """Draw a text whose baseline starts x pixels from the left and y from the top."""
        if ismath or (line := _line_of(s, prop)) is None:
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
            return
        # A baseline on a whole pixel keeps the letters crisp.
        place = Affine2D().scale(self._scale(prop)).rotate_deg(angle)
        place.translate(round(x), round(self.height - y))
        gc.set_linewidth(0)
        gc.set_snap(False)
        self.draw_path(gc, Path(line.vertices, line.codes), place, gc.get_rgb())

    def _scale(self, prop: FontProperties) -> float:
        return float(self.points_to_pixels(prop.get_size_in_points())) / _EM


def _line_of(text: str, prop: FontProperties) -> _Outline | None:
    if prop.get_family() != [FAMILY] or not _PLAIN.fullmatch(text):
        return None
    return _line(text, (prop.get_style(), prop.get_weight()))


@lru_cache(2048)
def _line(text: str, face: Face) -> _Outline:
    pen, pieces = 0.0, []
    letters = [_letter(sign, face) for sign in text]
    for letter, sign, following in zip(letters, text, f"{text[1:]} ", strict=True):
        pieces.append(np.add(letter.vertices, (pen, 0)))
        pen += letter.advance + _kerning(sign, following, face)
    return _Outline(np.concatenate(pieces), np.concatenate([each.codes for each in letters]), pen)


@cache
def _letter(sign: str, face: Face) -> _Outline:
    font = _font(face)
    glyph = font.load_char(ord(sign), LoadFlags.NO_HINTING)
    vertices, codes = font.get_path()
    return _Outline(vertices.reshape(-1, 2), codes, glyph.linearHoriAdvance / 65536)


@cache
def _kerning(sign: str, following: str, face: Face) -> float:
    font = _font(face)
    left, right = (font.get_char_index(ord(each)) for each in (sign, following))
    return font.get_kerning(left, right, Kerning.UNSCALED) * _EM / font.units_per_EM


@cache
def _font(face: Face) -> FT2Font:
    properties: dict[str, Any] = {"family": [FAMILY], "style": face[0], "weight": face[1]}
    font = FT2Font(findfont(FontProperties(**properties)))
    font.set_size(_EM, 72)
    return font
