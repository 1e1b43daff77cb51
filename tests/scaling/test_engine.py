import numpy as np
import pytest
import scaling_twins as twin
from scipy.optimize import approx_fprime, rosen, rosen_der
from scipy.spatial.distance import pdist, squareform

from proxmap.scaling.engine import descent, layout
from proxmap.scaling.engine.descent import Limits
from proxmap.scaling.engine.loss import evaluate, objective, work_for
from proxmap.scaling.engine.problem import lay_out
from proxmap.scaling.engine.starts import anneal, classical_start
from proxmap.scaling.fit import sorted_pairs
from proxmap.scaling.pairs import Pairs


def problem_of(delta, level, ties, weights=None, dtype=np.float64, exact=True):
    pairs = Pairs(delta, weights)
    order = sorted_pairs(pairs) if level == "ordinal" else None
    return lay_out(pairs, np.arange(pairs.objects), level, ties, order, exact, dtype)


@pytest.mark.parametrize("objects", [2, 3, 8, 17, 32])
def test_the_layout_holds_each_pair_once(objects):
    random = np.random.default_rng(objects)
    delta, places = random.uniform(1, 2, objects * (objects - 1) // 2), random.permutation(objects)
    cells = layout.blank(objects, np.float64)
    layout.deal(delta, 0, objects - 1, places, cells)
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
        coordinates = flat.reshape(dims, objects).T
        if level != "ratio":
            return twin.stress(delta, coordinates, level, ties, weights) ** 2
        w = np.where(np.isnan(delta), 0, 1 if weights is None else weights)
        target = np.nan_to_num(delta) / np.nanmax(delta)
        return w @ (pdist(coordinates) - target) ** 2 / (w @ target**2)

    slopes = approx_fprime(points.ravel(), naive, 1e-8)
    exact, single = (problem_of(delta, level, ties, weights, t) for t in (np.float64, np.float32))
    work, gradient = work_for(single, dims), np.empty_like(points)
    threaded = objective(exact, work_for(exact, dims))
    for loss_at in threaded, lambda x, g: evaluate(single, work, work.refit, x, g):
        # Each evaluation also takes the levels of tied pairs a Newton step further.
        loss = [loss_at(points, gradient) for _ in range(8)][-1]
        assert loss == pytest.approx(naive(points.ravel()), rel=2e-6)
        assert gradient.ravel() == pytest.approx(slopes, abs=2e-6)


@pytest.mark.parametrize("ties", ["primary", "secondary"])
@pytest.mark.parametrize("grades", [0, 6, 3000])
def test_shared_levels_lead_to_the_map_of_exact_ranks(ties, grades):
    delta = twin.random_pairs(600, 0, grades)
    shared, exact = (problem_of(delta, "ordinal", ties, None, np.float32, e) for e in (False, True))
    limits = Limits(200, 1e-7, 0)
    start = classical_start(shared, 2)
    near = descent.descend(shared, work_for(shared, 2), start, limits)
    best = descent.descend(exact, work_for(exact, 2), near.points, limits)
    assert best.loss**0.5 == pytest.approx(twin.stress(delta, best.points.T, "ordinal", ties))
    assert twin.stress(delta, near.points.T, "ordinal", ties) < best.loss**0.5 * (1 + 2e-5)


def test_a_pass_over_several_strips_matches_its_twin():
    rows = np.random.default_rng(0).normal(size=(2100, 3))
    delta = pdist(rows)
    problem = problem_of(delta, "ratio", "primary", dtype=np.float32)
    points, gradient = rows.T[:2].copy() / delta.max(), np.empty((2, 2100))
    loss = objective(problem, work_for(problem, 2))(points, gradient)
    d, target = pdist(points.T), delta / delta.max()
    assert loss == pytest.approx(((d - target) ** 2).sum() / (target**2).sum(), rel=1e-5)
    pulls = squareform(1 - target / d)
    expected = 2 * (points * pulls.sum(axis=0) - points @ pulls) / (target**2).sum()
    assert np.abs(gradient - expected).max() < 1e-4 * np.abs(expected).max()


def test_lbfgs_solves_rosenbrock():
    def loss_at(x, gradient):
        gradient[0] = rosen_der(x[0])
        return rosen(x[0])

    start = np.array([[-1.2, 1.0, -0.5, 0.8]])
    found = descent.minimize(loss_at, start, np.full(4, 1e-3), Limits(500, 1e-12, 1e-20))
    assert found.settled and found.steps < 120
    assert found.points == pytest.approx(1, abs=1e-8)


def test_annealing_alone_finds_a_planted_map():
    random = np.random.default_rng(0)
    delta = pdist(random.random((150, 2)))
    problem = problem_of(delta, "ratio", "primary", dtype=np.float32)
    points = random.normal(size=(2, 150))
    anneal(problem, work_for(problem, 2), points, problem.cells, random, 2000, (0.3, 0.01))
    assert twin.stress(delta, points.T, "ratio") < 1e-4


@pytest.mark.parametrize(("objects", "spreads"), [(30, [5, 3, 1, 0.5]), (300, [5, 3, 0, 0])])
def test_the_classical_start_is_the_principal_components(objects, spreads):
    rows = np.random.default_rng(0).normal(size=(objects, 4)) * spreads
    problem = problem_of(pdist(rows), "ratio", "primary", dtype=np.float32)
    points = classical_start(problem, 2)
    left, lengths, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    expected = pdist(left[:, :2] * lengths[:2]) / pdist(rows).max()
    assert pdist(points.T) == pytest.approx(expected, abs=1e-5)
