from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull

import proxmap as pm
from proxmap.plot import style as lettering
from proxmap.plot.labelling import most_telling
from proxmap.plot.panel import blank_axes
from proxmap.plot.plane import ellipse, hull
from proxmap.plot.trees import layered


def random_map(count, seed=0, unit=1.0, dims=2):
    values = np.random.default_rng(seed).normal(size=(count, 2)) * unit
    labels = [f"{('Wien', 'Щёлково', 'ÅÄÖ WWW', 'il')[row % 4]} {row}" for row in range(count)]
    return pm.classical(pm.dissimilarities(pm.Table(values, labels), standardize="none"), dims)


def drawn_labels(ax, fitted):
    FigureCanvasAgg(ax.figure).draw()
    texts = [text for text in ax.texts if text.get_visible() and text.get_text() in fitted.labels]
    return {text.get_text(): text.get_window_extent() for text in texts}


def assert_legible(ax, fitted):
    boxes = drawn_labels(ax, fitted)
    assert boxes
    assert not any(a.overlaps(b) for a, b in combinations(boxes.values(), 2))
    points = ax.transData.transform(ax.collections[0].get_offsets())
    assert not any(box.count_contains(points) for box in boxes.values())
    frame = ax.bbox.padded(2)
    assert all(frame.contains(*box.p0) and frame.contains(*box.p1) for box in boxes.values())
    caption = ax.texts[0].get_text().replace("\n", " ")
    remark = f"Only the {len(boxes)} most telling of {len(fitted.labels):,}"
    assert (remark in caption) == (len(boxes) < len(fitted.labels))
    return boxes


@pytest.mark.parametrize(("count", "least"), [(5, 5), (30, 30), (100, 70), (200, 18), (1000, 8)])
def test_labels_never_overlap_and_the_caption_counts_them(count, least):
    fitted = random_map(count)
    assert len(assert_legible(pm.plot.map(fitted, blank_axes()), fitted)) >= least


def test_a_map_of_one_dimension_names_its_objects():
    fitted = random_map(25, dims=1)
    assert len(assert_legible(pm.plot.map(fitted, blank_axes()), fitted)) == 25


def test_labels_follow_a_resize_and_a_zoom():
    fitted, figure = random_map(60), Figure((9, 8))
    ax = pm.plot.map(fitted, figure.add_subplot())
    roomy = assert_legible(ax, fitted)
    figure.set_size_inches(3.5, 3)
    cramped = assert_legible(ax, fitted)
    assert len(cramped) < len(roomy)
    ax.set(xlim=(-0.5, 0.5), ylim=(-0.5, 0.5))
    assert set(assert_legible(ax, fitted)) - set(cramped)


@pytest.mark.parametrize("unit", [1e-100, 1e-9, 1e150])
def test_the_unit_does_not_move_labels(unit):
    plain, scaled = random_map(20), random_map(20, unit=unit)
    expected = drawn_labels(pm.plot.map(plain, blank_axes()), plain)
    found = drawn_labels(pm.plot.map(scaled, blank_axes()), scaled)
    assert found.keys() == expected.keys()
    assert all(np.allclose(found[name].p0, expected[name].p0, atol=1) for name in found)


def test_the_most_telling_are_the_given_and_the_outlying():
    points = np.random.default_rng(0).normal(size=(500, 2))
    points[77] = (30, 30)
    assert most_telling(points, [3], np.arange(500), 10)[:2] == [3, 77]
    assert sorted(most_telling(np.zeros((4, 2)), [], np.arange(4), 10)) == [0, 1, 2, 3]


def test_a_long_name_loses_its_end_but_no_part_of_a_number():
    name = "Sample " + "very " * 500
    short = lettering.fitted(name, 100, 7)
    assert short.endswith("…") and name.startswith(short[:-1])
    assert 85 < lettering.width_of(short, 7) <= 100
    found = {lettering.fitted("Murders per 100,000 people", room, 7) for room in range(55, 82)}
    assert found == {"Murders per…"}


@pytest.mark.parametrize("code", [" 17", "_B", "-S104", " 2021a"])
def test_long_names_keep_the_code_that_tells_them_apart(code):
    short = lettering.fitted("Sample " + "very " * 500 + f"long{code}", 100, 7)
    assert short.startswith("Sample") and short.endswith(f"…{code}")
    assert lettering.width_of(short, 7) <= 100


