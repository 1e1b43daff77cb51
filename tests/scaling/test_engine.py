import numpy as np
import pytest
import scaling_twins as twin
from scipy.optimize import approx_fprime, rosen, rosen_der
from scipy.spatial.distance import pdist, squareform
from sklearn.isotonic import isotonic_regression

from proxmap.scaling import descent
from proxmap.scaling import problem as layout
from proxmap.scaling.configurations import Free, SourceWeights
from proxmap.scaling.descent import Limits
from proxmap.scaling.loss import Loss
from proxmap.scaling.monotone import pool_levels
from proxmap.scaling.pairs import WeightedPairs
from proxmap.scaling.relocation import relocated
from proxmap.scaling.starts import Cooling, Starter, classical_start
from proxmap.scaling.summaries import summarize
from proxmap.scaling.transformations import TRANSFORMATIONS


def problem_of(delta, level, ties, weights=None, dtype=np.float64):
    pairs = WeightedPairs(delta, weights)
    return layout.lay_out(pairs, np.arange(pairs.objects), TRANSFORMATIONS[level](ties), dtype)


@pytest.mark.parametrize("objects", [2, 3, 8, 17, 32])
def test_the_layout_holds_each_pair_once(objects):
    random = np.random.default_rng(objects)
    delta, places = random.uniform(1, 2, objects * (objects - 1) // 2), random.permutation(objects)
    cells = layout.blank(objects, np.float64)
    layout.scatter(delta, 0, objects - 1, places, cells)
    square = layout.square_rows(cells, np.arange(objects), objects)
    assert np.array_equal(square[np.ix_(places, places)], squareform(delta))
    assert np.count_nonzero(cells) == len(delta)
    assert np.array_equal(
        cells > 0, layout.equal_weights(objects, float)[[0] * (objects // 2 - 1) + [1]] > 0
    )
    assert layout.object_sums(cells, objects) == pytest.approx(square.sum(axis=1))


@pytest.mark.parametrize(("level", "ties"), twin.SETTINGS)
@pytest.mark.parametrize(
    ("objects", "dims", "grades", "gaps"), [(7, 1, 0, 0), (12, 2, 4, 0), (18, 4, 30, 0.2)]
)
def test_loss_and_gradient_match_their_twin(level, ties, objects, dims, grades, gaps):
    delta = twin.random_pairs(objects, dims, grades, gaps)
    random = np.random.default_rng(dims)
    weights = random.uniform(0.2, 1, len(delta)) if gaps else None
    points = random.normal(size=(objects, 4)).T[:dims].copy() / 4

    def naive(flat):
        return twin.loss(delta, flat.reshape(dims, objects).T, level, ties, weights)

    slopes = approx_fprime(points.ravel(), naive, 1e-8)
    gradient = np.empty((1, dims, objects))
    # The first runs part by part, and the second compiled whole.
    for dtype in np.float64, np.float32:
        loss_at = Loss(problem_of(delta, level, ties, weights, dtype), dims)
        # Each evaluation also takes the levels of tied pairs a Newton step further.
        loss = [loss_at(points[None], gradient) for _ in range(8)][-1]
        assert loss == pytest.approx(naive(points.ravel()), rel=2e-6)
        assert gradient.ravel() == pytest.approx(slopes, abs=2e-6)


@pytest.mark.parametrize(("level", "ties"), twin.SETTINGS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kind", [Free, SourceWeights])
def test_a_configurations_gradient_matches_its_twin(kind, dtype, level, ties):
    deltas = [twin.random_pairs(9, seed, grades, 0.2) for seed, grades in enumerate([0, 4, 9])]
    sources = [problem_of(delta, level, ties, np.ones(36), dtype) for delta in deltas]
    problem = layout.stacked(sources, problem_of(twin.random_pairs(9, 3), "ratio", ties))
    configuration, loss_at = kind(problem, 2), Loss(problem, 2)
    parameters = (
        np.random.default_rng(0).normal(size=configuration.preconditioner.shape).reshape(2, -1) / 2
    )
    points, slopes = np.empty((2, 3, 2, 9))

    def naive(flat):
        configuration.coordinates(flat.reshape(2, -1), points)
        losses = [twin.loss(x, own.T, level, ties) for x, own in zip(deltas, points, strict=True)]
        return np.average(losses, weights=[np.isfinite(x).sum() for x in deltas])

    expected = approx_fprime(parameters.ravel(), naive, 1e-8)
    naive_loss, gradient = naive(parameters.ravel()), np.empty_like(parameters)
    assert [loss_at(points, slopes) for _ in range(8)][-1] == pytest.approx(naive_loss, rel=2e-6)
    configuration.gradient(parameters, slopes, gradient)
    assert gradient.ravel() == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("level", TRANSFORMATIONS)
@pytest.mark.parametrize("objects", [7, 18])
def test_a_batch_is_laid_out_as_its_rows_are(level, objects):
    values = np.random.default_rng(0).integers(0, 40, (3, objects * (objects - 1) // 2)) / 7
    batch = layout.lay_out_rows(values, None, TRANSFORMATIONS[level]())
    for row, found in zip(values, batch, strict=True):
        problems = found, problem_of(row, level, "primary", dtype=np.float32)
        fields = [[*each._replace(cone=None), *(each.cone or ())] for each in problems]
        for part, wanted in zip(*fields, strict=True):
            assert part is wanted is None or np.allclose(part, wanted, rtol=1e-6, atol=0)


@pytest.mark.parametrize("ties", ["primary", "secondary"])
@pytest.mark.parametrize("grades", [0, 6, 3000])
def test_shared_levels_lead_to_the_map_of_exact_ranks(ties, grades):
    delta = twin.random_pairs(600, 0, grades)
    shared, exact = (problem_of(delta, "ordinal", ties, None, t) for t in (np.float32, np.float64))
    limits = Limits(200, 1e-7, 0)
    start = classical_start(shared, 2)
    near = descent.descend(Loss(shared, 2), Free(shared, 2), start, limits)
    best = descent.descend(Loss(exact, 2), Free(exact, 2), near.parameters, limits)
    assert best.loss**0.5 == pytest.approx(twin.stress(delta, best.parameters.T, "ordinal", ties))
    assert twin.stress(delta, near.parameters.T, "ordinal", ties) < best.loss**0.5 * (1 + 2e-5)


def test_a_pass_over_several_strips_matches_its_twin():
    rows = np.random.default_rng(0).normal(size=(2100, 3))
    delta = pdist(rows)
    problem = problem_of(delta, "ratio", "primary", dtype=np.float32)
    points, gradient = rows.T[:2].copy() / delta.max(), np.empty((2, 2100))
    loss = Loss(problem, 2)(points[None], gradient[None])
    d, target = pdist(points.T), delta / delta.max()
    assert loss == pytest.approx(((d - target) ** 2).sum() / (target**2).sum(), rel=1e-5)
    forces = squareform(1 - target / d)
    expected = 2 * (points * forces.sum(axis=0) - points @ forces) / (target**2).sum()
    assert np.abs(gradient - expected).max() < 1e-4 * np.abs(expected).max()


def test_lbfgs_solves_rosenbrock():
    def loss_at(x, gradient):
        gradient[0] = rosen_der(x[0])
        return rosen(x[0])

    start = np.array([[-1.2, 1.0, -0.5, 0.8]])
    found = descent.minimize(loss_at, start, np.full(4, 1e-3), Limits(500, 1e-12, 1e-20))
    assert found.settled and found.steps < 120
    assert found.parameters == pytest.approx(1, abs=1e-8)


def test_annealing_alone_finds_a_planted_map():
    random = np.random.default_rng(0)
    delta = pdist(random.random((150, 2)))
    problem = problem_of(delta, "ratio", "primary", dtype=np.float32)
    points = random.normal(size=(2, 150))
    Starter(Loss(problem, 2), random, "random", False, False).anneal(
        points, 2000, Cooling(0.3, 0.01)
    )
    assert twin.stress(delta, points.T, "ratio") < 1e-4


@pytest.mark.parametrize(("objects", "spreads"), [(30, [5, 3, 1, 0.5]), (300, [5, 3, 0, 0])])
def test_the_classical_start_is_the_principal_components(objects, spreads):
    rows = np.random.default_rng(0).normal(size=(objects, 4)) * spreads
    problem = problem_of(pdist(rows), "ratio", "primary", dtype=np.float32)
    points = classical_start(problem, 2)
    left, lengths, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    expected = pdist(left[:, :2] * lengths[:2]) / pdist(rows).max()
    assert pdist(points.T) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("objects", [41, 60])
def test_a_summary_holds_the_mean_dissimilarities_of_its_groups(objects):
    random = np.random.default_rng(0)
    rows = np.r_[random.normal(size=(objects - 1, 3)), [[40, 0, 0]]]
    delta, sizes = pdist(rows), random.integers(1, 4, objects).astype(float)
    problem = problem_of(delta, "ratio", "primary", dtype=np.float32)
    brief, groups, totals = summarize(problem, sizes, 16, TRANSFORMATIONS["ratio"](), random)
    members = np.eye(len(totals))[groups] * sizes[:, None]
    pairs = squareform(np.outer(totals, totals), checks=False)
    means = squareform(members.T @ squareform(delta) @ members, checks=False) / pairs
    for laid, expected in (brief.cells, means / means.max()), (brief.weights, pairs / pairs.mean()):
        square = layout.square_rows(laid[0], np.arange(len(totals)), len(totals))
        assert square == pytest.approx(squareform(expected), rel=1e-5)
    assert np.count_nonzero(groups == groups[-1]) == 1


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_an_outlier_on_the_wrong_side_is_moved_across(dims):
    random = np.random.default_rng(0)
    rows = np.r_[random.normal(size=(79, dims)), [[12] * dims]]
    delta = pdist(rows)
    problem = problem_of(delta, "ratio", "primary", dtype=np.float32)
    points = rows.T / delta.max()
    points[:, -1] *= -1
    moved, gain = relocated(Loss(problem, dims), np.ascontiguousarray(points), random)
    before, after = (((pdist(x.T) - delta / delta.max()) ** 2).sum() for x in (points, moved))
    assert after < 0.7 * before and gain == pytest.approx(1 - after / before, abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_levels_pool_to_the_monotone_fit_whatever_the_last_one_was(seed):
    random = np.random.default_rng(seed)
    bounds = np.sort(random.integers(9, size=200)).repeat(2).astype(float)
    means, masses = np.linspace(0, 3, 200) + random.normal(size=200), random.uniform(1, 3, 200)
    totals, last = np.array([means * masses, masses, masses, masses]), bounds[::2].copy()
    gain = pool_levels(totals, np.zeros((2, 200), np.uint32), bounds)
    expected = isotonic_regression(means, sample_weight=masses)
    assert bounds == pytest.approx(expected.repeat(2))
    assert gain == pytest.approx(masses @ (expected - last) ** 2)
