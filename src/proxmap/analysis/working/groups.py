"""The steps of the dendrite and its cut, of the balls, and of a grouping's assessment."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from proxmap.analysis.section import WORKING_ROWS, TitledTable, Working
from proxmap.analysis.tables import titled
from proxmap.analysis.working.layout import MOST_SQUARE, figure, mean_and_sd, step
from proxmap.clustering.balls import BallGrouping, Round
from proxmap.clustering.cuts import Cut, deletable, gap_range
from proxmap.clustering.dendrite import Dendrite
from proxmap.clustering.quality import GroupAssessment, adjusted_rand
from proxmap.core.arrays import TIE, Floats, Integers, dense
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping
from proxmap.errors import listed
from proxmap.options import Settings

_CUTS = {
    "gap": "The gap rule takes the largest ratio among the first few arcs",
    "natural": "The natural rule takes the smallest ratio that is below the next one",
    "deviation": "The deviation rule deletes the arcs above a threshold of mean + t × sd",
    "threshold": "The arcs above the threshold are deleted",
    "groups": "For k groups, the k − 1 longest arcs are deleted",
}


def dendrite_steps(tree: Dendrite, cut: Cut) -> Working:
    """Show the arcs stage by stage, then their ratios, the rule's reasoning and the groups."""
    arcs, table = tree.arcs, tree.to_dict()
    yield from titled("Dendrite", *_stages(tree), f"Total length {figure(tree.length)}")
    k = np.arange(1, len(arcs) + 1)
    found = cut.threshold if cut.ratio is None else cut.ratio
    rule = _CUTS[cut.rule] + ("." if found is None else f": {figure(found)}.")
    if cut.min_size > 1:
        rule += f" An arc is skipped if it would leave a group of fewer than {cut.min_size:,}."
    lines = [f"{rule} Groups: {len(cut.names):,}."]
    if cut.rule == "gap":
        lines.append(f"k runs from 2 to round(1 + log₂ n) = {gap_range(len(tree.labels))}.")
    if cut.rule == "deviation" and len(arcs):
        lines.append(f"The arcs have {mean_and_sd(arcs.lengths)}.")
    yield step(
        "cut",
        "Arcs from the longest; ratio k is arc k − 1 over arc k",
        "",
        ("k", k, "The arc's place from the longest. Deleting the arcs before it makes k groups."),
        ("a", table["a"], "One end of the arc."),
        ("b", table["b"], "Its other end."),
        ("length", arcs.lengths, "Their dissimilarity."),
        ("stage", arcs.stages, "The stage of the dendrite that joined them."),
        ("ratio", np.append(np.nan, table["ratio"])[: len(arcs)], "The arc before over this one."),
        ("deleted", np.isin(k - 1, cut.deleted), "Whether the cut deletes it."),
        remarks=lines,
    )
    if cut.rule == "natural":
        yield _inequalities(tree, cut)


def _stages(tree: Dendrite) -> Iterator[str]:
    arcs = tree.arcs
    for stage in np.unique(arcs.stages).tolist():
        made = np.flatnonzero(arcs.stages == stage)
        made = made[np.lexsort([tree.labels.ranks[end[made]] for end in (arcs.second, arcs.first)])]
        first = [arcs[at] for at in made[:WORKING_ROWS]]
        shown = [f"{arc.a}–{arc.b} ({figure(arc.length)})" for arc in first]
        more = f" and {len(made) - WORKING_ROWS:,} more" if len(made) > WORKING_ROWS else ""
        joined = "object joins its nearest" if stage == 1 else "cluster joins its nearest"
        yield f"Stage {stage}, each {joined}: {', '.join(shown)}{more}"


def _inequalities(tree: Dendrite, cut: Cut) -> TitledTable:
    ratios = deletable(tree.arcs, cut.min_size, len(tree.arcs))[1]
    k, own, following = np.arange(2, len(ratios) + 1), ratios[:-1], ratios[1:]
    signs = np.where(np.isclose(own, following, rtol=TIE, atol=0), "=", ">")
    signs[(signs == ">") & (own < following)] = "<"
    return step(
        "natural_rule",
        "The natural rule's inequalities",
        "A division into k groups is natural if iₖ < iₖ₊₁. The smallest such iₖ is taken, and "
        "then the smallest k.",
        ("k", k, "The number of groups."),
        ("iₖ", own, "The ratio of the last arc that k groups delete to the next."),
        ("is", signs.tolist(), "How the two ratios compare."),
        ("iₖ₊₁", following, "The next ratio."),
        ("taken", k == len(cut.deleted) + 1, "Whether the rule takes this division."),
    )


def ball_steps(found: BallGrouping, d: Dissimilarities, settings: Settings) -> Working:
    """Show the radius, and each round's counts, the sums that break its tie, and its ball."""
    radius = f"The radius is {figure(found.radius)}."
    if settings.radius == "deviation" and np.isfinite(found.nearest).any():
        radius = f"They have {mean_and_sd(found.nearest)}. {radius}"
    yield step(
        "nearest",
        "Balls: each object's nearest neighbour",
        "",
        ("object", found.labels, "The object."),
        ("nearest neighbour at", found.nearest, "Its least dissimilarity to another."),
        remarks=[radius],
    )
    rounds, lines = found.rounds, []
    ties = [_tie(d, each, settings.tie) for each in rounds[:WORKING_ROWS]]
    for number, (each, tie) in enumerate(zip(rounds, ties, strict=False), 1):
        origin = "" if each.radius_set_by is None else f", set by {each.radius_set_by}"
        lines.append(f"Round {number}: radius {figure(each.radius)}{origin}")
        if each.counts:
            counts = ", ".join(f"{label}: {count}" for label, count in each.counts.items())
            lines.append(f"  Objects in the ball of {counts}")
        lines += [f"  {tie}"] * bool(tie)
        lines.append(f"  Centre {each.centre} takes {listed(each.members, WORKING_ROWS)}")
    if len(rounds) > WORKING_ROWS:
        lines.append(f"… and {len(rounds) - WORKING_ROWS:,} more rounds")
    yield from titled("The rounds of the balls", *lines)
    yield step(
        "balls",
        "The balls, in the order in which they were taken",
        "",
        ("round", np.arange(1, len(rounds) + 1), "The round that took the ball."),
        ("centre", [each.centre for each in rounds], "The centre of the fullest ball left."),
        ("radius", np.array([each.radius for each in rounds]), "The round's radius."),
        ("size", found.sizes, "How many objects it holds."),
        ("members", [listed(each.members, WORKING_ROWS) for each in rounds], "Those objects."),
    )


