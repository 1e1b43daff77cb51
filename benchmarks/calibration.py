"""How often each permutation test calls noise significant at the 5% level.

Run all cases, or those named on the command line. A case holds unless its rate exceeds 5% by more
than 2.5 standard errors. Each test uses 19 or 99 permutations, for which 5% is exact.
"""

import sys

import numpy as np
from harness import Row, show
from scipy.spatial.distance import pdist

import proxmap as pm

LEVEL = 0.05


def chance(data, seed, **options):
    return pm.chance_test(pm.mds(data, starts=1, **options), permutations=19, seed=seed).p_value


def sparse_counts(random):
    """Independent species, most of them rare, given that no site is empty."""
    while not (counts := random.poisson(np.geomspace(0.03, 0.8, 10), (20, 10))).any(axis=1).all():
        pass
    return pm.dissimilarities(counts, "braycurtis")


def chance_on_a_table(random, seed):
    """Chance test, ratio map of 20 × 6 independent skewed features."""
    return chance(random.lognormal(size=(20, 6)), seed)


def chance_on_ratings(random, seed):
    """Chance test, ordinal map of random ratings of 15 objects from 1 to 7, a tenth missing."""
    ratings = random.integers(1, 8, 105).astype(float)
    ratings[random.choice(105, 10, replace=False)] = np.nan
    return chance(pm.Dissimilarities(ratings), seed, level="ordinal")


def chance_on_counts(random, seed):
    """Chance test, ordinal Bray-Curtis map of 20 × 10 sparse counts."""
    return chance(sparse_counts(random), seed, level="ordinal", collapse="keep")


def permanova_on_counts(random, seed):
    """PERMANOVA, Bray-Curtis of sparse counts in groups of 3, 7 and 10."""
    groups = np.repeat(list("abc"), [3, 7, 10])
    return pm.permanova(sparse_counts(random), groups, permutations=99, seed=seed).p_value


def permanova_in_strata(random, seed):
    """PERMANOVA, 3 treatments in each of 8 blocks that differ."""
    blocks = np.repeat(np.arange(8), 3)
    rows = random.normal(size=(24, 4)) + 3 * random.normal(size=(8, 4))[blocks]
    return pm.permanova(rows, list("abc") * 8, strata=blocks, permutations=99, seed=seed).p_value


def dispersion(random, seed, sizes):
    groups = np.repeat(range(3), sizes)
    rows = random.normal(size=(len(groups), 10)) + random.normal(size=(3, 10))[groups]
    return pm.permanova(pdist(rows), groups, permutations=99, seed=seed).dispersion.p_value


def dispersion_of_equal_groups(random, seed):
    """Dispersion, normal data in 3 groups of 15 with different means."""
    return dispersion(random, seed, [15, 15, 15])


def dispersion_of_small_groups(random, seed):
    """Dispersion, normal data in groups of 3, 7 and 10 with different means."""
    return dispersion(random, seed, [3, 7, 10])


def dispersion_of_counts(random, seed):
    """Dispersion, Bray-Curtis of sparse counts in groups of 3, 7 and 10."""
    groups = np.repeat(list("abc"), [3, 7, 10])
    test = pm.permanova(sparse_counts(random), groups, permutations=99, seed=seed)
    return test.dispersion.p_value


def fitted_variable(random, seed):
    """A skewed variable fitted onto an unrelated map of 20 objects."""
    points, values = random.normal(size=(20, 2)), random.lognormal(size=(20, 1))
    return pm.fit_variables(points, values, permutations=99, seed=seed).vectors[0].p_value


CASES = {
    chance_on_a_table: 2000,
    chance_on_ratings: 2000,
    chance_on_counts: 2000,
    permanova_on_counts: 4000,
    permanova_in_strata: 4000,
    dispersion_of_equal_groups: 4000,
    dispersion_of_small_groups: 4000,
    fitted_variable: 4000,
    dispersion_of_counts: 4000,
}


def rows(names=()):
    for number, (case, runs) in enumerate(CASES.items()):
        if names and case.__name__ not in names:
            continue
        p = np.array([case(np.random.default_rng([number, run]), run) for run in range(runs)])
        rate, error = np.mean(p <= LEVEL), (LEVEL * (1 - LEVEL) / runs) ** 0.5
        measured = f"{rate:.1%} of {runs:,} data sets (standard error {error:.1%})"
        yield Row(case.__doc__.rstrip("."), measured, "5%", bool(rate <= LEVEL + 2.5 * error))


if __name__ == "__main__":
    show(rows(sys.argv[1:]))
