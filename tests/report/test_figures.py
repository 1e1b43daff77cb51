import dataclasses
import subprocess
import sys
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from report_cases import AWKWARD, COLUMNS, KINDS, awkward, awkward_pictures, large, respondents
from worked import CITIES, T, V

import proxmap as pm
from proxmap.clustering.search import find_groups
from proxmap.plot.looks import COLOURS
from proxmap.plot.panel import blank_axes
from proxmap.plot.style import series_of
from proxmap.plot.trees import groups_of_cut
from proxmap.report.gallery import as_vector, own_settings, write_figures

OF_A_TABLE = [
    *("ranking", "map", "map_groups", "dendrite_map", "dendrite", "arcs", "balls", "czekanowski"),
    *("profiles", "shepard", "object_stress", "dimensions", "eigenvalues", "correlations"),
]
OF_SOURCES = ["regions", "map_indscal", "source_weights", "source_stress"]


def written(ax):
    return [text.get_text() for text in ax.texts[1:] if text.get_visible()]


def caption(ax):
    return ax.texts[0].get_text().replace("\n", " ")


def segments(ax, dashed):
    lines = [each for each in ax.collections if isinstance(each, LineCollection)][:2]
    chosen = [each for each in lines if (each.get_linestyle()[0][1] is not None) == dashed]
    return np.array(chosen[0].get_segments())


def test_a_map_outlines_only_groups_that_are_distinct():
    noise = pm.analyze(np.random.default_rng(0).normal(size=(40, 8)), starts=2, permutations=39)
    assert len(noise.groups.grouping.names) > 1
    plain = pm.plot.map(noise, blank_axes(), variables=False)
    assert caption(plain).endswith("no better than chance, so it is no evidence of structure.")
    assert not plain.patches and plain.get_legend() is None
    noise = pm.analyze(noise.table, groups=2, starts=2, permutations=39)
    doubtful = pm.plot.map(noise, blank_axes(), variables=False)
    assert "The groups are not clearly distinct." in caption(doubtful)
    assert not doubtful.patches
    assert pm.plot.map(noise, blank_axes(), variables=False, outline="hull").patches
    clear = pm.analyze(pm.example("regions"), starts=2, permutations=39)
    ax = pm.plot.map(clear, blank_axes(), variables=False)
    assert ax.patches
    fit = f"Stress-1 {clear.map.stress1:.3f}, R² {clear.map.r_squared:.3f}."
    assert caption(ax) == f"From Euclidean distances of z-scores. {fit}"


@pytest.mark.parametrize("name", ["map", "dendrite_map", "balls"])
def test_every_map_names_its_dissimilarity(name):
    ax = getattr(pm.plot, name)(awkward(), blank_axes())
    assert caption(ax).startswith("From Euclidean distances of z-scores. ")


def test_the_map_of_one_feature_is_explained():
    analysis = pm.analyze(pm.Table([[1], [2], [4], [8], [9]], columns=["pay"]), permutations=1)
    said = "only one feature, pay, so the map merely lines the objects up"
    assert said in str(analysis) and said in caption(pm.plot.map(analysis, blank_axes()))
    assert "only one feature" not in str(awkward())


@pytest.mark.parametrize("name", sorted(set(pm.plot.__all__) - {"look", "species"}))
@pytest.mark.parametrize("width", [None, 85])
def test_no_text_overlaps_another_or_leaves_the_sheet(name, width):
    analysis = respondents() if name in OF_SOURCES else awkward()
    if name == "dbrda":
        sites = pm.example("meadows-sites")
        analysis = pm.dbrda(pm.example("meadows"), "management + moisture", metadata=sites)
    if name in ("paths", "ranks_over_time"):
        analysis = pm.analyze(
            pm.example("regions-years"), rank=True, method="classical", permutations=1
        )
    if name == "unfolding":
        analysis = pm.unfold(np.random.default_rng(0).random((12, 6)), starts=1)
    if name == "dendrogram":
        analysis = pm.hierarchy(analysis.dissimilarities)
    with pm.plot.look(width=width):
        ax = getattr(pm.plot, name)(analysis, blank_axes())
    FigureCanvasAgg(ax.figure).draw()
    ticks = {label for each in ax.figure.findobj(matplotlib.axis.Tick) for label in each.findobj()}
    texts = [t for t in ax.figure.findobj(Text) if t.get_text() and t.get_visible()]
    boxes = [(t.get_text(), t.get_window_extent().padded(-0.6)) for t in texts if t not in ticks]
    assert len(boxes) > 3
    if width:
        assert ax.figure.get_figwidth() * 25.4 == pytest.approx(width)
        assert min(text.get_fontsize() for text in texts) >= 5
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
    sheet = ax.figure.bbox
    assert [text for text, box in boxes if sheet.count_contains(box.corners()) < 4] == []


