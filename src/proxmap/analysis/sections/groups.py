"""The groups that are found, whether they are real, and the dendrite and the balls beside them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from proxmap.analysis.result import Analysis
from proxmap.analysis.section import (
    BRIEF_ROWS,
    MAIN,
    Arcs,
    Colouring,
    Figure,
    Layer,
    Points,
    Record,
    Section,
    Step,
    TitledTable,
    Working,
    attributes,
)
from proxmap.analysis.sections.data import measuring_steps
from proxmap.analysis.tables import aligned, titled
from proxmap.analysis.working.groups import (
    agreement_step,
    assessment_steps,
    ball_steps,
    dendrite_steps,
)
from proxmap.clustering.balls import balls
from proxmap.clustering.census import COUNTED
from proxmap.clustering.cluster import CLUSTERERS, evidence_for, title_of
from proxmap.clustering.clusterer import SAMPLE_SIZE
from proxmap.clustering.dendrite import dendrite
from proxmap.clustering.findings import GroupFindings
from proxmap.clustering.quality import GroupAssessment, assess_groups
from proxmap.clustering.search import find_groups
from proxmap.clustering.seriation import Diagram, czekanowski
from proxmap.clustering.stability import RESAMPLES
from proxmap.clustering.structure import SIMULATIONS
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping, listing
from proxmap.core.phrases import capitalised
from proxmap.core.result import quoted
from proxmap.options import GroupOptions, Settings

# A sample would miss groups this small, so the page draws so many of their members.
_RARE, _MOST_RARE = 20, 200
_WHY_OTHERS = (
    "The textbook's rules cut any data, each in its own way, so their counts may differ. Only the "
    "chosen groups were tested."
)


class GroupsSection(Section):
    """The chosen groups, and the methods side by side."""

    topic, heading, file = "groups", "Groups", "groups"
    results = "Group", "Convenient division", "Certainty of the group"

    # Grouping needs no map, but is too slow to keep the map's refusals waiting.
    def after_map(self, analysis: Analysis) -> Analysis:
        return replace(analysis, groups=_find(analysis.dissimilarities, analysis.settings))

    def verdict(self, analysis: Analysis) -> tuple[str, ...]:
        found = analysis.groups
        return (*found.verdict, *quoted(analysis.notes, "groups-by-totals")) if found else ()

    def text(self, analysis: Analysis) -> Iterator[str]:
        if found := analysis.groups:
            groups = listing(found.grouping, BRIEF_ROWS)
            yield from titled(self.heading, *groups, "", *_comparison_text(found))

    def working(self, analysis: Analysis) -> Working:
        found, d = analysis.groups, analysis.dissimilarities
        return _compared_steps(found, d, analysis.settings) if found else []

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if found := analysis.groups:
            grouping = found.grouping
            choice = f", chosen because {grouping.reason}" if grouping.reason else ""
            used = CLUSTERERS.get(grouping.method, found.chosen.clusterer)
            yield f"The objects were grouped by {used.full_name or title_of(used.name)}{choice}."
            yield (
                f"Group structure was tested against {SIMULATIONS[0]} to {SIMULATIONS[-1]} uniform "
                "clouds and lines (a sequential Monte Carlo test), on which the search for dips in "
                "density was repeated, and against chance gaps in the minimum spanning tree "
                f"({grouping.evidence}). Stability is the mean Jaccard index over {RESAMPLES} "
                "subsamples."
            )
            if len(grouping.labels) > SAMPLE_SIZE:
                yield (
                    f"Dips were also sought among up to {COUNTED:,} systematically sampled "
                    "objects, where ties and missing pairs allowed, with a Bonferroni bound."
                )

    def record(self, analysis: Analysis) -> Record:
        found = analysis.groups
        return {"groups": found and _record(found.assessment) | _comparison(found)}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if found := analysis.groups:
            about = "Each object's group, and the share of resamples in which it stays there."
            yield TitledTable("groups", "Groups", about, found.grouping.to_dict(), MAIN)
            about = "Each group's size, most central member, stability, marks and feature means."
            yield TitledTable("profiles", "Group profiles", about, found.profiles(), MAIN)
            about = f"The chosen groups beside the dendrite's cuts and the balls. {_WHY_OTHERS}"
            yield TitledTable("groupings", "Groupings compared", about, found.to_dict(), MAIN)
            about = "The dendrite from its longest arc, each with its ratio to the next."
            yield TitledTable("arcs", "Arcs", about, found.tree.to_dict(), MAIN)

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        if (found := analysis.groups) is None:
            return
        if found.hierarchy and len(analysis.labels) > 1:
            yield Figure("dendrogram")
        if len(found.tree.arcs):
            yield from map(Figure, ("dendrite_map", "dendrite", "arcs"))
        yield Figure("balls")
        if len(analysis.labels) > 2:
            yield Figure("czekanowski")
        if found.assessment.columns and len(found.assessment.names) > 1:
            yield Figure("profiles")

    def layers(self, analysis: Analysis) -> Iterator[Layer]:
        if (found := analysis.groups) is None:
            return
        sizes = found.grouping.sizes[found.grouping.membership]
        yield Points(np.flatnonzero(sizes <= _RARE)[:_MOST_RARE])
        if len(arcs := found.tree.arcs):
            ends, remark = np.column_stack([arcs.first, arcs.second]), ""
            if (sample := found.sample) is not None:
                ends, remark = sample[ends], f"The dendrite is that of a sample of {len(sample):,}."
            yield Arcs(ends, np.isin(np.arange(len(arcs)), found.cut.deleted), remark)

    def colourings(self, analysis: Analysis) -> Iterator[Colouring]:
        if found := analysis.groups:
            if found.shown is None:
                # The page opens with the first colouring.
                whole = np.zeros(len(analysis.labels), dtype=np.int64)
                one = Grouping(labels=analysis.labels, membership=whole, names=("All",), method="")
                yield Colouring("Groups", "No groups", one)
            yield Colouring(
                "Groups", "Group" if found.shown else "Convenient division", found.grouping
            )
            for each in found.candidates if found.sample is None else ():
                if not each.chosen:
                    yield Colouring("Groups", capitalised(each.name), each.grouping)
            yield Colouring("Groups", "Certainty of the group", found.grouping.certainty)


def ordered_matrix(analysis: Analysis) -> Diagram:
    """Return Czekanowski's diagram. Only its figure needs it, so an analysis does not hold it."""
    return czekanowski(analysis.dissimilarities, seed=analysis.settings.seed)


