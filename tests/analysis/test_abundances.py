"""Tables of abundances get Bray-Curtis and an ordinal map, and other tables do not."""

from pathlib import Path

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
    again = pm.mds(
        pm.dissimilarities(COUNTS, "braycurtis", transform="rarefy", depth="auto"),
        level="ordinal",
        starts=2,
    )
    assert np.array_equal(found.map.coordinates, again.coordinates)
    assert pm.dissimilarities(COUNTS).measure == "euclidean"


def test_an_empty_row_is_named():
    with pytest.raises(pm.InputError, match=r"rows of zeros: 1\. .*`measure` to euclidean"):
        pm.analyze(np.r_[np.zeros((1, 20)), COUNTS])


def read_to(depths, species=40, seed=0):
    """One community, sequenced to these depths."""
    random = np.random.default_rng(seed)
    shares = random.lognormal(0, 1.3, species)
    return random.multinomial(depths, shares / shares.sum()).astype(float)


def measured(table, **options):
    return pm.analyze(table, dims=1, starts=1, permutations=1, **options).dissimilarities


@pytest.mark.parametrize(("low", "species"), [(100, 40), (50_000, 40), (2000, 12)])
def test_unequal_depths_differ_neither_in_place_nor_in_spread(low, species):
    counts, run = read_to([low] * 12 + [8 * low] * 12, species), ["a"] * 12 + ["b"] * 12
    found = pm.analyze(counts, by=run, starts=1, permutations=199)
    assert {"abundances", "unequal-totals", "rarefied"} <= set(codes(found))
    assert found.permanova.p_value > 0.05 < found.permanova.dispersion.p_value
    assert f"rarefied to {low:,} counts" in found.verdict[0]
    shares = pm.dissimilarities(counts, "braycurtis", transform="shares")
    assert pm.permanova(shares, run, permutations=199).dispersion.p_value < 0.05


def test_the_two_runs_of_one_community_do_not_differ():
    cases = Path(__file__).parents[1] / "cases"
    found = pm.analyze(cases / "depth.csv", metadata=cases / "depth_meta.csv", by="run", starts=1)
    assert found.permanova.p_value > 0.05 < found.permanova.dispersion.p_value


@pytest.mark.parametrize(
    ("table", "options", "steps"),
    [
        (COUNTS, {"transform": "none"}, ()),
        (COUNTS, {"transform": "sqrt"}, ("sqrt",)),
        (COUNTS, {"depth": 30}, ("rarefy",)),
        (COUNTS / 0.37, {}, ("shares",)),
        (np.ceil(np.log2(1 + COUNTS)), {}, ("shares",)),
        (np.minimum(95, np.where(COUNTS > 5, 5 * np.round(COUNTS / 5), COUNTS)), {}, ("shares",)),
        (read_to([60] * 12), {}, ()),
    ],
)
def test_only_counts_of_unequal_totals_are_rarefied_unasked(table, options, steps):
    d = measured(table, **options)
    assert (d.measure, d.recipe.transform.names) == ("braycurtis", steps)


def test_one_shallow_row_costs_the_others_nothing_and_many_are_asked_about():
    d = measured(read_to([40, *range(5000, 5019)]))
    assert (len(d), d.recipe.transform[0].depth) == (20, 5000)
    assert any("noisier than the rest: 1." in note for note in d.notes)
    with pytest.raises(pm.InputError, match=r"3 rows have far fewer .* `depth` to 5000"):
        pm.analyze(read_to([40, 50, 60, *range(5000, 5040)]))


def test_log_ratios_and_rows_of_one_length_get_plain_distances():
    for d in (
        measured(COUNTS, transform="clr"),
        measured(COUNTS / np.hypot.reduce(COUNTS.T)[:, None]),
    ):
        assert (d.measure, d.recipe.standardize) == ("euclidean", "none")