def test_files_are_the_same_under_any_settings_which_are_left_alone(tmp_path):
    theirs = {"text.usetex": True, "font.size": 30, "axes.facecolor": "black", "savefig.dpi": 10}
    with matplotlib.rc_context(theirs):
        before = dict(dict.items(matplotlib.rcParams))
        pictures = write_figures(awkward(), tmp_path)
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert [picture.name for picture in pictures] == OF_A_TABLE
    for expected in awkward_pictures():
        assert (tmp_path / f"{expected.name}.png").read_bytes() == expected.png


def test_writing_needs_neither_pyplot_nor_plotly(tmp_path):
    script = (
        "import sys, proxmap as pm; from proxmap.report.page import write_page;"
        "from proxmap.report.gallery import write_figures;"
        "a = pm.analyze(pm.Dissimilarities([3, 4, 5]));"
        "write_page(a, 'r.html', write_figures(a, 'f', 'svg'));"
        "print([m for m in ('matplotlib.pyplot', 'plotly') if m in sys.modules])"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (run.stdout.strip(), run.stderr) == (b"[]", b"")
    assert (tmp_path / "f" / "map.svg").read_bytes().startswith(b"<?xml")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("map", [*AWKWARD, *COLUMNS, "<u>", *(f"{kind} (7)" for kind in KINDS)]),
        ("dendrite", AWKWARD),
        ("czekanowski", AWKWARD),
        ("profiles", COLUMNS),
    ],
)
def test_awkward_names_stay_text_in_svg(name, expected):
    with own_settings():
        svg = as_vector(getattr(pm.plot, name)(awkward(), blank_axes()), "svg")
    texts = {each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")}
    assert set(expected) <= texts


@pytest.mark.parametrize("format", ["svg", "pdf"])
def test_vector_files_are_repeatable(format):
    with own_settings():
        first, second = (as_vector(pm.plot.map(awkward(), blank_axes()), format) for _ in "ab")
    assert first == second and b"CreationDate" not in first and b"dc:date" not in first


def test_a_users_figure_keeps_its_size_and_the_scales_are_equal():
    figure = Figure((9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    fitted = pm.mds(CITIES)
    assert pm.plot.map(fitted, left) is left and pm.plot.shepard(fitted, ax=right) is right
    FigureCanvasAgg(figure).draw()
    assert figure.get_size_inches().tolist() == [9, 4]
    across, up = np.diff(left.transData.transform([(0, 0), (1, 1)]), axis=0)[0]
    assert across == pytest.approx(up)
    assert np.array_equal(left.collections[0].get_offsets(), fitted.coordinates)
    assert f"Stress-1 {fitted.stress1:.3f}," in caption(left)


def test_without_axes_a_pyplot_figure_is_made():
    from matplotlib import pyplot

    ax = pm.plot.map(pm.mds(CITIES))
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_groups_are_joined_by_label_and_ellipses_are_named():
    fitted = pm.mds(T)
    groups = {label: "odd" if int(label) % 2 else "even" for label in reversed(T.labels)}
    ax = pm.plot.map(fitted, blank_axes(), groups=groups, outline="ellipse", labels=False)
    assert sorted(written(ax)) == ["even", "odd"]
    drawn = {tuple(map(tuple, each.get_offsets())) for each in ax.collections[:2]}
    assert drawn == {tuple(map(tuple, fitted.coordinates[start::2])) for start in (0, 1)}


def test_only_the_largest_of_many_groups_get_colours():
    membership = np.array([*range(40), 30, 30, 7])
    labels, names = pm.Table(membership).labels, tuple(map(str, range(40)))
    groups = pm.Grouping(labels=labels, membership=membership, names=names, method="")
    series = series_of(groups, 43)
    assert [each.entry for each in series] == ["7 (2)", "30 (3)", "38 small groups (38)"]
    assert [each.colour for each in series[:2]] == list(COLOURS[:2])


def test_the_cut_arcs_are_the_dashed_ones():
    tree, fitted = pm.dendrite(V), pm.mds(V)
    ax = pm.plot.dendrite_map(fitted, blank_axes(), tree=tree, cut=tree.cut(groups=3))
    assert np.allclose(segments(ax, dashed=True), fitted.coordinates[[[7, 8], [6, 7]]])
    assert len(segments(ax, dashed=False)) == 6


def test_the_tree_shows_every_object_and_length():
    tree = pm.dendrite(V)
    ax = pm.plot.dendrite(tree, blank_axes(), cut=tree.cut(rule="natural"))
    assert sorted(written(ax)) == [*"33455678", *V.labels]
    assert len(segments(ax, dashed=True)) == 4


def test_a_large_tree_is_reduced_to_parts_that_hold_every_object():
    tree = pm.dendrite(pm.Table(np.random.default_rng(0).normal(size=(700, 2))))
    ax = pm.plot.dendrite(tree, blank_axes(), cut=tree.cut(groups=3, min_size=50))
    boxes = [text.get_text() for text in ax.texts[1:] if "." not in text.get_text()]
    assert sum(1 + int(box.partition(" and ")[2][:-5] or 0) for box in boxes) == 700
    assert len(segments(ax, dashed=True)) == 2 and "of 699 arcs" in caption(ax)


def test_arrows_point_the_way_the_variables_grow():
    analysis = awkward()
    ax = pm.plot.map(analysis, blank_axes(), variables=analysis.features, outline="none")
    tips = np.array([arrow.get_xy()[0] for arrow in ax.patches])
    expected = np.array([v.direction * v.r_squared**0.5 for v in analysis.features.vectors])
    assert np.allclose(tips / np.abs(tips).max(), expected / np.abs(expected).max())


def test_the_ranking_runs_from_the_best():
    ranking = pm.multidimensional_mean(T)
    ax = pm.plot.ranking(ranking, blank_axes())
    assert written(ax)[:3] == ["5  #1", "1  #2", "9  #3"]
    lengths = [bar.vertices[:, 0].max() for bar in ax.collections[0].get_paths()]
    assert lengths == sorted(ranking.scores, reverse=True)


def test_profiles_are_shaded_by_standard_scores():
    from proxmap.plot.matrices import _standard_scores

    found = pm.assess_groups(T, list("aabbbcccca"), T)
    scores = _standard_scores(found.means, found.overall_means, found.sizes, found.variance_shares)
    assert np.allclose(scores, (found.means - T.values.mean(0)) / T.values.std(0))


def test_species_are_named_at_their_weighted_averages():
    analysis = pm.analyze(T, measure="braycurtis", permutations=19)
    ax = pm.plot.species(analysis, blank_axes())
    assert sorted(written(ax)) == list(T.columns)
    drawn = np.asarray(ax.collections[-2].get_offsets())
    assert np.allclose(np.sort(drawn, axis=0), np.sort(analysis.species.coordinates, axis=0))


def test_the_careless_source_comes_first_and_every_point_has_a_region():
    assert written(pm.plot.source_stress(respondents(), blank_axes()))[0] == "careless"
    assert len(pm.plot.regions(respondents(), blank_axes()).patches) == 7


def test_many_objects_are_shown_by_density_and_the_outlier_by_name():
    ax = pm.plot.map(large(), blank_axes())
    assert len(ax.images) == 1 and "density of all 20,500" in caption(ax)
    assert "far away" in written(ax)


def test_groups_found_in_a_sample_are_drawn_at_their_own_objects():
    analysis = replace(large(), groups=find_groups(large().dissimilarities, rule="gap"))
    found, where = analysis.groups, analysis.labels.positions
    ax = pm.plot.dendrite_map(analysis, blank_axes())
    ends = [[where[end] for end in found.tree.arcs[arc][:2]] for arc in found.cut.deleted.tolist()]
    assert np.allclose(segments(ax, dashed=True), analysis.map.coordinates[ends])
    shown = groups_of_cut(analysis, found.cut).membership
    assert np.array_equal(shown, found.grouping.membership[found.sample])
    assert not isinstance(groups_of_cut(analysis, found.cut), type(found.cut))
    for each in ax, pm.plot.balls(analysis, blank_axes()), pm.plot.dendrite(analysis, blank_axes()):
        assert f"sample of {len(found.sample):,}" in caption(each)


@pytest.mark.parametrize(
    "data", [pm.Table([[1, 2]]), pm.Dissimilarities([5]), pm.Dissimilarities([0] * 6)]
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_still_gets_its_figures(data, tmp_path):
    assert write_figures(pm.analyze(data, permutations=19), tmp_path)[0].name == "map"


def test_a_table_of_text_has_no_profiles(tmp_path):
    table = pm.Table(np.empty((8, 0)), metadata={"a": list("xxxxyyyy"), "b": list("ppqqrrrr")})
    analysis = pm.analyze(table, measure="gower", groups=2, permutations=19)
    names = [picture.name for picture in write_figures(analysis, tmp_path)]
    assert "dendrite" in names and "profiles" not in names


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: pm.plot.map(T), "an Analysis or a Map, not Table"),
        (lambda: pm.plot.map(awkward(), axes=(0, 2)), "`axes`"),
        (lambda: pm.plot.map(awkward(), outline="round"), "`outline`"),
        (lambda: pm.plot.regions(awkward()), "several sources"),
        (lambda: pm.plot.ranking(respondents()), "`rank`"),
        (lambda: pm.plot.profiles(respondents()), "table of features"),
        (lambda: pm.plot.dendrite_map(pm.mds(V)), "`tree`"),
        (lambda: pm.plot.dendrite(pm.dendrite(V), cut=pm.dendrite(T).cut()), "this very dendrite"),
        (lambda: pm.write_analysis(awkward(), "unused", figure_format="jpg"), "png, svg, pdf"),
    ],
)
def test_what_cannot_be_drawn_is_refused_by_name(draw, message):
    with pytest.raises(pm.InputError, match=message):
        draw()


def test_the_worst_pairs_are_in_view_though_the_sample_missed_them():
    found = awkward().diagnostics
    far = found.worst_pairs[0]._replace(dissimilarity=500.0, distance=900.0)
    ax = pm.plot.shepard(dataclasses.replace(found, worst_pairs=(far,)), blank_axes())
    assert ax.get_xlim()[1] > 500 and ax.get_ylim()[1] > 900
