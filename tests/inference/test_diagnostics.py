from dataclasses import is_dataclass

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from worked import CITIES, DP, codes

import proxmap as pm
from proxmap.inference.diagnostics import nearest_neighbours

ROWS = np.random.default_rng(0).normal(size=(30, 4))
LABELS = np.array([f"o{i}" for i in range(30)])


@pytest.mark.parametrize("level", ["ratio", "interval", "ordinal"])
@pytest.mark.parametrize("weights", [None, -1])
def test_shepard_data_give_the_maps_stress(level, weights):
    values = pdist(ROWS).round(1)
    values[::7] = np.nan
    map = pm.mds(pm.Dissimilarities(values, LABELS), level=level, weights=weights, starts=1)
    shepard = pm.diagnose(map).shepard
    errors = shepard.distances - shepard.disparities
    assert np.linalg.norm(errors) / np.linalg.norm(shepard.distances) == pytest.approx(map.stress1)
    assert (np.diff(shepard.disparities) >= -1e-12).all()
    square = squareform(values, checks=False)
    assert np.array_equal(square[shepard.first, shepard.second], shepard.dissimilarities)


def test_objects_pairs_and_neighbours_match_naive_arithmetic():
    map = pm.classical(pm.Dissimilarities(pdist(ROWS), LABELS))
    given, drawn = squareform(pdist(ROWS)), squareform(pdist(map.coordinates))
    errors = (drawn - given * (given * drawn).sum() / (given**2).sum()) ** 2
    found = pm.diagnose(map)
    assert found.object_share == pytest.approx(errors.sum(1) / errors.sum())
    assert found.object_stress == pytest.approx(np.sqrt(errors.sum(1) / (drawn**2).sum(1)))
    assert set(found.worst_pairs[0][:2]) == set(LABELS[list(divmod(errors.argmax(), 30))])
    near = [x.argsort(axis=1)[:, 1:8] for x in (given, drawn)]
    kept = [len(set(a) & set(b)) / 7 for a, b in zip(*near, strict=True)]
    assert found.object_neighbours_kept == pytest.approx(kept)
    assert found.neighbours_by_chance == pytest.approx(7 / 29)


def test_a_typing_error_is_the_worst_pair_unless_its_weight_is_zero():
    square, weights = squareform(pdist(ROWS[:, :2])), np.ones((30, 30))
    square[3, 17] = square[17, 3] = 3 * square.max()
    weights[3, 17] = weights[17, 3] = 0
    d = pm.Dissimilarities(square, LABELS)
    found = pm.diagnose(pm.mds(d))
    assert found.worst_pairs[0][:2] == ("o17", "o3")
    assert set(found.worst_objects[:2]) == {3, 17}
    assert pm.diagnose(pm.mds(d, weights=weights)).object_stress.max() < 1e-4


def test_ties_do_not_count_against_a_perfect_map():
    grid = [[x, y] for x in range(6) for y in range(5)]
    assert pm.diagnose(pm.classical(pm.Dissimilarities(pdist(grid) / 10))).neighbours_kept == 1


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_diagnosis_ignores_row_order_and_unit(unit):
    order = np.random.default_rng(1).permutation(30)
    first = pm.diagnose(pm.classical(pm.Dissimilarities(pdist(ROWS), LABELS)), sample=20)
    moved = pm.classical(pm.Dissimilarities(pdist(ROWS[order]) * unit, LABELS[order]))
    second = pm.diagnose(moved, sample=20)
    rows = first.labels.find_in(second.labels, "the second")
    assert second.object_share[rows] == pytest.approx(first.object_share)
    assert [pair[:2] for pair in second.worst_pairs] == [pair[:2] for pair in first.worst_pairs]
    assert second.sampled and codes(second) == {"sampled-diagnostics"}


def arrays_in(record):
    """Yield the arrays of a record, and of the records in it but for the data and its measure."""
    if isinstance(record, np.ndarray):
        yield record
    elif isinstance(record, tuple) or is_dataclass(record):
        for name, part in enumerate(record) if isinstance(record, tuple) else vars(record).items():
            yield from () if name in ("dissimilarities", "recipe") else arrays_in(part)


def test_no_result_can_be_written_to(tmp_path):
    drinks, sides = pm.example("drinks"), {"side": list("ab") * 15, "x": np.arange(30)}
    map, pca = pm.mds(drinks, level="ordinal", weights=-1), pm.classical(pm.Table(abs(ROWS)))
    pm.save_map(pca, tmp_path / "map")
    for result in (
        (map, pca, pm.load_map(tmp_path / "map"), pm.indscal(drinks), pm.shepard_kruskal(DP)),
        (pm.diagnose(map), pm.jackknife(map), pm.chance_test(map, permutations=5)),
        (pm.procrustes(map, map), pm.bootstrap_regions(drinks, map, resamples=20)),
        (pm.fit_variables(pca, sides), pm.weighted_averages(pca), pm.stress_by_dimension(DP)),
        (pm.permanova(ROWS, sides["side"], permutations=9).dispersion, map.placer.curve),
    ):
        assert {array.flags.writeable for array in arrays_in(result)} == {False}


def test_nearest_neighbours_skip_gaps_and_break_ties_by_label():
    d = pm.Dissimilarities([0.3, 0.1 + 0.2, None, 5, None, 1], labels="dcba")
    assert nearest_neighbours(d, 0).nearest.tolist() == [
        [2, 1, -1],
        [0, 2, -1],
        [0, 3, 1],
        [2, -1, -1],
    ]
    found = nearest_neighbours(pm.Dissimilarities(pdist(ROWS), LABELS), 0)
    assert np.array_equal(found.nearest, squareform(pdist(ROWS)).argsort(axis=1)[:, 1:6])


@pytest.mark.parametrize("method", [pm.mds, pm.classical])
def test_an_exact_map_does_not_move_in_the_jackknife(method):
    found = pm.jackknife(method(DP))
    assert found.relative.max() < 1e-3 and found.stability == pytest.approx(1)


def test_jackknife_matches_naive_refits():
    square = CITIES.square()
    map = pm.classical(CITIES)
    places = [[] for _ in range(5)]
    for out in range(5):
        kept = np.delete(np.arange(5), out)
        refit = pm.classical(square[np.ix_(kept, kept)]).coordinates
        for i, point in zip(
            kept, pm.procrustes(map.coordinates[kept], refit).coordinates, strict=True
        ):
            places[i].append(point)
    errors = np.sqrt(3 * np.var(places, axis=1).sum(axis=1))
    assert pm.jackknife(map).displacement == pytest.approx(errors)


def test_an_object_off_the_plane_is_the_least_stable():
    rows = np.column_stack([ROWS[:, :2], np.zeros(30)])
    rows[11] = 0, 0, 3
    found = pm.jackknife(pm.mds(pm.Dissimilarities(pdist(rows), LABELS)))
    assert found.least_stable[0] == 11


def test_many_objects_are_left_out_in_sets():
    found = pm.jackknife(pm.classical(np.random.default_rng(0).normal(size=(130, 3))))
    assert found.refits == 100 and codes(found) == {"grouped-jackknife"}
    assert np.isfinite(found.displacement).all()