def groups_step(d: Dissimilarities, settings: Settings, method: str | None) -> Step:
    """Group by the "dendrite" or by "balls" alone, or else as an analysis does."""
    options = settings.given(GroupOptions, without=["grouping"])
    if method == "balls":
        in_balls = balls(d, **options)
        return _alone(d, in_balls, settings.seed, partial(ball_steps, in_balls, d, settings))
    if method == "dendrite":
        cut = (tree := dendrite(d)).cut(**options)
        return _alone(d, cut, settings.seed, partial(dendrite_steps, tree, cut))
    found = _find(d, settings)
    step = _step(d, found.assessment, partial(_compared_steps, found, d, settings))
    return step._replace(
        notes=(*d.notes, *found.notes),
        record=lambda: step.record() | _comparison(found),
        text=lambda rows: step.text(rows) + titled("Methods compared", *_comparison_text(found)),
        verdict=" ".join(found.verdict),
    )


def _alone(
    d: Dissimilarities, grouping: Grouping, seed: int, working: Callable[[], Working]
) -> Step:
    """Assess and test the groups of a method that took all objects, however many."""
    assessment, evidence = assess_groups(d, grouping, seed=seed), evidence_for(d, grouping, seed)
    step = _step(d, assessment, lambda: [*working(), *assessment_steps(assessment, d)])
    return step._replace(
        record=lambda: step.record() | attributes(evidence, "structure p_value"),
        verdict=str(evidence),
    )


def _find(d: Dissimilarities, settings: Settings) -> GroupFindings:
    options = settings.given(GroupOptions, "seed", without=["grouping"])
    return find_groups(d, method=settings.grouping, **options)


def _step(d: Dissimilarities, found: GroupAssessment, working: Callable[[], Working]) -> Step:
    return Step(
        (*d.notes, *found.grouping.notes, *found.notes),
        found.grouping.to_dict,
        lambda: _record(found) | attributes(found.grouping, "labels membership groups"),
        partial(_profiles_text, found),
        lambda: [*measuring_steps(d), *working()],
    )


def _record(found: GroupAssessment) -> Record:
    figures = attributes(found, "names sizes medoids silhouette dunn sampled")
    return {"method": found.grouping.method, **figures}


def _comparison(found: GroupFindings) -> Record:
    return {
        **attributes(found, "structure p_value outliers verdict"),
        **attributes(found.grouping, "reason stability descriptions"),
        "cophenetic_correlation": found.hierarchy and found.hierarchy.cophenetic_correlation,
        "dendrite_length": found.tree.length,
        "ball_radius": found.balls.radius,
        "candidates": found.to_dict(),
    }


def _comparison_text(found: GroupFindings) -> list[str]:
    fit = [found.hierarchy.summary()] if found.hierarchy else []
    choice = [f"Chosen: {found.grouping.method}, because {found.grouping.reason}."]
    return [*aligned(found.to_dict()), *choice * bool(found.grouping.reason), *fit, _WHY_OTHERS]


def _profiles_text(assessment: GroupAssessment, rows: int | None) -> list[str]:
    """List the groups and their profiles."""
    lines = listing(assessment.grouping, rows, rows)
    if len(assessment.names) == 1:
        return lines
    figures = f"Mean silhouette {assessment.silhouette:.3f}, Dunn's index {assessment.dunn:.3f}"
    return [*lines, "", *aligned(assessment.to_dict(), rows, across=8), "", figures]


def _compared_steps(found: GroupFindings, d: Dissimilarities, settings: Settings) -> Working:
    """Show the steps of the dendrite and of the balls, and how far all groupings agree."""
    yield from dendrite_steps(found.tree, found.cut)
    yield from ball_steps(found.balls, d, settings)
    yield from assessment_steps(found.assessment, d)
    yield agreement_step([each.grouping for each in found.candidates])
