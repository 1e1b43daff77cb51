"""Dissimilarities against SciPy and scikit-learn."""

import numpy as np
from harness import Row, best_time, gaussian_clusters, show, speed_row
from scipy.sparse import random_array
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import StandardScaler

import proxmap as pm


def square_matrix(values, measure):
    ours, square = best_time(lambda: pm.dissimilarities(values, measure).square())
    prepared = StandardScaler().fit_transform(values) if measure == "euclidean" else values
    theirs, expected = best_time(lambda: squareform(pdist(prepared, measure)), 2, warm=False)
    agree = np.allclose(square, expected, rtol=1e-11, atol=0)
    job = f"{measure}, 5,000 × 200, to a square matrix"
    return speed_row(job, "SciPy pdist and squareform", ours, theirs, 3, also=agree)


def sparse_counts():
    counts = random_array((3000, 20_000), density=0.005, format="csr", random_state=0)
    counts.data = np.ceil(20 * counts.data)
    ours, square = best_time(
        lambda: pm.dissimilarities(counts, "manhattan", standardize="none").square()
    )
    theirs, expected = best_time(lambda: pairwise_distances(counts, metric="manhattan"), 1, False)
    measured = f"{theirs / ours:.3g}× ({ours:.3g} s; scikit-learn {theirs:.3g} s)"
    job = "manhattan, sparse 3,000 × 20,000 with 0.5% filled"
    return Row(job, measured, "the same values", bool((square == expected).all()))


def million_rows():
    table = pm.Table(gaussian_clusters(1_000_000, 20))
    ours, _ = best_time(lambda: pm.dissimilarities(table), 2)
    theirs, _ = best_time(lambda: StandardScaler().fit_transform(table.values), 2, warm=False)
    measured = f"{theirs / ours:.3g}× ({ours:.3g} s; StandardScaler {theirs:.3g} s)"
    return Row("z-scores of 1,000,000 × 20", measured)


def bits():
    present = np.random.default_rng(0).random((5000, 2048)) < 0.1

    def by_product():
        rows = present.astype(np.float32)
        shared, counts = rows @ rows.T, rows.sum(axis=1)
        return 1 - shared / (counts[:, None] + counts - shared)

    ours, square = best_time(lambda: pm.dissimilarities(present, "jaccard").square())
    theirs, expected = best_time(by_product)
    agree = np.allclose(square, expected, rtol=0, atol=1e-6)
    job = "jaccard, 5,000 × 2,048 bits, to a square matrix"
    return speed_row(job, "a float32 matrix product", ours, theirs, 2, also=agree)


def rows():
    counts = np.random.default_rng(0).poisson(3, (5000, 200)).astype(float)
    yield square_matrix(counts, "braycurtis")
    yield square_matrix(counts, "euclidean")
    yield bits()
    yield sparse_counts()
    yield million_rows()


if __name__ == "__main__":
    show(rows())
