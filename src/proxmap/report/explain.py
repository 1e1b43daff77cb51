"""The working, step by step, as a textbook would set it out."""

from typing import TYPE_CHECKING

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.table import Table
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import listed
from proxmap.report.layout import aligned, section
from proxmap.report.summary import spectrum_figures
from proxmap.report.tables import take_rows
from proxmap.scaling.result import Map

if TYPE_CHECKING:
    from proxmap.analysis.result import Analysis
    from proxmap.clustering.balls import BallGrouping
    from proxmap.clustering.cuts import Cut
    from proxmap.clustering.dendrite import Dendrite
    from proxmap.clustering.findings import GroupFindings
    from proxmap.inference.diagnostics import Diagnostics
    from proxmap.ranking.result import Ranking

_ROWS = 60
_COLUMNS = 12

_STANDARDIZATIONS = {
    "zscore": "(x − mean) / sd",
    "range": "(x − min) / (max − min)",
    "robust": "(x − median) / MAD",
    "mean": "x / mean",
    "max": "x / max",
}
_DISPARITIES = {
    "ratio": "the best multiple of δ",
    "interval": "the best rising line a + bδ",
    "ordinal": "d made non-decreasing in δ by pooling adjacent violators",
}
_CUTS = {
    "gap": "The gap rule takes the largest ratio among the first few arcs",
    "natural": "The natural rule takes the smallest ratio that is below the next one",
    "deviation": "The deviation rule deletes the arcs above a threshold of mean + t × sd",
    "threshold": "The arcs above the threshold are deleted",
    "groups": "For k groups, the k − 1 longest arcs are deleted",
}
_Z_SCORES = "z = (x − mean) / sd; for a cost, (mean − x) / sd"
_WEIGHTED_MEAN = "score = Σ w z, with weights w that sum to 1"
_RANKINGS = {
    "mean": ("z = x / mean; for a cost, 2 − x / mean", _WEIGHTED_MEAN),
    "max": ("z = x / max; for a cost, min / x", _WEIGHTED_MEAN),
    "range": ("z = (x − min) / (max − min); for a cost, (max − x) / (max − min)", _WEIGHTED_MEAN),
    "zscore": (_Z_SCORES, _WEIGHTED_MEAN),
    "hellwig": (_Z_SCORES, "score = 1 − d / (mean d + 2 sd d), where d = √Σ w (z − max z)²"),
    "topsis": (
        "z = x / √Σx²; for a cost, −x / √Σx²",
        "score = D⁻ / (D⁺ + D⁻), where D⁺ and D⁻ are the distances in w z to max z and to min z",
    ),
}


def explain_analysis(analysis: "Analysis") -> list[str]:
    """Set out every step of an analysis."""
    lines = explain_dissimilarities(analysis.dissimilarities)
    if analysis.diagnostics is not None:
        lines += explain_map(analysis.map, analysis.diagnostics)
    if analysis.groups is not None:
        lines += explain_findings(analysis.groups)
    if analysis.ranking is not None:
        lines += explain_ranking(analysis.ranking)
    return lines


def explain_dissimilarities(d: Dissimilarities) -> list[str]:
    """Show the standardised table, if there is one, and the matrix."""
    lines = []
    if isinstance(d, ComputedDissimilarities) and d.recipe.standardize != "none":
        recipe, first = d.recipe, d.table.take(np.arange(min(len(d), _ROWS)))
        cells = first.to_dict()
        values = np.array([cells[name] for name in recipe.columns]).reshape(-1, len(first)).T
        scales = {"feature": recipe.columns, "centre": recipe.centres, "divisor": recipe.divisors}
        lines += section(
            f"Standardised table: {_STANDARDIZATIONS[recipe.standardize]}",
            *aligned(scales, _ROWS, digits=6),
            "",
            *_grid((values - recipe.centres) / recipe.divisors, d.labels, recipe.columns),
        )
    some = np.arange(min(len(d), _COLUMNS))
    title = d.summary() + (f": the first {len(some)}" if len(some) < len(d) else "")
    return [*lines, *section(title, *aligned(d.take(some).to_dict()))]


def explain_map(fitted: Map, diagnostics: "Diagnostics") -> list[str]:
    """Show the eigenvalues of a classical map, and how stress follows from the pairs."""
    lines = []
    if (values := spectrum_figures(fitted).get("eigenvalues")) is not None:
        lines += section(
            "Classical scaling: the eigenvalues of −δ²/2, with its rows and columns centred",
            *aligned({"axis": np.arange(1, len(values) + 1), "eigenvalue": values}, _ROWS),
            "Each axis is an eigenvector, scaled so that its squares sum to its eigenvalue.",
        )
    pairs, fit = diagnostics.shepard, fitted.fit
    ends = zip(pairs.first.tolist(), pairs.second.tolist(), strict=True)
    table = {
        "pair": [f"{fitted.labels[a]} – {fitted.labels[b]}" for a, b in ends],
        "dissimilarity δ": pairs.dissimilarities,
        "distance d": pairs.distances,
        "disparity d̂": pairs.disparities,
        "d − d̂": pairs.distances - pairs.disparities,
    }
    return lines + section(
        f"Stress: {'a sample of the pairs' if pairs.sampled else 'the pairs'}, in the order of δ",
        f"At {fit.level} level, the disparities are {_DISPARITIES[fit.level]}.",
        *aligned(table, _ROWS),
        f"stress-1 = √(Σ (d − d̂)² / Σ d²) = {fit.stress1:.6f}",
        f"stress-2 = √(Σ (d − d̂)² / Σ (d − mean d)²) = {fit.stress2:.6f}",
        f"R² = the squared correlation of d and d̂ = {fit.r_squared:.6f}",
        f"Q = pairs / (objects × dimensions) = {fit.quotient:.3g}",
    )


