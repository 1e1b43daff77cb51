"""What users choose of a figure: colours, order, shapes, size and style."""

import dataclasses
import re
import subprocess
import sys
from functools import cache

import matplotlib
import matplotlib.style
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from report_cases import awkward, awkward_pictures

import proxmap as pm
from proxmap.analysis import pipeline
from proxmap.options import Settings
from proxmap.plot.looks import COLOURS
from proxmap.plot.panel import Panel, blank_axes
from proxmap.plot.style import FAINT
from proxmap.report.gallery import figure_notes

DOSES = [44, 0.1, 6, 0] * 6
LEVELS = ["low", "middle", "high"]


@cache
def trial():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(24, 3)), columns=list("abc"))
    known = pd.DataFrame({"dose": DOSES, "sex": list("ffmm") * 3 + list("mmff") * 3})
    known["level"] = pd.Categorical(LEVELS * 8, LEVELS, ordered=True)
    known["pH"] = random.uniform(4, 8, 24)
    return frame, known, pm.classical(frame)


@cache
def analysed(**options):
    frame, known, _ = trial()
    return pm.analyze(frame, metadata=known, method="classical", permutations=19, **options)


def drawn(result, **options):
    return pm.plot.map(result, blank_axes(), **options)


def legends(ax):
    found = ax.findobj(matplotlib.legend.Legend)
    return {
        each.get_title().get_text(): [text.get_text().split(" (")[0] for text in each.get_texts()]
        for each in found
    }


def key_colours(ax):
    return [to_hex(key.get_color()) for key in ax.get_legend().legend_handles]


def points(ax):
    """Give each object's colour and the corners of its marker."""
    where = {tuple(spot): row for row, spot in enumerate(trial()[2].coordinates.round(6))}
    found = {}
    for dots in ax.findobj(PathCollection):
        spots = np.asarray(dots.get_offsets()).round(6)
        colours = (
            np.broadcast_to(dots.get_facecolor()[:, :3], (len(spots), 3)) if spots.size else ()
        )
        for spot, colour in zip(spots, colours, strict=True):
            found[where.get(tuple(spot))] = to_hex(colour), len(dots.get_paths()[0].vertices)
    return [found[row] for row in range(len(where))]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (DOSES, ["0", "0.1", "6", "44"]),
        (["10 mg", "-1", "control", "2,5 mg"] * 6, ["-1", "2,5 mg", "10 mg", "control"]),
        (pd.Categorical(LEVELS[::-1] * 8, LEVELS), LEVELS),
        (pl.Series(LEVELS[::-1] * 8, dtype=pl.Enum(LEVELS)), LEVELS),
    ],
)
def test_numeric_and_declared_orders_are_kept(groups, expected):
    assert legends(drawn(trial()[2], groups=groups)) == {"Group": expected}


def test_an_analysis_keeps_the_orders_of_its_columns():
    assert legends(drawn(analysed(by="dose"))) == {"dose": ["0", "0.1", "6", "44"]}
    assert legends(drawn(analysed(by="dose"), colour="level", shape=False)) == {"level": LEVELS}
    assert analysed(by="level").by.names == tuple(LEVELS)


def test_a_chosen_order_moves_the_colours_with_the_groups():
    ax = drawn(trial()[2], groups=DOSES, order=[44, 6])
    assert legends(ax) == {"Group": ["44", "6", "0", "0.1"]}
    assert [colour for colour, _ in points(ax)[:4]] == [COLOURS[i] for i in (0, 3, 1, 2)]


@pytest.mark.parametrize(
    ("palette", "expected"),
    [
        ("dark2", ["#1b9e77", "#d95f02", "#7570b3"]),
        ("black, #ff0000", ["#000000", "#ff0000", COLOURS[0]]),
        ("middle=red", [COLOURS[0], COLOURS[1], "#ff0000"]),
        ({"low": (0, 0, 1), "high": COLOURS[0]}, [COLOURS[0], "#0000ff", COLOURS[1]]),
    ],
)
def test_palettes(palette, expected):
    with pm.plot.look(palette=palette):
        assert key_colours(drawn(trial()[2], groups=LEVELS * 8)) == expected


@pytest.mark.parametrize("name", ["object_stress", "arcs", "eigenvalues", "ranking"])
def test_bars_take_the_palette(name):
    palette = [f"#00000{digit}" for digit in range(8)]
    with pm.plot.look(palette=palette):
        bars = getattr(pm.plot, name)(awkward(), blank_axes()).collections[0]
    colours = bars.get_colors() if name == "eigenvalues" else bars.get_facecolor()
    assert len(found := set(map(to_hex, colours)) - {FAINT}) > (name in ("arcs", "ranking"))
    assert found <= set(palette)


