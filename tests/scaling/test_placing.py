import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import cdist, pdist, squareform
from worked import CITIES, DP, P, T, codes

import proxmap as pm
from proxmap.scaling.placing import kernels
from proxmap.scaling.transformations import Ordinal

LEVELS = ["ratio", "interval", "ordinal"]
RANDOM = np.random.default_rng(7)
ROWS = RANDOM.normal(size=(160, 5)) * [4, 3, 1, 1, 1]
OLD, NEW = ROWS[:60], ROWS[60:]
FLAT = RANDOM.normal(size=(70, 2))


def fitted(data, method, **options):
    if method == "classical":
        return pm.classical(data, **options)
    return pm.mds(data, level=method, **{"starts": 2, **options})


def raw(rows, measure="euclidean"):
    return pm.dissimilarities(pm.Table(rows), measure, standardize="none")


@pytest.fixture(scope="module", params=[*LEVELS, "classical"])
def table_map(request):
    return fitted(pm.Table(OLD), request.param)


@pytest.mark.parametrize("method", ["ratio", "interval", "classical"])
def test_points_of_a_plane_are_recovered(method):
    plane = fitted(raw(FLAT[:40]), method)
    placed = plane.place(FLAT[40:] * 3)
    expected = cdist(FLAT[40:] * 3, FLAT[:40])
    np.testing.assert_allclose(cdist(placed, plane.coordinates), expected, atol=1e-5)
    assert placed.misfit.max() < 1e-5


@pytest.mark.parametrize(
    ("level", "bend", "error"),
    [("interval", lambda d: 2 + 3 * d, 1e-4), ("ordinal", np.expm1, 0.02)],
)
def test_the_transformation_is_reused(level, bend, error):
    plane = pm.mds(pm.Dissimilarities(bend(pdist(FLAT[:50]))), level=level)
    inside = FLAT[50:] / 2
    truth = cdist(inside, FLAT[:50])
    found = cdist(plane.place(bend(truth)), plane.coordinates)
    scale = pdist(plane.coordinates).sum() / pdist(FLAT[:50]).sum()
    assert np.abs(found / scale - truth).mean() < error


@pytest.mark.parametrize("level", LEVELS)
def test_beyond_the_fitted_range_farther_stays_farther(level):
    placed = fitted(raw(OLD), level).place(np.outer([20, 50, 1e3, 1e9], [1, 1, 0, 0, 0]))
    reach = np.linalg.norm(placed, axis=1) / np.array([20, 50, 1e3, 1e9]) / 2**0.5
    assert (np.abs(np.log(reach)) < 0.5).all()


@pytest.mark.parametrize("method", [*LEVELS, "classical"])
def test_mapped_rows_land_on_themselves(method):
    # After a shorter search, placing may rightly find an object a better place than it has.
    table_map = fitted(pm.Table(OLD), method, **{} if method == "classical" else {"starts": "auto"})
    np.testing.assert_allclose(table_map.place(OLD), table_map.coordinates, atol=1e-12)
    # A nudge rules out the shortcut for copies: the search itself must stay there.
    np.testing.assert_allclose(table_map.place(OLD + 1e-8), table_map.coordinates, atol=2e-3)


@pytest.mark.parametrize("options", [{"weights": -1}, {"weights": 2}, {"level": "ordinal"}])
def test_weights_and_primary_ties_keep_mapped_objects_in_place(options):
    square = squareform(np.ceil(pdist(OLD) / 3) if "level" in options else pdist(OLD))
    m = pm.mds(pm.Dissimilarities(square), starts=2, **options)
    np.fill_diagonal(square, np.nan)
    moved = np.linalg.norm(m.place(square) - m.coordinates, axis=1)
    assert np.quantile(moved, 0.8) < 0.01 * m.coordinates.std()


def test_a_map_that_was_refitted_after_collapsing_keeps_its_objects_in_place():
    rows = np.vstack([OLD[:20], OLD[20:40] + 60 * np.eye(5)[2]])
    m = pm.mds(raw(rows), level="ordinal", starts=2)
    assert m.metric_share > 0
    assert np.abs(m.place(rows + 1e-8) - m.coordinates).mean() < 0.02


