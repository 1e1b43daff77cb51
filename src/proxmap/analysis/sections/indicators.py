"""The species that mark the user's groups, and the groups that were found."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxmap.analysis.result import Analysis
from proxmap.analysis.section import Record, Section, TitledTable, attributes
from proxmap.analysis.sections.permanova import MOST_TESTED, groups_named, runs_of
from proxmap.core.phrases import joined
from proxmap.core.result import Note
from proxmap.core.samples import simple_sample
from proxmap.core.table import Table
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.inference.depth import feels_totals
from proxmap.inference.design import Design
from proxmap.inference.indicators import Indicators, indicators_under
from proxmap.inference.model import Variable
from proxmap.inference.permanova import is_by_totals
from proxmap.inference.permutations import SIGNIFICANT, Runs

# These bound the cost. Of a wider table, the species that occur most often are taken.
_MOST_GROUPS, _MOST_CELLS = 12, 10**6
# An untested species is named from this value on, which most of a group and few others must have.
_TELLING = 0.5
_NAMED = 3
_LEGEND = {"value": "Its indicator value: 1 if all of the group have it, and no others."}
_BY_TOTALS = Note(
    "groups-by-totals",
    "The rows' totals explain the groups that were found: nothing clear sets them apart at one "
    "total, so they show no difference in composition.",
)


class IndicatorsSection(Section):
    """Indicator values, for a table of abundances."""

    topic, heading = "indicators", "Indicators"

    def after_map(self, analysis: Analysis) -> Analysis:
        d, runs, own = analysis.dissimilarities, runs_of(analysis.settings), None
        if (groups := analysis.groups) and (groups.structure != "none" or groups.requested):
            own = Variable("group", groups.grouping.membership, groups.grouping.names)
        if own and feels_totals(d) and is_by_totals(d, own, Design(), runs):
            own, analysis = None, replace(analysis, notes=(*analysis.notes, _BY_TOTALS))
        if not (analysis.species and isinstance(d, ComputedDissimilarities)):
            return analysis
        table, given, found = d.amounts(d.table), None, None
        if np.isnan(table.values.sum()):
            return analysis
        model, design, _ = analysis.plan
        if model and analysis.permanova and (factor := model.first_factor):
            # Deeper rows have more of everything.
            counts = d.amounts(analysis.depth.table) if analysis.depth else table
            given = _indicators(analysis, counts, factor, design, runs)
        if own and groups and (groups.structure == "clear" or groups.requested):
            # The same species made these groups, so they have no test.
            found = _indicators(analysis, table, own, Design(), None)
        return replace(analysis, indicators=given, group_indicators=found)

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        test, given = analysis.permanova, analysis.indicators
        term = test and next((term for term in test.terms.values() if term.levels), None)
        if given and given.permutations and term and term.is_significant:
            groups = f"one of the {groups_named(term, analysis)}"
            if count := (firm := given.p_adjusted <= SIGNIFICANT).sum():
                yield (
                    f"Of {len(firm):,} species, {count:,} mark{'s' * int(count == 1)} {groups}, "
                    f"after adjustment for false discoveries: {_best(given, firm)}."
                )
            else:
                yield f"No single species clearly marks {groups}."
        if (found := analysis.group_indicators) and (telling := found.values >= _TELLING).any():
            yield f"The groups that were found are marked by {_best(found, telling, 'group ')}."

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if (given := analysis.indicators) and given.permutations:
            yield (
                "Indicator values (IndVal; Dufrêne and Legendre) were tested under the same "
                "design, with Benjamini and Hochberg's adjustment."
            )

    def record(self, analysis: Analysis) -> Record:
        names = "features groups values p_values p_adjusted"
        both = attributes(analysis, "indicators group_indicators")
        return {key: found and attributes(found, names) for key, found in both.items()}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if given := analysis.indicators:
            about = "The given group that each species marks best, from 0 to 1."
            title = "Indicators of your groups"
            yield TitledTable("indicators", title, about, given.to_dict(), legend=_LEGEND)
        if found := analysis.group_indicators:
            about = "The found group that each species marks best. They made it, so there is no p."
            columns = dict(list(found.to_dict().items())[:3])
            title = "Indicators of the groups"
            yield TitledTable("group_indicators", title, about, columns, legend=_LEGEND)


def _indicators(
    analysis: Analysis, table: Table, factor: Variable, design: Design, runs: Runs | None
) -> Indicators | None:
    """Find the indicators among some of the objects, within a bounded cost."""
    places = table.labels.find_in(analysis.labels, "The table")
    drawn = simple_sample(table.labels, MOST_TESTED, analysis.settings.seed).positions
    drawn = drawn[design.known(factor.codes >= 0)[places[drawn]]]
    factor, part = factor.take(places[drawn]), table.take(drawn)
    if not 2 <= len(factor.levels) <= _MOST_GROUPS:
        return None
    rarest = np.lexsort((part.columns.ranks, -(part.values > 0).sum(axis=0)))
    part = part.without(set(part.columns.take(rarest[_MOST_CELLS // len(part) :])))
    found = indicators_under(part, factor, design.take(places[drawn]), runs)
    if len(part.columns) == len(table.columns) and len(table) <= MOST_TESTED:
        return found
    text = (
        f"Indicator values are those of the {len(part.columns):,} most frequent species, in "
        f"{len(part):,} objects."
    )
    return replace(found, notes=(*found.notes, Note("sampled-indicators", text)))


def _best(found: Indicators, among: np.ndarray, noun: str = "") -> str:
    """Name each group's best few of some indicators."""
    best: dict[str, list[str]] = {}
    for at in np.flatnonzero(among):
        best.setdefault(found.groups[at], []).append(found.features[at])
    return "; ".join(f"{joined(names, _NAMED)} in {noun}{group}" for group, names in best.items())
