import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from worked import DP, codes

import proxmap as pm
from proxmap.core.samples import stratify
from proxmap.distances.computed import Representatives
from proxmap.scaling import landmarks, spectrum
from proxmap.scaling.pairs import WeightedPairs
from proxmap.scaling.transformations import Transformation


def clusters(rows, features=6, seed=0):
    random = np.random.default_rng(seed)
    centres = random.normal(scale=4, size=(5, features))
    return centres[random.integers(5, size=rows)] + random.normal(size=(rows, features))


def raw(rows, measure="euclidean"):
    return pm.dissimilarities(pm.Table(rows), measure, standardize="none")


def by_landmarks(d, method="ratio", **options):
    if method == "classical":
        return pm.classical(d, solver="landmarks", **options)
    return pm.mds(d, level=method, solver="landmarks", starts=4, **options)


@pytest.fixture
def few_landmarks(monkeypatch):
    monkeypatch.setattr(landmarks, "LANDMARKS", 256)


def test_the_size_decides_unless_the_solver_insists(monkeypatch, few_landmarks):
    monkeypatch.setattr(Transformation, "exact_objects", 100)
    d = raw(clusters(101), "manhattan")
    assert pm.mds(d).algorithm == pm.classical(d).algorithm == "landmarks"
    assert pm.mds(d.take(np.arange(100))).algorithm == "exact"
    assert pm.mds(d, solver="exact").algorithm == "exact"
    assert pm.classical(raw(clusters(101))).algorithm == "exact"
    gapped = np.where(np.arange(5050) == 7, np.nan, d.condensed())
    assert pm.mds(pm.Dissimilarities(gapped), starts=1).algorithm == "exact"
    weighted = pm.Dissimilarities(d.condensed(), weights=d.condensed())
    assert pm.mds(weighted, starts=1).algorithm == "exact"
    with pytest.raises(pm.InputError, match="`weights`"):
        pm.mds(weighted, solver="landmarks")
    assert pm.mds(DP, solver="landmarks").algorithm == "exact"


@pytest.mark.parametrize(
    ("level", "options"),
    [("ratio", {}), ("interval", {}), ("ordinal", {}), ("ratio", {"weights": -1})],
)
def test_the_map_is_nearly_as_good_as_an_exact_one(level, options, few_landmarks):
    d = raw(clusters(1000))
    m, exact = by_landmarks(d, level, **options), pm.mds(d, level=level, starts=4, **options)
    actual = pm.stress(d, m.coordinates, level=level, **options)
    assert actual.energy <= 1.02 * exact.energy
    for figure in "stress1", "stress2", "energy", "r_squared", "quotient":
        assert getattr(m.fit, figure) == pytest.approx(getattr(actual, figure), rel=0.03)
    assert m.fit.sampled
    assert m.algorithm == "landmarks"
    assert codes(m) == {"landmarks"}


@pytest.mark.parametrize("method", ["ratio", "ordinal", "classical"])
def test_the_map_is_oriented_and_takes_its_own_rows_back(method, few_landmarks):
    rows = clusters(800)
    d = raw(rows, "manhattan")
    m = by_landmarks(d, method)
    points, products = m.coordinates, m.coordinates.T @ m.coordinates
    np.testing.assert_allclose(points.mean(axis=0), 0, atol=1e-9)
    assert products[0, 0] > products[1, 1] > 1e9 * abs(products[0, 1])
    assert (points.max(axis=0) > -points.min(axis=0)).all()
    if method != "classical":
        distances = pdist(points)
        assert distances @ d.condensed() / (distances @ distances) == pytest.approx(1, abs=0.01)
    np.testing.assert_array_equal(m.place(rows), points)


def test_threads_row_order_and_unit_change_nothing(few_landmarks):
    rows = clusters(5000)
    order = np.random.default_rng(1).permutation(len(rows))
    expected = by_landmarks(raw(rows), n_jobs=1).coordinates
    np.testing.assert_array_equal(by_landmarks(raw(rows), n_jobs=2).coordinates, expected)
    np.testing.assert_allclose(
        by_landmarks(raw(rows[order])).coordinates, expected[order], atol=1e-9
    )
    for unit in 1e-150, 1e150:
        scaled = by_landmarks(raw(rows * unit)).coordinates / unit
        assert np.quantile(np.abs(scaled - expected), 0.99) < 0.02


def test_rows_that_stand_for_a_long_table_get_as_many_landmarks_as_it_would(few_landmarks):
    d = raw(clusters(600))
    maps = [
        by_landmarks(Representatives(d.table, d.recipe, (), np.full(600, each)))
        for each in (10.0, 10_000.0)
    ]
    assert [len(m.placer.landmarks) for m in maps] == [256, 128]