def test_a_row_depends_on_no_other_row_and_no_thread(table_map):
    many = np.tile(NEW, (25, 1))
    whole = table_map.place(many, n_jobs=2)
    np.testing.assert_array_equal(whole, table_map.place(many, n_jobs=1))
    np.testing.assert_array_equal(whole[:100][::-1], table_map.place(NEW[::-1]))
    for row in 0, 17:
        alone = table_map.place(NEW[row])
        np.testing.assert_array_equal(alone[0], whole[row])
        assert alone.misfit[0] == whole.misfit[row]


@pytest.mark.parametrize("method", [*LEVELS, "classical"])
@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_no_unit_matters(method, unit):
    def placed(factor):
        return fitted(raw(OLD[:25] * factor), method).place(NEW[:20] * factor)

    plain, scaled = placed(1), placed(unit)
    np.testing.assert_allclose(scaled / unit, plain, atol=2e-3)
    np.testing.assert_allclose(scaled.misfit, plain.misfit, atol=1e-4)


def test_local_minima_are_avoided():
    noise = np.random.default_rng(1).normal(size=(130, 8))
    m, deltas = fitted(raw(noise[:30]), "ratio"), cdist(noise[30:], noise[:30])

    def loss(points, targets):
        return ((cdist(points, m.coordinates) - targets) ** 2).sum(axis=1)

    grid = np.mgrid[-6:6:121j, -6:6:121j].reshape(2, -1).T
    best_on_grid = np.array([loss(grid, row).min() for row in deltas])
    assert (loss(m.place(noise[30:]), deltas) <= best_on_grid * 1.001).all()


def test_misfit_is_the_objects_own_stress():
    m = fitted(raw(OLD), "ratio")
    placed, deltas = m.place(NEW), cdist(NEW, OLD)
    slope = pdist(m.coordinates) @ pdist(OLD) / (pdist(OLD) ** 2).sum()
    distances = cdist(placed, m.coordinates)
    expected = np.sqrt(((distances - slope * deltas) ** 2).sum(1) / (distances**2).sum(1))
    np.testing.assert_allclose(placed.misfit, expected, rtol=1e-9)
    assert m.place([0, 0, 5, 5, 0]).misfit[0] > 2 * np.median(expected)


@pytest.mark.parametrize("digits", [0, 12])
def test_the_ordinal_lookup_matches_its_naive_twin(digits):
    d = pm.Dissimilarities(pdist(np.vstack([OLD[:30], [[40, 0, 0, 0, 0]]])).round(digits))
    m = pm.mds(d, level="ordinal", starts=1)
    ordinal = Ordinal()
    pairs, curve = ordinal.pair_fit(d, m.coordinates), ordinal.curve(d, m.coordinates, None, None)
    deltas = np.concatenate([pairs.dissimilarities, np.linspace(0, 79, 500) + 0.0123])
    terms = np.zeros((5, len(deltas)))
    kernels._set_targets(deltas, 1.0, np.ones(len(deltas)), kernels.Targets.of(curve, 1.0), terms)
    for position, delta in enumerate(pairs.dissimilarities):
        tied = pairs.disparities[pairs.dissimilarities == delta]
        assert terms[1:3, position] == pytest.approx([tied.min(), tied.max()])
    corners = np.repeat(curve.knots, 2), np.column_stack([curve.lows, curve.highs]).ravel()
    np.testing.assert_allclose(terms[1:3, -500:], [np.interp(deltas[-500:], *corners)] * 2)


def test_a_classical_map_of_rows_projects_exactly():
    old = np.random.default_rng(2).normal(size=(2500, 5)) * [4, 3, 1, 1, 1] + 1e6
    m = pm.classical(raw(old))
    centred = old - old.mean(axis=0)
    loadings = np.linalg.lstsq(centred, m.coordinates)[0]
    np.testing.assert_allclose(m.place(NEW + 1e6), (NEW + 1e6 - old.mean(0)) @ loadings, atol=1e-7)


