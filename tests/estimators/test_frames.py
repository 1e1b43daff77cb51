"""The estimators on data frames, and in a search without a target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

import proxmap as pm
from proxmap.estimators import MDS, ClassicalMDS

ROWS = np.random.default_rng(0).normal(size=(30, 3))
MIXED = pd.DataFrame(
    {"customer_id": np.arange(30), "kind": list("abc") * 10, "size": ROWS[:, 0]},
    index=np.arange(30) + 500,
).assign(day=pd.date_range("2024-01-01", periods=3).repeat(10), gap=[np.nan, *ROWS[1:, 1]])


@pytest.mark.parametrize("estimator", [MDS(n_init=1), ClassicalMDS()], ids=type)
def test_gower_takes_every_column_of_a_mixed_frame(estimator):
    model = estimator.set_params(metric="gower").set_output(transform="pandas")
    embedding = model.fit_transform(MIXED)
    expected = pm.dissimilarities(MIXED.astype({"customer_id": float}), "gower")
    assert model.dissimilarity_matrix_ == pytest.approx(expected.square())
    assert list(model.feature_names_in_) == list(MIXED) and model.map_.labels[0] == "500"
    pd.testing.assert_frame_equal(model.transform(MIXED[3:5]), embedding[3:5])
    with pytest.warns(UserWarning, match="kind 'z'"):
        model.transform(MIXED[:1].assign(kind="z"))


def test_gower_takes_a_table_with_text():
    table = pm.Table(MIXED)
    model = MDS(metric="gower", n_init=1).fit(table)
    assert model.transform(table) == pytest.approx(model.embedding_)
    assert "kind" in model.map_.dissimilarities.recipe.text_columns


def test_a_grid_search_needs_no_target():
    search = GridSearchCV(MDS(n_init=1), {"n_components": [1, 2, 3]}, cv=2).fit(ROWS)
    one, two, three = search.cv_results_["mean_test_score"]
    assert -1 < one < two < -0.05 and three == pytest.approx(0, abs=1e-4)


def test_the_score_is_the_stress_of_the_new_pairs():
    model = MDS(n_init=1).fit(ROWS[1:])
    on_map = np.linalg.norm(model.transform(ROWS[:1]) - model.embedding_, axis=1)
    fitted = (1 - model.stress1_**2) * np.linalg.norm(ROWS[0] - ROWS[1:], axis=1)
    stress = np.linalg.norm(on_map - fitted) / np.linalg.norm(on_map)
    assert model.score(ROWS[:1]) == pytest.approx(-stress)


def test_a_bad_row_can_get_nan_and_is_named_by_the_index():
    frame = pd.DataFrame(ROWS, MIXED.index, list("xyz"))
    model = MDS(n_init=1, on_error="nan").fit(frame)
    frame.loc[502, "y"] = np.nan
    with pytest.warns(UserWarning, match="1 row: 502"):
        placed = model.transform(frame)
    assert np.isnan(placed).any(axis=1).tolist() == [row == 2 for row in range(30)]