def explain_findings(found: "GroupFindings") -> list[str]:
    """Set out both methods of grouping."""
    return [*explain_dendrite(found.tree, found.cut), *explain_balls(found.balls)]


def explain_dendrite(tree: "Dendrite", cut: "Cut") -> list[str]:
    """Show the arcs stage by stage, then their ratios and the cut."""
    arcs, stages = tree.arcs, []
    for stage in np.unique(arcs.stages).tolist():
        made = np.flatnonzero(arcs.stages == stage)
        made = made[np.lexsort([tree.labels.ranks[end[made]] for end in (arcs.second, arcs.first)])]
        shown = [f"{arcs[at].a}–{arcs[at].b} ({arcs[at].length:.5g})" for at in made[:_ROWS]]
        more = f" and {len(made) - _ROWS:,} more" if len(made) > _ROWS else ""
        joined = "object joins its nearest" if stage == 1 else "cluster joins its nearest"
        stages.append(f"Stage {stage}, each {joined}: {', '.join(shown)}{more}")
    k, table = np.arange(1, len(arcs) + 1), tree.to_dict()
    ratios = np.append(np.nan, table.pop("ratio"))[: len(arcs)]
    table = {"k": k, **table, "ratio": ratios, "deleted": np.isin(k - 1, cut.deleted)}
    figure = cut.threshold if cut.ratio is None else cut.ratio
    rule = _CUTS[cut.rule] + ("." if figure is None else f": {figure:.6g}.")
    if cut.min_size > 1:
        rule += f" An arc is skipped if it would leave a group of fewer than {cut.min_size:,}."
    return [
        *section("Dendrite", *stages, f"Total length {tree.length:.6g}"),
        *section(
            "Arcs from the longest; ratio k is arc k − 1 over arc k",
            *aligned(table, _ROWS),
            f"{rule} Groups: {len(cut.names):,}.",
        ),
    ]


def explain_balls(found: "BallGrouping") -> list[str]:
    """Show the radius, and each round's counts and ball."""
    lines = aligned({"object": found.labels, "nearest neighbour at": found.nearest}, _ROWS)
    for number, step in enumerate(found.rounds[:_ROWS], 1):
        origin = "" if step.radius_set_by is None else f", set by {step.radius_set_by}"
        lines += ["", f"Round {number}: radius {step.radius:.6g}{origin}"]
        if step.counts:
            counts = ", ".join(f"{label}: {count}" for label, count in step.counts.items())
            lines.append(f"  Objects in the ball of {counts}")
        lines.append(f"  Centre {step.centre} takes {listed(step.members, _ROWS)}")
    if len(found.rounds) > _ROWS:
        lines.append(f"… and {len(found.rounds) - _ROWS:,} more rounds")
    return section("Balls", *lines)


def explain_ranking(ranking: "Ranking") -> list[str]:
    """Show the normalised table, the scores and the classes."""
    scale, score = _RANKINGS[ranking.base or ranking.method]
    figures, classes = ranking.criteria.moments, ranking.classes
    features = {name: ranking.features()[name] for name in ("feature", "direction", "weight")}
    features |= {"min": figures.lowest, "max": figures.highest, "mean": figures.mean}
    scores = take_rows(ranking.to_dict(), np.arange(min(len(ranking.labels), _ROWS)))
    bounds = {name: classes.profiles()[name] for name in ("class", "from", "to")}
    members = [listed(group) for group in classes.groups]
    return [
        *section(
            "Features; for a target, x is the distance from it, and a cost",
            *aligned({**features, "sd": figures.sd}, _ROWS, digits=6),
        ),
        *section(
            f"Normalised table: {scale}",
            *_grid(ranking.normalized[:_ROWS], ranking.labels, ranking.columns),
        ),
        *section(f"Scores: {score}", *aligned(scores)),
        *section(
            f"Classes ({classes.method}); each includes its upper bound",
            *aligned({**bounds, "members": members}, _ROWS),
        ),
    ]


def _grid(first_rows: Floats, labels: Labels, columns: Labels) -> list[str]:
    """Lay out the first rows of a table of `labels` by `columns`."""
    if not columns:
        return []
    table = Table(first_rows, labels[: len(first_rows)], columns)
    rest = len(labels) - len(first_rows)
    return aligned(table.to_dict(), across=_COLUMNS) + [f"… and {rest:,} more objects"] * bool(rest)
