"""Unfolding: recovery, invariances, the verdict, placing, and the kernels against a naive twin."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import isotonic_regression, nnls
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist
from scipy.stats import rankdata, spearmanr
from shared_data import reference, reference_table

import proxmap as pm
from proxmap.scaling.storage import read_archive, write_archive
from proxmap.scaling.transformations import TRANSFORMATIONS
from proxmap.scaling.unfolding.answers import Answers, Model


def planted(people=40, items=10, noise=0.1, seed=200):
    random = np.random.default_rng(seed)
    rows, columns = random.normal(size=(people, 2)), random.normal(size=(items, 2))
    return rows, columns, cdist(rows, columns) * random.lognormal(0, noise, (people, items))


def match(truth, found):
    return 1 - procrustes(truth, found)[2]


def quick(table, **options):
    return pm.unfold(table, **{"best": "low", "starts": 2, **options})


def with_ties_and_gaps(distances):
    return np.where(
        np.random.default_rng(1).random(distances.shape) < 0.15, np.nan, distances // 0.5
    )


def naive_loss(values, points, level, ties, by_row):
    count, total = values.shape[1], 0.0
    everything = cdist(points[count:], points[:count])
    parts = zip(values, everything, strict=True) if by_row else [(values, everything)]
    for deltas, d in parts:
        deltas, d = deltas[np.isfinite(deltas)], d[np.isfinite(deltas)]
        ranks = [rankdata(deltas)]
        if (level, ties) == ("ordinal", "primary"):
            ranks.append(np.lexsort((d, deltas)).argsort() + 1)
        t = np.sqrt(-np.log(1 - (np.array(ranks) - 0.5) / len(d))).mean(axis=0)
        spread = ((d - d.mean()) ** 2).sum()
        penalty = 0.25 * nnls(t[:, None], d)[1] ** 2
        if level == "ordinal":
            pooled = np.array([d[deltas == each].mean() for each in deltas])
            order, given = np.lexsort((d, deltas)), d if ties == "primary" else pooled
            misfit = ((d[order] - isotonic_regression(given[order]).x) ** 2).sum()
            penalty += 1.25 * nnls((t - t.mean())[:, None], d - d.mean())[1] ** 2
        elif level == "interval":
            misfit = nnls(np.column_stack([np.ones(len(d)), deltas - deltas.min()]), d)[1] ** 2
        else:
            misfit, penalty, spread = nnls(deltas[:, None], d)[1] ** 2, 0, d @ d
        total += len(d) * (misfit + penalty) / spread
    return total


@pytest.mark.parametrize("by_row", [True, False])
@pytest.mark.parametrize(
    ("level", "ties"),
    [*((level, "primary") for level in ("ratio", "interval", "ordinal")), ("ordinal", "secondary")],
)
def test_the_pass_has_the_naive_loss_and_its_gradient(level, ties, by_row):
    model = Model(TRANSFORMATIONS[level](ties), by_row)
    values = model.comparable(with_ties_and_gaps(planted(12)[2]))
    points, direction = np.random.default_rng(2).normal(size=(2, 22, 3))
    loss = Answers(values, model)(points, gradient := np.empty_like(points))
    below, at, above = (
        naive_loss(values, points + step * direction, level, ties, by_row)
        for step in (-1e-6, 0, 1e-6)
    )
    assert loss == pytest.approx(at, rel=1e-6)
    assert (gradient * direction).sum() == pytest.approx((above - below) / 2e-6, rel=1e-4)


def test_breakfast_is_kept_better_than_by_smacof_and_does_not_degenerate():
    table = reference_table("breakfast")
    u = pm.unfold(table, best="low", starts=16)
    distances = cdist(u.row_coordinates, u.column_coordinates)
    each = [spearmanr(*rows).statistic for rows in zip(table.values, distances, strict=True)]
    assert u.spearman == pytest.approx(each)
    assert (
        np.mean(each) > reference("models")["breakfast_unfolding_ordinal_by_row"]["mean_spearman"]
    )
    assert u.variation == pytest.approx(np.mean(distances.std(1, ddof=1) / distances.mean(1)))
    assert u.variation > 0.42
    assert list(u.first_choice_kept) == list(distances.argmin(1) == table.values.argmin(1))


def test_planted_people_are_found_beyond_the_searched_sample():
    rows, columns, distances = planted(500, 15, 0.15)
    u = quick(rankdata(distances, axis=1))
    assert match(columns, u.column_coordinates) > 0.98
    assert match(rows, u.row_coordinates) > 0.88
    assert u.p_value <= 0.05
    assert u.chance_spearman < 0.6 < 0.9 < u.mean_spearman


@pytest.mark.parametrize("conditionality", ["row", "table"])
@pytest.mark.parametrize(("level", "offset"), [("ratio", 0), ("interval", 5), ("spline", 5)])
def test_exact_distances_give_the_map_back_and_place_new_people(level, offset, conditionality):
    rows, columns, distances = planted(25, 8, noise=0)
    u = quick(3 * distances[:20] + offset, level=level, conditionality=conditionality)
    placed = u.place(3 * distances[20:] + offset)
    found = np.vstack([u.row_coordinates, placed, u.column_coordinates])
    assert match(np.vstack([rows, columns]), found) > (0.95 if level == "spline" else 0.999)
    if level == "ratio":
        assert cdist(found[:25], found[25:]) == pytest.approx(3 * distances, abs=1e-3)


def test_ratings_with_ties_and_gaps_are_unfolded_from_either_end():
    _, columns, distances = planted(60)
    ratings = with_ties_and_gaps(distances)
    u = quick(9 - ratings, best="high")
    assert match(columns, u.column_coordinates) > 0.95
    assert np.array_equal(u.coordinates, quick(ratings).coordinates)
    assert [note.code for note in u.notes] == ["gaps"]
    assert [note.code for note in quick(distances[:9], best=None).notes] == ["best-assumed"]


def test_an_item_that_everybody_ranks_last_does_not_flatten_the_rest():
    _, columns, distances = planted()
    u = quick(np.column_stack([distances, np.full(40, 99)]))
    assert match(columns, u.column_coordinates[:-1]) > 0.85
    assert u.mean_spearman > 0.85


@pytest.mark.parametrize("level", ["interval", "ordinal"])
def test_order_unit_and_threads_change_nothing(level):
    values = with_ties_and_gaps(planted(16, 7)[2])
    values[1] = values[0]
    u = quick(values, level=level, starts=6, n_jobs=1)
    rows, columns = np.random.default_rng(0).permutation(16), np.arange(7)[::-1]
    with ThreadPoolExecutor(2) as executor:
        other = quick(
            values[rows][:, columns] * 1e-7 + 1e-6, level=level, starts=6, executor=executor
        )
    assert np.array_equal(other.row_coordinates, u.row_coordinates[rows])
    assert other.column_coordinates == pytest.approx(u.column_coordinates[columns], abs=1e-12)
    assert np.array_equal(other.p_values, u.p_values[rows])
    assert u.row_coordinates[0] == pytest.approx(u.row_coordinates[1], abs=1e-9)
    assert pickle.loads(pickle.dumps(u)).verdict == u.verdict


def test_the_verdict_tells_noise_one_shared_order_and_a_random_person():
    random = np.random.default_rng(3)
    assert "no better than chance" in quick(random.random((25, 8))).verdict[-1]
    shared = quick(np.arange(8) + random.normal(size=(25, 8)) / 2)
    assert "little besides that order" in shared.verdict[-1]
    assert shared.verdict[0] == "With low values as best, X1 is liked most and X8 least."
    distances = planted(30, 15)[2]
    distances[4] = random.random(15)
    assert "in doubt for person 5" in " ".join(quick(distances).verdict)


def test_people_without_a_preference_shape_nothing():
    distances = planted(12)[2]
    u = quick(np.vstack([distances, np.ones(10), np.r_[1, [np.nan] * 9]]))
    assert u.row_labels == [str(number) for number in range(1, 14)]
    assert np.array_equal(u.column_coordinates, quick(distances).column_coordinates)
    assert np.isnan(u.spearman[-1])
    assert {"indifferent", "few-answers"} <= {note.code for note in u.notes}
    assert np.isnan(u.place(np.ones(10), on_error="nan")).all()
    with pytest.raises(pm.InputError, match="Too few distinct answers to be placed: 1"):
        u.place(np.ones(10))


def test_new_people_are_placed_alone_by_the_names_of_the_items():
    table = pm.Table(planted(20)[2], columns="abcdefghij")
    u = quick(table)
    placed = u.place(pm.Table(table.values[:, ::-1], columns=table.columns[::-1]))
    assert np.median(np.abs(placed - u.row_coordinates)) < 1e-3
    assert np.array_equal(u.place(table.values[3]), placed[3:4])
    assert [note.code for note in u.place(table.without("a")).notes] == ["absent-columns"]
    turned = u.rotated(to=np.arange(30.0))
    assert np.median(np.abs(turned.place(table) - turned.row_coordinates)) < 1e-3
    with pytest.raises(pm.InputError, match="no entry for 1 label: a"):
        u.place(pm.Table(table.values, columns="zbcdefghij"))


N = np.nan


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([[1, 2], [2, 1]], {}, "three or more items"),
        ([[1, 2, 3], [2, 2, 2]], {}, "two or more people"),
        ([[1, 2, N], [2, 1, N]], {}, "answered X3"),
        ([[1, 2, N, N], [N, N, 2, 1]], {}, "one of X1, X2 and any other"),
        ([[1, 2, 3], [2, -1, 3]], {"level": "ratio"}, "Row '2', column 'X2' is -1"),
        ([[1, 2, 3], [2, 1, 3]], {"best": "first"}, "low, high"),
        ([[1, 2, 3], [2, 1, 3]], {"conditionality": "column"}, "row, table"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.unfold(table, **options)


@pytest.mark.parametrize("conditionality", ["row", "table"])
def test_a_saved_unfolding_places_and_judges_alike(tmp_path, conditionality):
    ratings = with_ties_and_gaps(planted(15)[2])
    u = quick(np.vstack([9 - ratings, np.ones(10)]), best="high", conditionality=conditionality)
    pm.save_map(u, tmp_path / "u.proxmap")
    loaded = pm.load_map(tmp_path / "u.proxmap")
    assert isinstance(loaded, pm.Unfolding)
    assert repr(loaded) == repr(u)
    assert loaded.to_polars().equals(u.to_polars())
    assert np.array_equal(loaded.place(9 - ratings), u.place(9 - ratings))
    record = read_archive(tmp_path / "u.proxmap", 2)
    record["unfolding"]["spearman"] = record["unfolding"]["spearman"][1:]
    with (tmp_path / "u.proxmap").open("wb") as file:
        write_archive(record, file)
    with pytest.raises(pm.InputError, match=r"damaged .*'spearman'"):
        pm.load_map(tmp_path / "u.proxmap")


@pytest.mark.parametrize("options", [{"level": "interval"}, {"conditionality": "table"}])
def test_gaps_come_last_alike_in_any_unit(options, tmp_path):
    distances = planted(20, 7)[2]
    nearest = np.where(rankdata(distances, axis=1) > 4, np.nan, distances)
    plain, scaled = (quick(unit * nearest, gaps="worst", **options) for unit in (1, 1024))
    assert scaled.coordinates == pytest.approx(plain.coordinates, abs=1e-6)
    pm.save_map(scaled, tmp_path / "u.proxmap")
    placed = pm.load_map(tmp_path / "u.proxmap").place(1024 * nearest)
    assert placed == pytest.approx(plain.place(nearest), abs=1e-4)