@pytest.mark.parametrize("correction", [None, "lingoes", "cailliez"])
def test_a_classical_map_of_a_matrix_follows_gower(correction):
    old, new = squareform(pdist(OLD, "cityblock")), cdist(NEW, OLD, "cityblock")
    m = pm.classical(pm.Dissimilarities(old), correction=correction)

    def squares(deltas):
        corrected = {"lingoes": deltas**2 + 2 * m.constant, "cailliez": (deltas + m.constant) ** 2}
        return np.where(deltas > 0, corrected.get(correction, deltas**2), 0)

    expected = (squares(old).mean(axis=0) - squares(new)) @ m.coordinates / m.axis_eigenvalues / 2
    np.testing.assert_allclose(m.place(new), expected, atol=1e-9)
    np.testing.assert_allclose(m.place(old), m.coordinates, atol=1e-12)


def test_columns_are_matched_by_name(table_map):
    names = list("abcde")
    m = fitted(pd.DataFrame(OLD, columns=names), table_map.method)
    expected = m.place(NEW)
    shuffled = pd.DataFrame(NEW, columns=names, index=[f"n{i}" for i in range(100)])[list("edcba")]
    shuffled["spare"] = 1.0
    np.testing.assert_array_equal(m.place(shuffled), expected)
    assert m.place(shuffled).labels[:2] == ("n0", "n1")
    np.testing.assert_array_equal(m.place(pl.DataFrame(NEW, schema=names)[::, ::-1]), expected)
    np.testing.assert_array_equal(m.place(shuffled.iloc[3])[0], expected[3])
    np.testing.assert_array_equal(m.place(dict(shuffled.iloc[3]))[0], expected[3])
    with pytest.raises(pm.InputError, match="no numbers for c"):
        m.place(shuffled.drop(columns="c"))
    with pytest.raises(pm.InputError, match="4 columns"):
        m.place(NEW[:, :4])


def test_the_fitted_standardisation_is_reused():
    scores = (ROWS - OLD.mean(axis=0)) / OLD.std(axis=0)
    expected = fitted(raw(scores[:60]), "ratio").place(scores[60:])
    np.testing.assert_allclose(fitted(pm.Table(OLD), "ratio").place(NEW), expected, atol=1e-4)


def test_one_feature_and_categories():
    line = pm.mds(pm.dissimilarities(pm.Table([0, 1, 5]), standardize="none"), dims=1)
    np.testing.assert_allclose(line.place([2, 8]), [[0], [6]], atol=1e-6)
    frame = pd.DataFrame({"soil": list("aabbccab"), "depth": np.arange(8.0)})
    mixed = pm.mds(pm.dissimilarities(frame, "gower"))
    np.testing.assert_allclose(mixed.place(frame.iloc[[4]]), mixed.coordinates[[4]])
    np.testing.assert_allclose(mixed.place({"soil": "c", "depth": 4}), mixed.coordinates[[4]])


@pytest.mark.parametrize("method", ["ratio", "classical"])
def test_dissimilarities_are_matched_by_label_and_may_have_gaps(method):
    m = fitted(DP.take(np.arange(5)), method)
    to_f = dict(zip("ABCDE", DP.square()[5], strict=False))
    backwards = pd.DataFrame([to_f], index=["F"])[list("EDCBA")]
    for given in backwards, to_f, list(to_f.values()), DP, {**to_f, "B": None}:
        np.testing.assert_allclose(cdist(m.place(given), m.coordinates), DP.square()[5:, :5], 1e-6)
    assert m.place(DP).labels == m.place(backwards).labels == ["F"]
    assert codes(m.place(backwards.drop(columns="A"))) == {"absent-columns"}


def test_a_map_of_a_table_also_takes_dissimilarities():
    m = fitted(raw(OLD), "ratio")
    placed = m.place(cdist(NEW, OLD))
    np.testing.assert_allclose(placed, m.place(NEW), atol=1e-4)
    assert codes(placed) == {"taken-as-dissimilarities"}


