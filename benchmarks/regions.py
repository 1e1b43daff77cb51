"""How often bootstrap regions hold the true points, in simulated studies."""

import numpy as np
from harness import Row, show
from scipy.spatial.distance import pdist

import proxmap as pm

OBJECTS, STUDIES, GAPS = 12, 60, 0.2


def covered(level, respondents, seed):
    """Simulate a study: respondents see the points a little displaced, and rate with noise."""
    random = np.random.default_rng([seed, respondents])
    truth = random.normal(size=(OBJECTS, 2))
    seen = truth + 0.15 * random.normal(size=(respondents, OBJECTS, 2))
    ratings = np.array([pdist(points) for points in seen])
    ratings *= np.exp(0.2 * random.normal(size=ratings.shape))
    ratings = {"ratio": ratings, "interval": 2 + ratings, "ordinal": ratings**1.5}[level]
    ratings[random.random(ratings.shape) < GAPS] = np.nan
    regions = pm.bootstrap_regions(ratings, level=level, seed=seed)
    return regions.contains(pm.procrustes(regions.map, truth).coordinates).mean()


def rows():
    for level in "ratio", "interval", "ordinal":
        for respondents in 10, 30:
            shares = [covered(level, respondents, seed) for seed in range(STUDIES)]
            share, error = np.mean(shares), np.std(shares) / STUDIES**0.5
            job = f"coverage of 95% regions, {level}, {respondents} respondents"
            yield Row(job, f"{share:.1%} ± {error:.1%}", "90 to 98%", 0.9 <= share <= 0.98)


if __name__ == "__main__":
    show(rows())
