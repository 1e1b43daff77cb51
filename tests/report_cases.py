"""Analyses that the tests of figures, page and workbook share, each made once."""

from functools import cache

import numpy as np

import proxmap as pm
from proxmap.report.gallery import draw_pictures

AWKWARD = [
    *("<b>", "</script>", "=1+2", "$5 to $6_", "_x", "%{x}", "https://example.org/a"),
    *("Новосибирск", "Łódź", "<img src=x>", "<r>a</r>", "&lt;", "007", "<!--"),
]
COLUMNS = ["$a_$", "_b", "<i>c</i>", "Доход"]
KINDS = ["_g", "$h_$<br>"]


@cache
def awkward(dims=2):
    values = np.random.default_rng(1).normal(10, 1, size=(len(AWKWARD), len(COLUMNS)))
    values[:6] += 6
    table = pm.Table(values, AWKWARD, COLUMNS, metadata={"<u>": KINDS * 7})
    return pm.analyze(table, by="<u>", rank=True, dims=dims, permutations=19)


@cache
def awkward_pictures():
    return draw_pictures(awkward())


@cache
def respondents():
    random = np.random.default_rng(2)
    points = random.normal(size=(7, 2))
    people = {}
    for name in ["_first", "$second_$", "third", "fourth", "fifth", "careless"]:
        seen = points * random.uniform(0.6, 1.4, 2)
        seen = seen + random.normal(0, 1.5 if name == "careless" else 0.05, seen.shape)
        people[name] = pm.dissimilarities(pm.Table(seen, "abcdefg"), standardize="none")
    return pm.analyze(pm.Sources(people), permutations=19)


@cache
def large():
    """So many objects that groups come from a sample, with long names and one outlier."""
    random = np.random.default_rng(3)
    values = random.normal(size=(20_500, 3)) + 12 * random.integers(2, size=(20_500, 1))
    values[-1] = (60, -60, 0)
    labels = [f"{'<Область> ' * 20}{row}" for row in range(len(values) - 1)]
    table = pm.Table(values, [*labels, "far away"])
    return pm.analyze(table, method="classical", standardize="none", permutations=1)
