import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from worked import DP, codes

import proxmap as pm

CLUSTERS = pm.Dissimilarities(
    pdist(
        [
            (0, 0, 0),
            (1, 0, 0),
            (0, 2, 0),
            (0, 0, 3),
            (20, 0, 0),
            (21.5, 0, 0),
            (20, 2.5, 0),
            (20, 0, 3.5),
        ]
    ),
    labels="abcdefgh",
)


def note(found):
    return next(note for note in found.notes if note.code.startswith("collapse"))


def spread(found):
    d = squareform(pdist(found.coordinates))
    return max(d[:4, :4].max(), d[4:, 4:].max()) / d[:4, 4:].min()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("ties", ["primary", "secondary"])
def test_two_clusters_do_not_become_dots(seed, ties):
    found = pm.mds(CLUSTERS, level="ordinal", ties=ties, seed=seed)
    assert spread(found) > 0.1
    rescored = pm.stress(CLUSTERS, found, level="ordinal", ties=ties)
    assert found.stress1 == pytest.approx(rescored.stress1, abs=1e-12)


@pytest.mark.parametrize("size", [1e-6, 0.05, 0.3])
def test_a_start_that_has_collapsed_is_refitted_or_kept_with_a_note(size):
    start = np.repeat([[0, 0], [20, 0]], 4, axis=0) + size * np.tile(np.eye(4)[:, 1:3], (2, 1))
    found = pm.mds(CLUSTERS, level="ordinal", start=start)
    assert spread(found) > 0.1
    assert "{a, b, c, d}" in note(found) and "{e, f, g, h}" in note(found)
    kept = pm.mds(CLUSTERS, level="ordinal", start=start, collapse="keep")
    assert spread(kept) < 0.1 and "collapsed" in codes(kept)


@pytest.mark.parametrize("sites", [12, 40, 250])
def test_a_site_that_shares_no_species_is_named(sites):
    random = np.random.default_rng(sites)
    gradients, optima = random.random((sites, 1, 3)), random.random((30, 3))
    counts = random.poisson(9 * np.exp(-((gradients - optima) ** 2).sum(axis=2) / 0.3))
    table = np.pad(counts, (0, 1))
    table[-1, -1] = 5
    d = pm.dissimilarities(pm.Table(table, [*map(str, range(sites)), "quarry"]), "braycurtis")
    found = pm.mds(d, level="ordinal")
    assert "quarry lies" in note(found)
    assert pdist(found.coordinates[:-1]).max() > 0.4 * pdist(found.coordinates).max()
    others = d.take(np.arange(sites))
    alone = pm.mds(others, level="ordinal").stress1
    assert pm.stress(others, found.coordinates[:-1], level="ordinal").stress1 < 1.15 * alone


def test_many_clusters_keep_their_size():
    random = np.random.default_rng(0)
    rows = np.repeat(np.eye(3) * 30, 40, axis=0) + random.normal(size=(120, 3))
    found = pm.mds(pm.Dissimilarities(pdist(rows)), level="ordinal")
    assert "dots" in note(found)
    assert pdist(found.coordinates[:40]).mean() > 0.5 * pdist(rows[:40]).mean()


@pytest.mark.parametrize("kind", ["P", "cloud", "gradient", "flat clusters", "skewed", "few"])
def test_a_sound_map_is_left_alone(kind):
    for seed in range(4):
        random = np.random.default_rng(seed)
        along = np.abs(random.random((40, 1)) - np.linspace(0, 1, 25))
        delta = {
            "P": DP.condensed(),
            "cloud": pdist(random.normal(size=(40, 6))),
            "gradient": pdist(random.poisson(30 * np.exp(-(along**2) / 0.05)), "braycurtis"),
            "flat clusters": pdist(random.normal(size=(30, 2)) + 50 * (np.arange(30) % 3)[:, None]),
            "skewed": pdist(random.exponential(size=(50, 4))),
            "few": pdist(random.random((9, 4))),
        }[kind]
        assert not pm.mds(pm.Dissimilarities(delta), level="ordinal").metric_share
