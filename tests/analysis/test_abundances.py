"""Tables of abundances get Bray-Curtis and an ordinal map, and other tables do not."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from shared_data import reference_table
from worked import codes

import proxmap as pm


def community(random, sites=24, species=20):
    """Counts along a gradient, with a few common species and many scarce ones."""
    away = np.linspace(0, 1, sites)[:, None] - random.uniform(0, 1, species)
    counts = random.poisson(random.lognormal(2, 1, species) * np.exp(-14 * away**2))
    return counts[counts.any(axis=1)].astype(float)


def patchy(random, values):
    return values * (random.random(values.shape) < 0.6)


COUNTS = community(np.random.default_rng(0))
ABUNDANCES = {
    "counts": community,
    "sparse": lambda r: csr_array(community(r)),
    "shares": lambda r: (x := community(r)) / x.sum(axis=1, keepdims=True),
    "logarithms": lambda r: np.log1p(community(r)),
    "densities": lambda r: community(r) / 0.37,
}
OTHERS = {
    "ratings": lambda r: r.integers(0, 4, (40, 12)),
    "symptoms and age": lambda r: np.c_[r.binomial(3, 0.3, (80, 12)), r.integers(8, 70, 80)],
    "yes or no": lambda r: r.integers(0, 2, (40, 12)),
    "one-hot": lambda r: np.c_[np.eye(20)[r.integers(20, size=60)], r.gamma(9, 3, (60, 8))],
    "indicators": lambda r: patchy(r, r.lognormal(0, 1, (30, 10)) * 10 ** np.linspace(-1, 5, 10)),
    "counts and rates": lambda r: patchy(r, np.c_[r.poisson(6, (30, 6)), r.gamma(3, 2, (30, 5))]),
    "with an altitude": lambda r: np.c_[(x := community(r)), r.integers(2000, 3000, len(x))],
    "with a negative": lambda r: np.r_[community(r), -np.eye(1, 20)],
    "without zeros": lambda r: community(r) + 1,
}


def chosen(table, **options):
    found = pm.analyze(table, **{"starts": 1, "permutations": 1, **options})
    return found.dissimilarities.measure, found.map.method, "abundances" in codes(found)


@pytest.mark.parametrize("kind", ABUNDANCES)
def test_abundances_are_recognised(kind):
    assert chosen(ABUNDANCES[kind](np.random.default_rng(1))) == ("braycurtis", "ordinal", True)


@pytest.mark.parametrize("kind", OTHERS)
def test_other_tables_keep_their_defaults(kind):
    assert chosen(OTHERS[kind](np.random.default_rng(1))) == ("euclidean", "ratio", False)


@pytest.mark.parametrize("name", ["dune", "varespec", "mite", "bci"])
def test_real_communities_are_recognised(name):
    assert chosen(reference_table(name), dims=1)[0] == "braycurtis"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"measure": "euclidean"}, ("euclidean", "ratio", False)),
        ({"measure": "braycurtis"}, ("braycurtis", "ratio", False)),
        ({"standardize": "none"}, ("euclidean", "ratio", False)),
        ({"method": "ratio"}, ("braycurtis", "ratio", True)),
        ({"rank": True}, ("euclidean", "ratio", False)),
    ],
)
def test_what_is_named_wins(options, expected):
    assert chosen(COUNTS, **options) == expected


def test_the_settings_hold_the_choice_and_single_functions_make_none():
    found = pm.analyze(COUNTS, starts=2, permutations=9)
    assert (found.settings.measure, found.settings.method) == ("braycurtis", "ordinal")
    again = pm.mds(pm.dissimilarities(COUNTS, "braycurtis"), level="ordinal", starts=2)
    assert np.array_equal(found.map.coordinates, again.coordinates)
    assert pm.dissimilarities(COUNTS).measure == "euclidean"


def test_an_empty_row_is_named():
    with pytest.raises(pm.InputError, match=r"rows of zeros: 1\. .*`measure` to euclidean"):
        pm.analyze(np.r_[np.zeros((1, 20)), COUNTS])
