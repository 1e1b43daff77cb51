"""Each of the textbook's examples can be followed from one command, which the manual lists."""

import re
from pathlib import Path

import numpy as np
import pytest

import proxmap as pm

TABLE, MATRIX = "--example textbook-table", "--example textbook-matrix"
ITERATION = "map --example cities --method shepard-kruskal --start cities-start.csv"
# What each command must print, in this order. An ellipsis stands for any text.
SCALING = {
    f"distances {TABLE}": "X1 3.5 2.418677…1 1.860521 -0.665950…√Σ w (x − y)² = 2.158383",
    f"distances {TABLE} --measure manhattan": "2.067246…0.350500…0.512116…= 2.929862",
    f"distances {TABLE} --measure chebyshev": "max w |x − y| = 2.067246",
    f"distances {TABLE} --weights 0.5,0.3,0.2": "2.067246 0.5 2.136752…= 1.491999",
    f"distances {TABLE} --measure mahalanobis": "Covariance…inverse…= 2.408187…be 2.284607",
    "distances --example textbook-binary --measure matching": "A 1 0 1 1 0 B 1 1 1 0 0…δ = 0.6",
    "distances --example textbook-binary --measure hamming": "Σ w |x − y| = 2 ",
    "map --example cities --method classical": (
        "Matrix A…Berlin 0.0 -150152.0 -41760.5…Berlin -105899.7…-104446.76…"
        "Matrix B…Berlin 107352.64 -75194.86…"
        "1 343641.586724 2 197470.246654 3 4561.437848 4 0.000000 5 -23439.471227…"
        "0.991641…0.950799…203.186004 269.505335…147.735953 -148.063451…353.996404 -32.031090…"
        "15.786111 -265.941922…393.660345 176.531128"
    ),
    f"{ITERATION} --step 0.2": (
        "195 1.3172…1 1.3172…289 3.0823…2 1.7546…392 2.3635…2 1.7546…427 1.1783…2 1.7546…"
        "493 0.3943…2 1.7546…548 3.1866…3 1.9204…576 1.9040…3 1.9204…577 1.1427…3 1.9204…"
        "586 1.4483…3 1.9204…776 2.1095…4 2.1095…= 0.410714…= 0.9720…= 0.0551…"
        "α = 0.2…Berlin 0.9961 -1.5759 -0.324141 0.307282 0.671959 -1.268618…"
        "Iteration 1…= 0.322439…Iteration 2…= 0.250737…of each iteration…0.157346 Ordinal map"
    ),
    f"{ITERATION} --pair-weights -1 --max-iter 0": "weight w…energy…= 0.4022",
}
RANKINGS = {
    f"rank {TABLE}": (
        "1 2.285714 0.648148 0.976378…1.303413…0.718250…1.062888…0.871704…1.514172…0.709724…"
        "1.091739…0.885007…1.244365…0.598738…2, 6, 10…4, 8…3, 7, 9…1, 5…"
        "round(4.322) = 4…/ 4 = 0.228859"
    ),
    f"rank {TABLE} --base max": "0.667544…0.394298…0.607018…2, 6, 10…4, 8…1, 3, 7, 9",
    f"rank {TABLE} --decimals 2": (
        "0.60 0.83 2, 6, 10…0.84 1.07 3, 4, 8…1.08 1.31 1, 7, 9…1.32 1.55 5…rounded to 0.23…"
        "X1 2.000000 2.666667 5.000000 6…X2 7.666667 8.333333 13.333333 20…"
        "X3 47.333333 81.666667 62.000000 62"
    ),
    f"rank {TABLE} --costs X2": "1.537981…1.076275…0.803629",
    f"rank {TABLE} --base range": "0.571930…0.244201…0.523536",
    f"rank {TABLE} --base zscore": "0.369740…-0.606881…0.313651",
    f"rank {TABLE} --method hellwig": "ideal object…d d₀ score…0.393898…0.156160…0.424539…d₀ = ",
    f"rank {TABLE} --method topsis": "√Σx²…w z…worst…D⁺ D⁻ score…0.597935…0.250252…0.466631",
    f"rank {TABLE} --method topsis --costs X2": "0.739144…0.491340…0.288777",
}
GROUPS = {
    f"group {MATRIX} --method dendrite --groups 3": (
        "V1–V2 (6), V2–V3 (5), V3–V4 (3), V4–V5 (4), V6–V7 (3), V7–V8 (7), V8–V9 (8) Stage 2…"
        "V5–V6 (5) Total length 41…(7): V1, V2, V3, V4, V5, V6, V7…(1): V8…(1): V9"
    ),
    f"group {MATRIX} --method dendrite --threshold 5": "deleted: 5.…(6): V2, V3, V4, V5, V6, V7",
    f"group {MATRIX} --method dendrite --rule gap": "1.2. Groups: 4…log₂ n) = 4…(6): V2, V3",
    f"group {MATRIX} --method dendrite --rule deviation": (
        "8.506937. Groups: 1…a mean of 5.125 and an sd of 1.690969"
    ),
    f"group {MATRIX} --rule natural": (
        "2 1.142857 < 1.166667 3 1.166667 < 1.200000 4 1.200000 > 1.000000 "
        "5 1.000000 < 1.250000 yes 6…silhouette is 0.194084…5 / 12 = 0.416667…"
        "natural rule balls 7 7 4 1.361111 0.467980…(4): V2, V3, V4, V5…(2): V6, V7"
    ),
    f"group {MATRIX} --method balls": (
        "radius 8…V1: 2, V2: 3, V3: 3, V4: 3, V5: 3, V6: 3, V7: 3, V8: 2, V9: 1…"
        "V2: 11, V3: 8, V4: 7, V5: 9, V6: 8, V7: 10 Centre V4 takes V3, V4, V5…"
        "Centre V7 takes V6, V7, V8…takes V1, V2…takes V9…silhouette is 0.327790…5 / 9 = 0.555556"
    ),
    f"group {MATRIX} --recompute-radius": "1: radius 8…2: radius 8…3: radius 32…takes V1, V2",
    f"group {MATRIX} --inclusive": "takes V2, V3, V4, V5…takes V6, V7, V8…takes V1 …takes V9",
    f"group {MATRIX} --radius deviation --deviations 1": (
        "a mean of 4.666667 and an sd of 1.825742…6.492409…"
        "takes V3, V4, V5…takes V6, V7 …takes V1, V2…takes V8…takes V9"
    ),
}
WORKED = GROUPS | RANKINGS | SCALING


