"""Every way to the tree against one naive twin, on data full of ties."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import proxmap as pm
from proxmap.clustering import spanning
from proxmap.clustering.cuts import sorted_arcs
from proxmap.clustering.kdtree import span_points, suits_tree
from proxmap.core.arrays import tie_ranks


def naive_stages(condensed):
    """The method as written: return {(i, j): stage}."""
    n = len(squareform(condensed, checks=False))
    first, second = np.triu_indices(n, 1)
    known = np.flatnonzero(~np.isnan(condensed))
    order = known[np.argsort(tie_ranks(condensed[known]), kind="stable")]
    first, second, clusters, arcs, stage = first[order], second[order], np.arange(n), {}, 0
    while (between := clusters[first] != clusters[second]).any():
        first, second, stage = first[between], second[between], stage + 1
        ends = np.column_stack([clusters[first], clusters[second]]).ravel()
        for link in np.unique(ends, return_index=True)[1] // 2:
            arcs[first[link], second[link]] = stage
            clusters[clusters == clusters[first[link]]] = clusters[second[link]]
    return arcs


def stages(arcs):
    return {(int(arc.a), int(arc.b)): arc.stage for arc in arcs}


def shapes():
    random = np.random.default_rng(0)
    grid = np.indices((30, 27)).reshape(2, -1).T
    spots = random.normal(size=(270, 2))
    return {
        "cloud": random.normal(size=(800, 2)),
        "grid": random.permutation(grid) * 0.1,
        "ordered grid": grid * 0.7,
        "grid with holes and twins": random.integers(0, 40, size=(800, 2)) / 3,
        "few spots": random.integers(0, 3, size=(800, 2)) * 0.1,
        "identical": np.ones((500, 2)),
        "line": random.integers(0, 900, size=(800, 1)) * [0.3, 0.4],
        "many tight clusters": np.repeat(spots, 8, 0)[:900] + random.normal(size=(900, 2)) / 1e4,
        "far outliers": random.standard_cauchy(size=(800, 2)) ** 3,
    }


@pytest.mark.parametrize("shape", shapes())
def test_every_path_gives_the_naive_tree(shape):
    values = shapes()[shape]
    expected = naive_stages(pdist(values))
    random = np.random.default_rng(1)
    for unit, n_jobs in (1, 1), (1e-150, 2), (3e140, 3):
        order = random.permutation(len(values))
        d = pm.dissimilarities(pm.Table(values[order] * unit, labels=order), standardize="none")
        tiled = pm.dendrite(d, n_jobs=n_jobs).arcs
        searched = sorted_arcs(d.labels, span_points(d.euclidean_rows, d.labels.order))
        stored = pm.dendrite(pm.Dissimilarities(d.condensed(), d.labels)).arcs
        assert stages(tiled) == expected
        assert list(stages(tiled).items()) == list(stages(searched).items())
        assert list(stages(tiled).items()) == list(stages(stored).items())
        assert searched.lengths / unit == pytest.approx(tiled.lengths / unit, rel=1e-12)


@pytest.mark.parametrize("share_missing", [0, 0.5, 0.997])
def test_repeated_passes_on_tied_ratings_with_gaps(share_missing, monkeypatch):
    monkeypatch.setattr(spanning, "_FEW_CLUSTERS", 3)
    monkeypatch.setattr(spanning, "_LINKS_PER_OBJECT", 0)
    random = np.random.default_rng(2)
    condensed = pdist(random.integers(0, 2, size=(450, 12)), "cityblock")
    condensed[random.random(len(condensed)) < share_missing] = np.nan
    tree = pm.dendrite(pm.Dissimilarities(condensed, labels=range(450)))
    assert stages(tree.arcs) == naive_stages(condensed)
    assert (tree.parts > 1) == (share_missing > 0.9)


@pytest.mark.parametrize("levels", [3, 1000])
def test_leaves_that_are_sifted_in_vectors_give_the_tiles_tree(levels):
    random = np.random.default_rng(5)
    values = random.integers(levels, size=(1500, 5)) + 2 * levels * random.integers(
        4, size=(1500, 1)
    )
    d = pm.dissimilarities(values * 0.1, standardize="none")
    searched = sorted_arcs(d.labels, span_points(d.features, d.labels.order))
    assert list(stages(searched).items()) == list(stages(pm.dendrite(d).arcs).items())


def test_chains_of_near_ties_still_give_a_shortest_tree():
    random = np.random.default_rng(3)
    values = np.indices((25, 25)).reshape(2, -1).T + random.normal(size=(625, 2)) * 1e-9
    d = pm.dissimilarities(random.permutation(values), standardize="none")
    for arcs in pm.dendrite(d).arcs, sorted_arcs(d.labels, span_points(d.features, d.labels.order)):
        assert len(arcs) == 624 and arcs.stages.min() == 1
        assert arcs.lengths.sum() == pytest.approx(624, rel=1e-8)


def test_a_large_table_takes_the_tree_and_agrees_with_the_tiles():
    values = np.random.default_rng(4).normal(size=(17_000, 2)).round(2)
    d = pm.dissimilarities(values, standardize="none")
    assert suits_tree(*values.shape)
    tiled, searched = sorted_arcs(d.labels, spanning.span_tiles(d)), pm.dendrite(d).arcs
    assert np.array_equal(tiled.first, searched.first)
    assert np.array_equal(tiled.second, searched.second)


def test_many_duplicates_join_their_lowest_label():
    spots = np.random.default_rng(5).integers(0, 2, size=200_000)
    arcs = pm.dendrite(pm.Table(np.column_stack([spots, spots]))).arcs
    assert np.count_nonzero(arcs.lengths) == 1
    assert set(arcs.first.tolist()) == {spots.argmin(), spots.argmax()}


@pytest.mark.parametrize("method", [pm.dendrite, pm.balls])
def test_memory_is_far_below_that_of_the_pairs(method):
    d = pm.dissimilarities(np.random.default_rng(6).random((6000, 8)), "manhattan")
    method(d.take(np.arange(500)))
    tracemalloc.start()
    method(d, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2  # a quarter of a condensed matrix
