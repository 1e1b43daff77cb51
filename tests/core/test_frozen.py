import copy
import json
import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array, issparse

import proxmap as pm

TABLE = pm.Table([[1, 2], [3, 5], [4, 0]], "abc", metadata={"soil": "xyx"})
MATRIX = pm.Dissimilarities([3, 4, 5], weights=[1, 2, 3])
COMPUTED = pm.dissimilarities(TABLE)
RECORDS = {
    "table": TABLE,
    "sparse table": pm.Table(csr_array(TABLE.values)),
    "labels": TABLE.labels,
    "note": pm.Note("code", "Text."),
    "matrix": MATRIX,
    "similarities": pm.from_similarities([6, 2, 3]),
    "sources": pm.Sources([MATRIX, MATRIX]),
    "computed": COMPUTED,
    "part": COMPUTED.take([2, 0]),
    "recipe": COMPUTED.recipe,
}


def pickled(record):
    return pickle.loads(pickle.dumps(record))


@pytest.mark.parametrize("route", [lambda record: record, pickled, copy.deepcopy])
@pytest.mark.parametrize("name", RECORDS)
def test_a_record_cannot_be_changed(name, route):
    record = route(RECORDS[name])
    for attribute, value in [*vars(record).items(), ("other", None)]:
        with pytest.raises(AttributeError):
            setattr(record, attribute, value)
        with pytest.raises(AttributeError):
            delattr(record, attribute)
        if isinstance(value, np.ndarray) or issparse(value):
            with pytest.raises(ValueError, match="read-only"):
                (value.data if issparse(value) else value)[...] = 0


def test_metadata_is_a_dictionary_that_cannot_be_changed():
    metadata = pickled(TABLE).metadata
    assert json.loads(json.dumps(metadata)) == {"soil": list("xyx")}
    for change in metadata.clear, lambda: metadata.pop("soil"), lambda: metadata.update(a=1):
        with pytest.raises(AttributeError):
            change()
    with pytest.raises(AttributeError):
        metadata["soil"] = ()


def test_a_changed_copy_leaves_the_original():
    changed = MATRIX.replace(weights=[0, 1, 1], notes=[RECORDS["note"]])
    assert (changed.weights.tolist(), changed.notes) == ([0, 1, 1], ("Text.",))
    assert (MATRIX.weights.tolist(), MATRIX.notes) == ([1, 2, 3], ())
    assert MATRIX.take([2, 0]).weights.tolist() == [2]
    assert TABLE.without(["X1", "soil"]).to_dict().keys() == {"label", "X2"}
    assert pickled(MATRIX).labels.numbered