def test_a_stored_matrix_is_sampled_by_label(few_landmarks):
    d = pm.Dissimilarities(pdist(clusters(600)), labels=[f"s{i}" for i in range(600)])
    order = np.random.default_rng(1).permutation(600)
    m = by_landmarks(d)
    np.testing.assert_allclose(
        by_landmarks(d.take(order)).coordinates, m.coordinates[order], atol=1e-9
    )
    np.testing.assert_array_equal(m.place(d.square()[:9]), m.coordinates[:9])


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_has_every_distant_cluster_and_the_right_masses(seed):
    random = np.random.default_rng(seed)
    rows = clusters(40_000, 20, seed)
    sizes, distances = [1, 3, 10, 2000], [50, 60, 80, 500]
    kinds = np.repeat([0, 1, 2, 3, 4], [*sizes, len(rows) - sum(sizes)])
    for kind, (size, distance) in enumerate(zip(sizes, distances, strict=True)):
        rows[kinds == kind] = random.normal(size=(size, 20)) + distance * np.eye(20)[kind]
    sample = stratify(raw(rows), None, random).draw(1024, random)
    assert len(set(sample.positions)) == 1024
    masses = np.bincount(kinds[sample.positions], sample.weights, minlength=5)
    np.testing.assert_allclose(masses, np.bincount(kinds), rtol=0.35)
    assert sample.weights.sum() == pytest.approx(len(rows), rel=0.02)


def test_rare_clusters_are_mapped_and_leave_the_rest_alone():
    rows = clusters(10_001)
    bulk = np.arange(1000, 1600)
    alone = pm.mds(raw(rows[bulk])).stress1
    rows[:5] = rows[:5] / 9 + [200, 0, 0, 0, 0, 0]
    rows[5:12] = rows[5:12] / 9 - [200, 0, 0, 0, 0, 100]
    rows[12:60] *= np.geomspace(3, 30, 48)[:, None]
    d = raw(rows)
    m = pm.mds(d, starts=4)
    points = m.coordinates
    assert m.algorithm == "landmarks"
    assert pm.stress(d.take(bulk), points[bulk]).stress1 < 1.02 * alone
    for rare in slice(0, 5), slice(5, 12):
        assert pdist(points[rare]).max() < 20
        np.testing.assert_allclose(
            cdist(points[rare], points[bulk]), cdist(rows[rare], rows[bulk]), rtol=0.15
        )
    assert m.stress1 == pytest.approx(pm.stress(d, points).stress1, rel=0.05)


@pytest.mark.parametrize("objects", [30, 150])
def test_weighted_axes_are_those_of_repeated_objects(objects):
    rows, masses = clusters(objects), np.random.default_rng(0).integers(1, 6, objects)
    repeated = pm.classical(raw(np.repeat(rows, masses, axis=0), "manhattan")).coordinates
    d = raw(rows, "manhattan")
    found = spectrum.from_pairs(d, WeightedPairs(d), 2, masses=masses * 1.0).coordinates
    np.testing.assert_allclose(
        np.abs(np.repeat(found, masses, axis=0)), np.abs(repeated), atol=1e-7
    )


@pytest.mark.parametrize("correction", [None, "lingoes", "cailliez"])
def test_classical_landmarks_approach_the_exact_map(correction, few_landmarks):
    d = raw(clusters(600), "manhattan")
    m = by_landmarks(d, "classical", correction=correction)
    assert (m.constant > 0) == (correction is not None)
    deltas = d.condensed()
    corrected = (
        np.sqrt(deltas**2 + 2 * m.constant) if correction == "lingoes" else deltas + m.constant
    )
    exact = pm.classical(pm.Dissimilarities(corrected))
    np.testing.assert_allclose(m.axis_eigenvalues, exact.axis_eigenvalues, rtol=0.03)
    assert np.corrcoef(pdist(m.coordinates), pdist(exact.coordinates))[0, 1] > 0.995


def test_sparse_counts_stay_sparse(few_landmarks):
    counts = sparse.random_array((3000, 50_000), density=4e-4, rng=0, format="csr")
    kinds = np.arange(3000) % 3
    counts = sparse.hstack([counts, sparse.csr_array(20 * np.eye(3)[kinds])])
    d = pm.dissimilarities(counts, "braycurtis")
    by_landmarks(d.take(np.arange(50)))
    tracemalloc.start()
    m = by_landmarks(d)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * 8 * 3000 * 50_000
    centres = np.array([m.coordinates[kinds == kind].mean(axis=0) for kind in range(3)])
    assert (cdist(m.coordinates, centres).argmin(axis=1) == kinds).all()
    np.testing.assert_array_equal(m.place(counts.tocsr()[:5]), m.coordinates[:5])


@pytest.mark.parametrize("method", ["ratio", "ordinal", "classical"])
@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_a_table_of_a_few_distinct_rows(method, distinct, few_landmarks):
    rows = np.array([[0, 0], [3, 0], [9, 0.0]])[np.arange(600) % distinct]
    m = by_landmarks(raw(rows, "manhattan"), method)
    np.testing.assert_allclose(m.coordinates, m.coordinates[np.arange(600) % distinct], atol=1e-9)
    assert m.stress1 < 1e-3


def test_missing_cells_compared_pairwise(few_landmarks):
    rows = clusters(800)
    rows[np.random.default_rng(0).random(rows.shape) < 0.1] = np.nan
    d = pm.dissimilarities(pm.Table(rows), missing="pairwise")
    assert pm.stress(d, by_landmarks(d)).stress1 < 1.03 * pm.mds(d, starts=4).stress1


@pytest.mark.parametrize("level", ["ratio", "interval", "ordinal"])
def test_an_exact_fit_that_is_too_large_is_refused_before_any_pair_is_read(level, monkeypatch):
    monkeypatch.setattr("proxmap.core.memory.available_memory", lambda: 16 * 2**30)
    monkeypatch.setattr(WeightedPairs, "_band", None)
    with pytest.raises(pm.InputError, match="An exact fit of 100,000 objects needs"):
        pm.mds(clusters(100_000, 3), level=level, solver="exact")