def test_a_ranking_keeps_the_ranks_of_long_names():
    table = pm.Table([[1, 2], [3, 6], [2, 5]], [x + " of the long name" * 5 for x in "ABC"])
    names = [text.get_text() for text in pm.plot.ranking(pm.topsis(table), blank_axes()).texts[1:]]
    assert [(name[0], name[-5:]) for name in names] == [
        ("B", "…  #1"),
        ("C", "…  #2"),
        ("A", "…  #3"),
    ]


@pytest.mark.parametrize("count", [70, 200, 2000])
def test_names_of_variables_and_groups_stay_whole_and_hide_no_point(count):
    fitted = random_map(count)
    x, y = fitted.coordinates.T
    names = ["Murders per 100,000", "Income_in_dollars_per_head"]
    soil = np.array(["Sphagnum", "Litter", "Peat", "Sand", "Clay"])[
        x.argsort().argsort() * 5 // count
    ]
    known = pm.Table(np.c_[x + y, x - y], fitted.labels, names, metadata={"Substrate": soil})
    variables = pm.fit_variables(fitted, known, permutations=99)
    with pm.plot.look(width=85):
        ax = pm.plot.map(fitted, blank_axes(), groups=y > 0, variables=variables)
    FigureCanvasAgg(ax.figure).draw()
    texts = [text for text in ax.texts[1:] if text.get_visible()]
    whole = {"".join(name.split()) for name in [*names, *soil]}
    assert "the categories of Substrate" in ax.texts[0].get_text().replace("\n", " ")
    assert whole <= {"".join(text.get_text().split()) for text in texts}
    points = ax.transData.transform(fitted.coordinates)
    covering = [text for text in texts if text.get_window_extent().count_contains(points)]
    assert count > 70 or not covering
    assert all(text.get_bbox_patch().get_facecolor()[3] < 0.6 for text in covering)


@pytest.mark.parametrize("seed", range(5))
def test_hull_matches_scipy(seed):
    points = np.random.default_rng(seed).integers(6, size=(40, 2)) / 4
    expected = points[ConvexHull(points).vertices]
    assert np.allclose(np.unique(hull(points), axis=0), np.unique(expected, axis=0))


@pytest.mark.parametrize("unit", [1e-150, 1, 1e150])
def test_a_hull_runs_anticlockwise_through_its_corners_alone(unit):
    points = np.array([[2, 2], [1, 1], [0, 2], [1, 0], [2, 0], [0, 0], [2, 2]]) * unit
    assert np.allclose(hull(points) / unit, [[0, 0], [2, 0], [2, 2], [0, 2]])


def test_hull_of_a_line_and_of_one_spot():
    assert hull(np.array([[0.0, 0], [1, 1], [2, 2]])).tolist() == [[0, 0], [2, 2]]
    assert hull(np.ones((3, 2))).tolist() == [[1, 1]]


def test_an_ellipse_holds_95_percent_of_a_normal_cloud():
    from matplotlib.path import Path

    points = np.random.default_rng(0).normal(size=(20_000, 2)) @ [[3, 1], [0, 0.5]]
    assert Path(ellipse(points)).contains_points(points).mean() == pytest.approx(0.95, abs=0.006)


def random_tree(count, seed):
    random = np.random.default_rng(seed)
    ends = np.array([(random.integers(max(0, node - 6), node), node) for node in range(1, count)])
    return random.permutation(count)[ends], random


@pytest.mark.parametrize("seed", range(10))
def test_a_layered_forest_has_no_overlap_and_no_crossing(seed):
    ends, random = random_tree(40, seed)
    ends, breadths = ends[seed % 3 :], random.uniform(10, 80, 40)
    layers, centres = layered(ends, breadths, from_middle=seed % 2)
    for a, b in combinations(range(40), 2):
        if layers[a] == layers[b]:
            assert abs(centres[a] - centres[b]) > (breadths[a] + breadths[b]) / 2 - 1e-9
    downward = np.take_along_axis(ends, layers[ends].argsort(axis=1), axis=1)
    assert (np.diff(layers[downward]) == 1).all()
    for one, other in combinations(downward, 2):
        if layers[one[0]] == layers[other[0]]:
            assert np.prod(centres[one] - centres[other]) >= 0


def test_the_boxes_of_a_reduced_tree_ignore_the_order_of_rows():
    values, names = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300).astype(str)
    boxes = []
    for order in np.arange(300), np.random.default_rng(1).permutation(300):
        ax = pm.plot.dendrite(pm.dendrite(pm.Table(values[order], names[order])), blank_axes())
        boxes.append([(text.get_text(), text.get_position()) for text in ax.texts])
    assert boxes[0] == boxes[1] and any(" more" in text for text, _ in boxes[0])
