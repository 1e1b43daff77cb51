"""Naive twins of the scaling kernels: the formulas as written, in NumPy."""

import numpy as np
from scipy.optimize import isotonic_regression, nnls
from scipy.spatial.distance import pdist


def disparities(delta, d, w, level, ties="primary"):
    if level == "ratio":
        return delta * (w * delta * d).sum() / (w * delta**2).sum()
    if level == "interval":
        terms = np.column_stack([np.ones_like(delta), delta - delta.min()])
        return terms @ nnls(terms * np.sqrt(w)[:, None], d * np.sqrt(w))[0]
    if ties == "secondary":
        run = np.unique(delta, return_inverse=True)[1]
        masses = np.bincount(run, w)
        return isotonic_regression(np.bincount(run, w * d) / masses, weights=masses).x[run]
    order = np.lexsort((d, delta))
    return isotonic_regression(d[order], weights=w[order]).x[order.argsort()]


def stress(delta, coordinates, level, ties="primary", weights=None):
    w = np.ones(len(delta)) if weights is None else weights
    seen = ~np.isnan(delta) & (w > 0)
    delta, d, w = delta[seen], pdist(coordinates)[seen], w[seen]
    fitted = disparities(delta, d, w, level, ties)
    return np.sqrt((w * (d - fitted) ** 2).sum() / (w * d**2).sum())


def loss(delta, coordinates, level, ties, weights=None):
    """What the search minimises: at ratio level against δ / max δ, without rescaling the map."""
    if level != "ratio":
        return stress(delta, coordinates, level, ties, weights) ** 2
    w = np.where(np.isnan(delta), 0, 1 if weights is None else weights)
    target = np.nan_to_num(delta) / np.nanmax(delta)
    return w @ (pdist(coordinates) - target) ** 2 / (w @ target**2)


def random_pairs(objects, seed, grades=None, gaps=0.0, features=4):
    """Noisy distances, rounded to some grades if asked, with a share of them missing."""
    random = np.random.default_rng(seed)
    delta = pdist(random.normal(size=(objects, features)))
    delta *= random.uniform(0.9, 1.1, len(delta))
    if grades:
        delta = np.ceil(delta / delta.max() * grades)
    delta[random.random(len(delta)) < gaps] = np.nan
    return delta


SETTINGS = [
    ("ratio", "primary"),
    ("interval", "primary"),
    ("ordinal", "primary"),
    ("ordinal", "secondary"),
]
