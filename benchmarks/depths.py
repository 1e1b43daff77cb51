"""How often unequal sequencing depths pass for a difference: python benchmarks/depths.py [STUDIES].

Each study has two runs of ten samples, which differ fivefold in depth. A cell gives the share of
studies in which PERMANOVA, and then the test of dispersion, has p <= 0.05.
"""

import sys

import numpy as np

import proxmap as pm
from proxmap.analysis.sections.data import measure
from proxmap.options import Settings

RUNS = np.repeat(["a", "b"], 10)
# The shallow run's depth, the number of species, and the sd of a species' log between samples.
KINDS = {
    "sparse counts": (200, 150, 0.3),
    "deep counts, no zeros": (20_000, 60, 0.0),
    "deep, varying samples": (20_000, 60, 0.3),
    "one failed sample": (2000, 150, 0.3),
}
WAYS = {
    "default": {},
    "shares": {"measure": "braycurtis", "transform": "shares"},
    "raw": {"measure": "braycurtis"},
}


def study(kind: str, effect: float, random: np.random.Generator) -> pm.Table:
    """Draw counts whose runs differ by `effect` times a common species' noise."""
    depth, species, spread = KINDS[kind]
    shift = effect * np.hypot(spread, (species / depth / 4) ** 0.5) * random.normal(size=species)
    logs = random.normal(0, 1.5, species) + np.outer(RUNS == "b", shift)
    amounts = np.exp(logs + random.normal(0, spread, logs.shape))
    depths = np.where(RUNS == "a", depth, 5 * depth) * random.lognormal(0, 0.2, len(RUNS))
    if kind == "one failed sample":
        depths[0] = 50
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    return pm.Table(random.multinomial(depths.astype(int), shares))


def main(studies: int) -> None:
    """Print the level and the power of each way."""
    for kind in KINDS:
        for title, effect in ("no effect", 0.0), ("effect", 0.6):
            found = np.zeros((len(WAYS), 2))
            for seed in range(studies):
                table = study(kind, effect, np.random.default_rng(seed))
                for counts, options in zip(found, WAYS.values(), strict=True):
                    test = pm.permanova(measure(table, Settings(**options)), RUNS, permutations=99)
                    counts += test.p_value <= 0.05, test.dispersion.p_value <= 0.05
            cells = (
                f"{way} {a:.3f} {b:.3f}" for way, (a, b) in zip(WAYS, found / studies, strict=True)
            )
            print(f"{kind}, {title}:", " | ".join(cells))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