def test_a_narrow_map_has_fewer_arrows_and_says_so():
    wine = pm.example("wine")
    fitted = pm.classical(wine)
    variables = pm.fit_variables(fitted, wine, permutations=1)
    for width, count in (None, 8), (85, 4):
        with pm.plot.look(width=width):
            ax = drawn(fitted, variables=variables)
        assert len(ax.findobj(matplotlib.patches.FancyArrow)) == count
        assert f"the best {count} of 13" in ax.texts[0].get_text().replace("\n", " ")


def test_a_scale_as_palette_darkens_in_order_and_never_reaches_white():
    with pm.plot.look(palette="Greys"):
        greys = [int(colour[1:3], 16) for colour in key_colours(drawn(trial()[2], groups=DOSES))]
    assert greys == sorted(set(greys), reverse=True) and greys[0] < 225 and greys[-1] == 0


def test_the_options_of_an_analysis_shape_its_figures():
    choices = {"palette": "black,red,blue,green", "figure_width": 85, "group_order": "44,m"}
    analysis = analysed(by="dose", shape_by="sex", **choices)
    ax = drawn(analysis, variables=False)
    assert legends(ax) == {"dose": ["44", "0", "0.1", "6"], "sex": ["m", "f"]}
    colours, markers = zip(*points(ax), strict=True)
    assert {colour for colour, dose in zip(colours, DOSES, strict=True) if dose == 44} == {
        "#000000"
    }
    assert len(set(zip(markers, trial()[1]["sex"], strict=True))) == len(set(markers)) == 2
    other = pm.plot.eigenvalues(analysis, blank_axes())
    assert [each.figure.get_figwidth() * 25.4 for each in (ax, other)] == pytest.approx([85, 85])


def test_a_figure_for_a_journal_has_no_labels_title_or_caption():
    usual = drawn(analysed(by="dose", figure_width=85))
    bare = drawn(analysed(by="dose", figure_width=85, hide_labels=True, hide_captions=True))
    shown = {text.get_text() for text in bare.findobj(Text) if text.get_visible()}
    assert not shown & {bare.get_title("left"), bare.texts[0].get_text()}
    assert {text.get_style() for text in bare.texts[1:]} == {"italic"}
    assert legends(bare) == legends(usual) and bare.bbox.size == pytest.approx(usual.bbox.size)
    assert bare.figure.get_figheight() < 0.8 * usual.figure.get_figheight()
    # The report still has the caption to print.
    assert "Stress-1" in bare.texts[0].get_text() and "labels" not in bare.texts[0].get_text()
    with pm.plot.look(hide_captions=True):
        assert not pm.plot.shepard(trial()[2], blank_axes()).texts[0].get_visible()


def test_the_command_line_writes_figures_of_the_width_and_colours_asked_for(tmp_path):
    words = "--example cities --palette black,red --figure-width 85mm --figure-format svg"
    command = [sys.executable, "-m", "proxmap", "analyze", *words.split(), "--permutations", "19"]
    subprocess.run([*command, "-o", tmp_path / "out"], check=True, capture_output=True)
    svgs = [path.read_text("utf-8") for path in (tmp_path / "out" / "figures").iterdir()]
    widths = {re.search(r'<svg[^>]* width="([\d.]+)pt', svg)[1] for svg in svgs}
    assert len(svgs) > 5 and {round(float(width) * 25.4 / 72, 3) for width in widths} == {85}
    assert COLOURS[0] not in (tmp_path / "out" / "figures" / "map.svg").read_text("utf-8")


def test_a_continuous_colour_has_a_bar_and_turns_the_groups_into_shapes():
    ax, values = drawn(analysed(by="dose"), colour="ph", variables=False), trial()[1]["pH"]
    (bar,) = ax.child_axes
    assert bar.get_xlabel() == "pH" and bar.get_xlim() == (values.min(), values.max())
    greens = np.array([int(colour[3:5], 16) for colour, _ in points(ax)])
    assert (np.diff(greens[values.argsort()]) >= 0).all() and np.ptp(greens) > 200
    assert list(legends(ax)) == ["dose"] and len({marker for _, marker in points(ax)}) > 2
    gappy = drawn(trial()[2], colour=[None, *values[1:]])
    assert legends(gappy) == {"": ["Missing"]} and points(gappy)[0][0] == "#9aa3ab"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"palette": "red,bleu"}, "'bleu', which is no colour"),
        ({"figure_width": 3.3}, "from 50 to 500 millimetres"),
        ({"colour_by": "pH", "variables": "sex"}, "no column in use: 'pH'.*`variables`"),
        ({"shape_by": "pH"}, "24 categories"),
        ({"by": "sex", "group_order": "m,x"}, "`group_order` names no group: 'x'"),
        ({"colour_by": "Stres"}, "'Stres'. Choose from: Stress, Group"),
        ({"colour_by": "Score"}, "no column in use: 'Score'"),
        ({"colour_by": "Group", "group_order": "2"}, "`group_order` names no group: '2'"),
        ({"group_order": "m"}, "no effect without `by`"),
    ],
)
def test_wrong_choices_are_refused_before_the_map_is_made(options, message, monkeypatch):
    monkeypatch.setattr(pipeline, "make_map", lambda *_: pytest.fail("the map was begun"))
    with pytest.raises(pm.InputError, match=message):
        analysed(**options)


