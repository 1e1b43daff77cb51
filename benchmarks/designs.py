"""How often the verdict finds an effect in simulated studies, with none and with a true one.

Every case takes the defaults of `analyze`, apart from 99 permutations, for which 5% is exact. Run
all cases, or those named on the command line. A case holds unless its level exceeds 5% by more
than 2.5 standard errors.
"""

import sys

import numpy as np
from harness import Row, show

import proxmap as pm
from proxmap.analysis.pipeline import study_of
from proxmap.analysis.sections.permanova import PermanovaSection
from proxmap.options import Settings

LEVEL, NULL_STUDIES, TRUE_STUDIES = 0.05, 1000, 200
SPECIES = np.log(np.geomspace(1, 100, 40))


def varying(random, codes, deviation):
    """Give each group its own random change of the species' log abundances."""
    return deviation * random.normal(size=(codes.max() + 1, len(SPECIES)))[codes]


def along(random, values, deviation):
    return deviation * np.outer(values, random.normal(size=len(SPECIES)))


def counts(random, effects, depths=500):
    """Draw counts of 40 species, whose rows also vary by themselves."""
    shares = np.exp(SPECIES + effects + 0.5 * random.normal(size=effects.shape))
    return random.multinomial(depths, shares / shares.sum(axis=1, keepdims=True))


def finds(table, formula, term, seed, options=None, **columns):
    """Whether the verdict claims an effect of a term."""
    columns = {
        name: values if values.dtype.kind == "f" else [f"{name} {value}" for value in values]
        for name, values in columns.items()
    }
    options = {"measure": "braycurtis"} if options is None else options
    settings = Settings(metadata=columns, by=formula, permutations=99, seed=seed, **options)
    study = PermanovaSection().before_map(study_of(pm.Table(table), settings))
    is_by_totals = study.depth is not None and term in study.depth.explained
    return study.permanova.terms[term].p_value <= LEVEL and not is_by_totals


def caged(random, seed, effect, sizes, treated, **options):
    cage = np.repeat(np.arange(len(sizes)), sizes)
    diet = cage < treated
    table = counts(random, varying(random, cage, 0.4) + along(random, diet, 0.5 * effect))
    options = {"measure": "braycurtis", **options}
    return finds(table, "diet", "diet", seed, options, diet=diet, cage=cage)


def nested(random, seed, effect):
    """2 diets × 5 cages × 4 animals."""
    return caged(random, seed, effect, [4] * 10, 5)


def nested_ignored(random, seed, effect):
    """The same with `units` set to none, as other programs test it."""
    return caged(random, seed, effect, [4] * 10, 5, units="none")


def unequal_cages(random, seed, effect):
    """4 and 8 cages of 2 to 8 animals."""
    return caged(random, seed, effect, random.integers(2, 9, 12), 4)


def repeated(random, seed, term, effect, lost=0.0, logs=False):
    """Twelve patients in two arms are seen four times. All but the tested term have an effect."""
    patient, visit = np.divmod(np.arange(48), 4)
    arm = patient < 6
    effects = varying(random, patient, 0.4)
    effects += along(random, arm, 0.4 * (effect if term == "arm" else 1))
    effects += varying(random, visit, 0.15 * effect if term == "visit" else 0.5)
    if term == "arm:visit":
        effects += along(random, (arm - 0.5) * (visit - 1.5), 0.25 * effect)
    # The treated arm misses more of the later visits.
    kept = (visit < 2) | (random.random(48) > lost * (1 + 3 * arm))
    columns = {"arm": arm[kept], "visit": visit[kept], "patient": patient[kept]}
    if logs:
        table = effects + 0.5 * random.normal(size=effects.shape)
        return finds(table, "arm * visit", term, seed, {}, **columns)
    return finds(counts(random, effects)[kept], "arm * visit", term, seed, **columns)


def repeated_arm(random, seed, effect):
    """2 arms × 6 patients × 4 visits: the arm."""
    return repeated(random, seed, "arm", effect)


