"""Results as lines of text for a person. `rows` limits each table; None shows all of it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from proxmap.core.grouping import Grouping
from proxmap.errors import counted, listed
from proxmap.report.layout import aligned, section
from proxmap.report.summary import spectrum_figures
from proxmap.report.tables import Columns, ranking_table, sources_table
from proxmap.scaling.result import Map

if TYPE_CHECKING:
    from proxmap.analysis.result import Analysis
    from proxmap.clustering.findings import GroupFindings
    from proxmap.clustering.quality import GroupAssessment
    from proxmap.ranking.firmness import RankRanges
    from proxmap.ranking.result import Ranking

_BRIEF_ROWS = 10
_BRIEF_MEMBERS = 8


def analysis_text(analysis: "Analysis", wording: Callable[[str], str]) -> list[str]:
    """Summarise an analysis, ending in its verdict, whose sentences pass through `wording`."""
    lines = [f"{analysis.name}: {analysis.data.summary()}"]
    if analysis.table is not None:
        lines.append(analysis.dissimilarities.summary())
    lines += section("Map", *_fit_text(analysis.map))
    if analysis.variables is not None:
        lines += section("Outside variables", *aligned(analysis.variables.to_dict(), _BRIEF_ROWS))
    if analysis.permanova is not None and analysis.by is not None:
        tests = aligned(analysis.permanova.to_dict(), _BRIEF_ROWS)
        lines += section(f"PERMANOVA by {analysis.by.method}", *tests)
    if (found := analysis.groups) is not None:
        groups = members_text(found.grouping, _BRIEF_ROWS, _BRIEF_MEMBERS)
        lines += section("Groups", *groups, "", *aligned(found.to_dict()))
    if (ranges := analysis.rank_ranges) is not None:
        ranks = aligned(_ranks(ranges), _BRIEF_ROWS)
        lines += section("Ranking", *_ranking_heading(ranges.ranking), "", *ranks)
    verdict = [line for text in analysis.verdict for line in ("", wording(text))]
    return [*lines, *section("Verdict", *verdict[1:])]


def map_text(fitted: Map, rows: int | None) -> list[str]:
    """Give a map's fit, its coordinates and, for INDSCAL, each source's weights."""
    lines = [*_fit_text(fitted), "", *aligned(fitted.to_dict(), rows)]
    if sources := sources_table(fitted):
        lines += section("Weights of the sources", *aligned(sources, rows))
    return lines


def _fit_text(fitted: Map) -> list[str]:
    lines = fitted.summary().splitlines()
    spectrum = spectrum_figures(fitted)
    if "axis_eigenvalues" in spectrum:
        lines.append(f"Eigenvalues: {listed([f'{v:.6g}' for v in spectrum['axis_eigenvalues']])}")
    if "share_positive" in spectrum:
        lines[-1] += (
            f" ({spectrum['share_positive']:.1%} of the positive sum, "
            f"{spectrum['share_absolute']:.1%} of the absolute sum)"
        )
    return lines


def members_text(grouping: Grouping, rows: int | None, members: int | None) -> list[str]:
    """List the groups, each with its first `members`."""
    lines = [f"{counted(len(grouping.names), 'group')} ({grouping.method})"]
    for name, group in list(zip(grouping.names, grouping.groups, strict=True))[:rows]:
        lines.append(f"  {name} ({len(group):,}): {listed(group, members or len(group))}")
    if rows is not None and len(grouping.names) > rows:
        lines.append(f"  … and {len(grouping.names) - rows:,} more")
    return lines


def groups_text(assessment: "GroupAssessment", rows: int | None) -> list[str]:
    """List the groups and their profiles."""
    lines = members_text(assessment.grouping, rows, rows)
    if len(assessment.names) == 1:
        return lines
    figures = f"Mean silhouette {assessment.silhouette:.3f}, Dunn's index {assessment.dunn:.3f}"
    return [*lines, "", *aligned(assessment.to_dict(), rows, across=8), "", figures]


def findings_text(found: "GroupFindings", wording: Callable[[str], str]) -> list[str]:
    """Put the methods side by side, and end in the verdict."""
    verdict = wording(" ".join(found.verdict))
    return [*section("Methods compared", *aligned(found.to_dict())), *section("Verdict", verdict)]


def ranking_text(ranges: "RankRanges", rows: int | None) -> list[str]:
    """Give the directions, the ranks, the classes and the verdict."""
    ranking = ranges.ranking
    profiles = ranking.classes.profiles()
    return [
        *_ranking_heading(ranking),
        "",
        *aligned(_ranks(ranges), rows),
        *section(f"Classes ({ranking.classes.method})", *aligned(profiles, rows, across=8)),
        *section("Features", *aligned(ranking.features(), rows)),
        *section("Verdict", ranges.summary()),
    ]


def _ranking_heading(ranking: "Ranking") -> list[str]:
    title = f"{counted(len(ranking.labels), 'object')} ranked by {ranking.name}"
    return [title, f"{ranking.stated_directions()}."]


def _ranks(ranges: "RankRanges") -> Columns:
    table, order = ranking_table(ranges), ranges.ranking.order
    main = {name: table[name] for name in ("rank", "label", "score", "class")}
    return {**main, "best rank": ranges.best[order], "worst rank": ranges.worst[order]}