def explained(shell, command):
    return " ".join(shell(f"{command} --explain").stdout.split())


@pytest.mark.parametrize("command", WORKED)
def test_a_worked_example_is_printed_number_by_number(shell, command):
    shell("example cities-start")
    rest = explained(shell, command)
    for piece in WORKED[command].split("…"):
        assert piece in rest
        rest = rest.partition(piece)[2]


def test_the_manual_lists_the_commands():
    page = (Path(__file__).parents[2] / "docs" / "methods.md").read_text("utf-8")
    assert set(re.findall(r"^\$ proxmap (.*) --explain", page, re.MULTILINE)) >= set(WORKED)


@pytest.mark.parametrize("command", ["distances", "map", "group --groups 3", "rank"])
def test_no_column_of_a_small_table_is_hidden(shell, command):
    names = [f"feature{at}" for at in range(30)]
    table = pm.Table(np.random.default_rng(0).uniform(1, 9, (15, 30)), columns=names)
    table.to_pandas().to_csv("wide.csv")
    working = explained(shell, f"{command} wide.csv").split("ised table")[1]
    assert set(names) <= set(working.partition("One pair")[0].partition("Scores")[0].split())
    assert command.startswith("rank") or re.search(r"label (\d+ )+15 ", working)


@pytest.mark.parametrize(
    ("measure", "gathered"),
    [
        ("euclidean", lambda x, y, w, terms: terms.sum() ** 0.5),
        ("manhattan --standardize none", lambda x, y, w, terms: terms.sum()),
        ("chebyshev", lambda x, y, w, terms: terms.max()),
        ("minkowski --p 3", lambda x, y, w, terms: terms.sum() ** (1 / 3)),
        ("braycurtis", lambda x, y, w, terms: terms.sum() / (w @ (x + y))),
    ],
)
def test_a_pairs_terms_give_its_dissimilarity(shell, measure, gathered):
    text = explained(shell, f"distances t.csv --weights 3,2,0.5 --measure {measure}")
    table, formula = text.partition("One pair")[2].split("δ = ")
    x, y, _, w, terms = np.array([row.split() for row in re.split(r"X\d", table)[1:]], float).T
    assert gathered(x, y, w, terms) == pytest.approx(float(formula.split("= ")[1].split()[0]), 1e-5)