def repeated_visit(random, seed, effect):
    """The same: the visit."""
    return repeated(random, seed, "visit", effect)


def repeated_interaction(random, seed, effect):
    """Arm by visit, on the log abundances, in which the two effects add up."""
    return repeated(random, seed, "arm:visit", effect, logs=True)


def multiplied_effects(random, seed, effect):
    """The same: their interaction, under Bray-Curtis, where the two effects multiply counts."""
    return repeated(random, seed, "arm:visit", effect)


def dropouts(random, seed, effect):
    """The same, with one arm missing 40% of its late visits: the arm."""
    return repeated(random, seed, "arm", effect, lost=0.1)


def unbalanced(random, seed, effect):
    """Cells of 12, 4, 3 and 9 rows, with a confounded factor and covariate that have effects."""
    a, b = np.divmod(np.repeat(np.arange(4), [12, 4, 3, 9]), 2)
    x = a + random.normal(size=28)
    effects = along(random, b, 0.6) + along(random, x, 0.3) + along(random, a, 0.4 * effect)
    return finds(counts(random, effects), "a + b + x", "a", seed, a=a, b=b, x=x)


def measured_sites(random, seed, effect):
    """8 to 20 sites of 2 to 5 samples, with a pH of one decimal for each: the pH."""
    site = np.repeat(np.arange(random.integers(8, 21)), random.integers(2, 6))
    ph = random.normal(6, 1, site.max() + 1).round(1)[site]
    table = counts(random, varying(random, site, 0.4) + along(random, ph - 6, 0.2 * effect))
    # Where many sites tie, the run asks, and the answer is to name them.
    try:
        return finds(table, "ph", "ph", seed, ph=ph, site=site)
    except pm.InputError:
        options = {"measure": "braycurtis", "units": "site"}
        return finds(table, "numeric(ph)", "ph", seed, options, ph=ph, site=site)


def sequenced(random, seed, effect, ratio, options):
    run = np.arange(20) < 10
    depths = (300 * ratio**run * random.lognormal(0, 0.3, 20)).astype(int)
    table = counts(random, along(random, run, 0.3 * effect), depths)
    return finds(table, "run", "run", seed, options, run=run)


def tenfold_depth(random, seed, effect):
    """2 runs of 10 samples, one 10 times as deep, under Bray-Curtis."""
    return sequenced(random, seed, effect, 10.0, {"measure": "braycurtis"})


def slightly_deeper(random, seed, effect):
    """The same, 1.3 times as deep."""
    return sequenced(random, seed, effect, 1.3, {"measure": "braycurtis"})


def tenfold_by_default(random, seed, effect):
    """The same, 10 times as deep, with no measure named."""
    return sequenced(random, seed, effect, 10.0, {})


CASES = [nested, nested_ignored, unequal_cages, repeated_arm, repeated_visit, multiplied_effects]
CASES += [dropouts, unbalanced, tenfold_depth, slightly_deeper, tenfold_by_default]
CASES += [repeated_interaction, measured_sites]
# What these test is not what they simulate. They show the cost of that, and have no target.
WARNINGS = nested_ignored, multiplied_effects


def rate(case, effect, studies):
    randoms = (np.random.default_rng([effect, CASES.index(case), run]) for run in range(studies))
    return np.mean([case(random, run, effect) for run, random in enumerate(randoms)])


def rows(names=()):
    error = (LEVEL * (1 - LEVEL) / NULL_STUDIES) ** 0.5
    for case in (case for case in CASES if not names or case.__name__ in names):
        level, power = rate(case, 0, NULL_STUDIES), rate(case, 1, TRUE_STUDIES)
        measured = f"level {level:.1%} (standard error {error:.1%}), power {power:.0%}"
        target = () if case in WARNINGS else ("5%", bool(level <= LEVEL + 2.5 * error))
        yield Row(case.__doc__.rstrip("."), measured, *target)


if __name__ == "__main__":
    show(rows(sys.argv[1:]))