def _tie(d: Any, taken: Round, rule: str | None) -> str:
    """Give the figures that choose among equally full balls, if there are several."""
    counts, most = taken.counts or {}, len(taken.members)
    tied = [label for label, count in counts.items() if count == most]
    if len(tied) < 2 or (most == 1 and rule != "origin"):
        return ""
    centres, left = (np.array([d.labels.positions[x] for x in some]) for some in (tied, counts))
    if rule == "origin":
        rows = np.nan_to_num(dense(d.features[centres]))[:, : len(d.recipe.columns)]
        what, values = "distance of the centre from the origin", np.linalg.norm(rows, axis=1)
        values = values * d.recipe.unit
    else:
        # A ball of so many objects holds the so many nearest.
        what = "sum of distances from the centre to its members"
        values = np.sort(d.block(centres, left), axis=1)[:, :most].sum(axis=1)
    each = ", ".join(f"{label}: {figure(x)}" for label, x in zip(tied, values, strict=True))
    return f"A tie goes to the smallest {what}, then to the first label. {each}"


def assessment_steps(found: GroupAssessment, d: Dissimilarities) -> Iterator[TitledTable]:
    """Show each object's silhouette, the parts of Dunn's index, and the features by group."""
    grouping = found.grouping
    if np.count_nonzero(grouping.sizes) < 2:
        return
    if len(d) <= MOST_SQUARE and not d.missing_pairs:
        yield _silhouettes(grouping, d.square(), found)
    if found.means is not None and len(found.names) <= WORKING_ROWS:
        means = zip(found.names, found.means, strict=True)
        yield step(
            "group_means",
            "Feature means by group",
            "",
            ("feature", found.columns, "The feature."),
            *((f"group {name}", row, "Its mean in this group.") for name, row in means),
            ("all", found.overall_means, "Its mean over all objects."),
            ("between", found.variance_shares, "The share of its variance between the groups."),
        )


def _silhouettes(grouping: Grouping, deltas: Floats, found: GroupAssessment) -> TitledTable:
    sizes, own, rows = grouping.sizes, grouping.membership, np.arange(len(deltas))
    sums = deltas @ (own[:, None] == np.arange(len(sizes)))
    with np.errstate(invalid="ignore", divide="ignore"):
        within, means = sums[rows, own] / (sizes[own] - 1), sums / sizes
        means[rows, own] = np.nan
        nearest = np.fmin.reduce(means, axis=1)
        widths = np.nan_to_num((nearest - within) / np.maximum(within, nearest))
    together = own[:, None] == own
    parts = f"{figure(deltas[~together].min())} / {figure(deltas[together].max())}"
    return step(
        "silhouettes",
        f"Silhouettes of the groups ({grouping.method})",
        "s = (b − a) / max(a, b), and 0 for an object that is alone in its group",
        ("label", grouping.labels, "The object."),
        ("group", [grouping.names[at] for at in own.tolist()], "Its group."),
        ("a", within, "Its mean dissimilarity to the others of its group."),
        ("b", nearest, "Its least mean dissimilarity to another group."),
        ("s", widths, "Its silhouette, from −1 (misplaced) to 1."),
        remarks=[
            f"The mean silhouette is {found.silhouette:.6f}.",
            "Dunn's index = the least δ between groups / the largest within one = "
            f"{parts} = {figure(found.dunn)}",
        ],
    )


def agreement_step(groupings: Sequence[Grouping]) -> TitledTable:
    """Show the counts of pairs behind the adjusted Rand index of each two groupings."""
    couples = list(combinations(groupings, 2))
    both = [_pairs_within(a.membership * len(b.names) + b.membership) for a, b in couples]
    first, second = (
        np.array([_pairs_within(couple[side].membership) for couple in couples]) for side in (0, 1)
    )
    pairs = _pairs_within(np.zeros(len(groupings[0].labels), dtype=np.int64))
    return step(
        "agreement",
        "The adjusted Rand index of each two groupings",
        f"index = (s − e) / ((s₁ + s₂) / 2 − e), with e = s₁ s₂ / {pairs:,} pairs",
        ("first", [a.method for a, _ in couples], "One grouping."),
        ("second", [b.method for _, b in couples], "Another."),
        ("s₁", first, "The pairs of objects that share a group in the first."),
        ("s₂", second, "Those that do in the second."),
        ("s", np.array(both), "Those that do in both."),
        ("e", first / (pairs or 1) * second, "The s that chance would give."),
        ("index", np.array([adjusted_rand(*each) for each in couples]), "1 is full agreement."),
    )


def _pairs_within(membership: Integers) -> int:
    sizes = np.unique(membership, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())