def test_options_may_name_the_results_that_are_to_come():
    analysis = analysed(rank=True, base="range", colour_by="score", shape_by="Class of the ranking")
    assert drawn(analysis).child_axes[0].get_xlabel() == "Score"
    promised = {name for section in pipeline.SECTIONS for name in section.results}
    came = {each.name for x in (analysis, awkward()) for each in pipeline.columns_of(x)}
    assert promised <= came
    with pytest.raises(pm.InputError, match="no column in use: 'Group'"):
        analysed(colour_by="Group")  # noise has none


def test_numbers_that_are_shapes_follow_the_chosen_order():
    ax = drawn(analysed(by="sex", shape_by="dose", group_order="44"))
    assert legends(ax)["dose"] == ["44", "0", "0.1", "6"]


def test_figures_follow_the_style_under_which_they_were_made():
    with matplotlib.style.context(["dark_background", {"font.family": "serif", "font.size": 15}]):
        ax = drawn(trial()[2], groups=DOSES)
        cycle = matplotlib.rcParams["axes.prop_cycle"].by_key()["color"]
    ax.set_xlim(-9, 9)
    FigureCanvasAgg(ax.figure).draw()
    assert key_colours(ax) == list(map(to_hex, cycle[:4]))
    assert to_hex(ax.get_facecolor()) == to_hex(ax.figure.get_facecolor()) == "#000000"
    looks = {(x.get_color(), x.get_fontname(), x.get_fontsize()) for x in ax.texts[1:]}
    assert looks == {("#ffffff", "DejaVu Serif", 12)}


def test_classical_axes_carry_their_shares():
    fitted = trial()[2]
    shares = fitted.eigenvalues / fitted.eigenvalues.clip(0).sum()
    ax = drawn(fitted, axes=(1, 0))
    assert ax.get_xlabel() == f"Dimension 2 ({shares[1]:.1%})"
    assert ax.get_ylabel() == f"Dimension 1 ({shares[0]:.1%})"


def test_a_costly_share_is_estimated_and_says_so():
    table = pm.Table(np.random.default_rng(0).random((1100, 4)))
    fitted = pm.classical(pm.dissimilarities(table, "manhattan"))
    shares, is_estimate = fitted.axis_shares
    assert is_estimate and shares.sum() == pytest.approx(fitted.share_positive, abs=0.01)
    assert drawn(fitted).get_xlabel() == f"Dimension 1 (about {shares[0]:.0%})"


def test_a_weak_variable_alone_has_a_short_arrow():
    analysis = awkward()

    def length(r_squared):
        vector = analysis.features.vectors[0]._replace(r_squared=r_squared)
        alone = dataclasses.replace(analysis.features, vectors=(vector,))
        return np.hypot(*drawn(analysis, variables=alone, outline="none").patches[0].get_xy()[0])

    assert length(0.01) == pytest.approx(length(1) / 10)


def test_density_is_as_plain_as_points_just_above_their_limit():
    values = np.random.default_rng(0).normal(size=(3001, 2))

    def ink(rows):
        ax = drawn(pm.classical(pm.Table(values[:rows])), labels=False)
        (canvas := FigureCanvasAgg(ax.figure)).draw()
        x0, y0, x1, y1 = ax.bbox.padded(-3).extents.astype(int)
        return (255 - np.asarray(canvas.buffer_rgba())[::-1][y0:y1, x0:x1, 0]).sum()

    assert 1 <= ink(3001) / ink(3000) < 2


@pytest.mark.parametrize("layout", ["own", "none", "constrained"])
def test_a_long_caption_stays_on_the_figure(layout):
    if layout == "own":
        ax = Panel(blank_axes(), "Title", "Many words. " * 150).ax
    else:
        figure = Figure((3.35, 4), layout=layout)
        ax = pm.plot.map(analysed(by="dose"), figure.add_subplot())
    FigureCanvasAgg(ax.figure).draw()
    assert ax.texts[0].get_text().count("\n") > 5
    for part in filter(None, [ax.texts[0], ax.get_legend()]):
        assert ax.figure.bbox.count_contains(part.get_window_extent().corners()) == 4


def test_notes_name_signs_without_a_font_and_figures_that_stay_wide(tmp_path):
    assert figure_notes(awkward(), awkward_pictures()) == []
    # Linear B, for which no font is looked for.
    d = pm.Dissimilarities([3, 4, 5], labels=["𐀀", "b", "c"])
    written = pm.write_analysis(pm.analyze(d, permutations=19), tmp_path)
    assert ["has 𐀀, " in note for note in written.notes if note.code == "missing-font"] == [True]
    wide = awkward_pictures()[0]._replace(name="map", width=4)
    (note,) = figure_notes(
        dataclasses.replace(awkward(), settings=Settings(figure_width=85)), [wide]
    )
    assert note.endswith("map (102 mm).")
