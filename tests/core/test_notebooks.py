"""Progress in a notebook, whose kernel and display are stood in for."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import proxmap as pm
from proxmap.core import progress

ROWS = np.random.default_rng(0).normal(size=(20, 4))


@pytest.fixture
def shown(monkeypatch):
    lines = []

    def display(data, **_):
        lines.append(data.get("text/plain", ""))
        return SimpleNamespace(update=display)

    shell = SimpleNamespace(kernel=object())
    ipython = SimpleNamespace(get_ipython=lambda: shell, display=SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    return lines


def test_a_long_fit_shows_its_progress_and_then_clears_it(shown, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    pm.mds(ROWS, starts=8)
    assert shown[0].endswith(("...", "%")) and shown[-1] == "" and shown.count("") == 1


def test_a_quick_fit_or_another_listener_shows_nothing(shown, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 1e6)
    pm.mds(ROWS, starts=8)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    with progress.listening(None):
        pm.mds(ROWS, starts=8)
    assert shown == []