def test_a_zero_alone_does_not_make_a_copy():
    m = pm.mds(CITIES)
    like_hamburg_but_for_berlin = np.where(np.arange(5) == 0, 0, CITIES.square()[2] + 1)
    assert np.linalg.norm(m.place(like_hamburg_but_for_berlin)[0] - m.coordinates[0]) > 50


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ([1, 2, 3], "5 mapped objects, but the input has 3 columns"),
        ([1, 2, -3, 4, 5], "1 – Hamburg is -3"),
        ([1, 2, np.inf, 4, 5], "infinite"),
        ([1, 2, None, None, None], "only 2 of the 5 mapped objects, and needs 3"),
        ({"Berlin": 1, "Frankfurt": 2, "Hamburg": 3, "Koln": 4}, "match nothing: Koln"),
        ([1e200] * 5, "too far"),
        ([1, 1, 1, 1, 1e200], "too far"),
        ("new.csv", "Open it with `read`"),
        (np.empty((0, 5)), "empty"),
    ],
)
def test_bad_input_is_named(new, message):
    with pytest.raises(pm.InputError, match=message):
        pm.mds(CITIES).place(new)


@pytest.mark.parametrize("method", [*LEVELS, "classical"])
@pytest.mark.parametrize("rows", [[[1, 2]], [[1, 2], [4, 6]], [[1, 2]] * 4, P.values])
def test_degenerate_maps_give_finite_positions(method, rows):
    placed = fitted(raw(rows), method, dims=3).place([[1, 2], [7, 10]])
    assert np.isfinite(placed).all()
    assert np.isfinite(placed.misfit).all()
    if method == "ratio":
        assert np.linalg.norm(placed[0] - placed[1]) == pytest.approx(10, rel=1e-4)


def test_other_kinds_of_map_place_too():
    shuffled = pm.Dissimilarities(DP.condensed() * 2, DP.labels)
    for m in pm.shepard_kruskal(DP), pm.indscal([DP, shuffled]):
        np.testing.assert_allclose(m.place(m.dissimilarities), m.coordinates, atol=1e-12)
    own = pm.mds(pm.dissimilarities(T, lambda a, b: np.abs(a - b).sum()))
    named = pm.mds(pm.dissimilarities(T, "manhattan", standardize="none"))
    np.testing.assert_allclose(own.place(T.values + 1), named.place(T.values + 1), atol=1e-3)


def test_placed_is_an_array_that_keeps_its_labels_only_while_they_hold():
    placed = pm.mds(P).place(pm.Table([[1, 1], [2, 2], [3, 5]], labels="xyz"))
    assert isinstance(placed, np.ndarray)
    for plain in placed[::-1], placed * 2, placed.sum(axis=0), placed @ np.eye(2):
        assert type(plain) is np.ndarray
    assert isinstance(placed.max(), np.floating)
    for twin in pickle.loads(pickle.dumps(placed)), copy.deepcopy(placed), placed.copy():
        assert twin.labels == ["x", "y", "z"]
        np.testing.assert_array_equal(twin.misfit, placed.misfit)
    assert list(placed.to_dict()) == ["label", "dim1", "dim2", "misfit"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(placed.T)), placed.T)


def test_far_objects_land_where_their_loss_is_least():
    random = np.random.default_rng(0)
    old, new = random.normal(size=(60, 6)), 1000 * random.normal(size=(100, 6))
    fitted, deltas = pm.mds(pm.Dissimilarities(pdist(old)), starts=2), cdist(new, old)
    placed, curve = fitted.place(deltas), fitted.placer.curve
    targets = deltas * curve.lows[1] / curve.knots[1]
    distances = cdist(placed, fitted.coordinates)
    misfit = np.linalg.norm(distances - targets, axis=1) / np.linalg.norm(distances, axis=1)
    assert placed.misfit == pytest.approx(misfit, abs=1e-5)
    # From afar the loss is nearly flat along a ring around the map.
    angles = np.linspace(0, 2 * np.pi, 360)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    for point, wanted in zip(placed, targets, strict=True):
        around = cdist(np.vstack([point, np.linalg.norm(point) * ring]), fitted.coordinates)
        losses = np.mean((around - wanted) ** 2 - curve.slack * around**2, axis=1)
        assert losses[0] < losses.min() + 1e-3 * np.ptp(losses)


@pytest.mark.parametrize("power", [-8, 8])
def test_the_weights_of_a_very_far_object_do_not_overflow(power):
    fitted = pm.mds(DP, weights=power)
    near, far = (fitted.place(np.full(len(DP), size)) / size for size in (1e9, 1e60))
    assert np.linalg.norm(far) == pytest.approx(np.linalg.norm(near), rel=1e-4)
