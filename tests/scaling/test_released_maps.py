"""Files of format version 2, as they were first released. They are never written again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import proxmap as pm

MAPS = Path(__file__).parent / "maps"
CASES = json.loads((MAPS / "version-2.json").read_text())


@pytest.mark.parametrize("name", ["spline", "transform", "orders", "unfolding"])
def test_files_of_version_2_open_and_place_as_they_did(name):
    case = CASES[name]
    placed = pm.load_map(MAPS / f"version-2-{name}.proxmap").place(pd.DataFrame(case["new"]))
    np.testing.assert_allclose(placed, case["coordinates"], rtol=1e-4)
    np.testing.assert_allclose(placed.misfit, case["misfit"], rtol=1e-4, atol=1e-6)
