"""The test of the user's own groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxmap.analysis.result import Analysis, Study
from proxmap.analysis.section import BRIEF_ROWS, Colouring, Record, Section, TitledTable, attributes
from proxmap.analysis.tables import aligned, titled
from proxmap.core.phrases import joined, p_equals, percent
from proxmap.core.result import Note
from proxmap.errors import counted
from proxmap.inference.permanova import Permanova, permanova
from proxmap.inference.permutations import SIGNIFICANT

# The test needs every pair of its objects, so more are sampled.
_MOST_TESTED = 5000
# With more groups, the pairs are too many to read, and Holm's adjustment leaves them no power.
_MOST_PAIRED_GROUPS = 8


class PermanovaSection(Section):
    """Whether the groups of `by` differ in position, and in spread."""

    topic, heading = "permanova", "Your groups"

    def before_map(self, study: Study) -> Study:
        if study.by is None:
            return study
        if study.dissimilarities.missing_pairs:
            text = "The groups of `by` have no PERMANOVA, which needs every pair."
            return replace(study, by=replace(study.by, notes=(Note("no-permanova", text),)))
        test = permanova(
            study.dissimilarities,
            study.factors["by"],
            strata=study.factors.get("strata"),
            pairwise=2 < len(study.by.names) <= _MOST_PAIRED_GROUPS,
            sample=_MOST_TESTED,
            **study.settings.given("seed", "executor", "permutations"),
        )
        return replace(study, permanova=test)

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        test, by = analysis.permanova, analysis.by
        if test is None or by is None:
            return
        differ = test.p_value <= SIGNIFICANT
        count = len(test.groups.names)
        is_named = isinstance(analysis.settings.by, str)
        groups = f"{count} groups of {by.method}" if is_named else f"{count} given groups"
        sample = f", on a sample of {len(test.groups.labels):,} objects" if test.sampled else ""
        yield (
            f"The {groups} {'differ' if differ else 'do not differ clearly'}, and account for "
            f"{percent(test.r_squared)} of the variation (PERMANOVA: "
            f"F({test.df[0]}, {test.df[1]}) = {test.f:.2f}, {p_equals(test.p_value)}, "
            f"{counted(test.permutations, 'permutation')}{_within(analysis)}{sample})."
        )
        if spread := test.dispersion:
            figures = f"F = {spread.f:.2f}, {p_equals(spread.p_value)}"
            widest = test.groups.names[int(np.argmax(spread.spreads))]
            if spread.p_value <= SIGNIFICANT:
                doubt = ", so the difference may lie partly in spread" if differ else ""
                yield f"Their dispersions differ ({figures}; widest in {widest}){doubt}."
            elif differ:
                yield f"Their dispersions do not differ clearly ({figures})."
        if differ and test.pairwise:
            yield _pairs(test)

    def text(self, analysis: Analysis) -> Iterator[str]:
        if (test := analysis.permanova) and (by := analysis.by):
            yield from titled(f"PERMANOVA by {by.method}", *aligned(test.to_dict(), BRIEF_ROWS))

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if (test := analysis.permanova) and (by := analysis.by):
            yield (
                f"The groups of {by.method} were compared by PERMANOVA, with "
                f"{test.permutations:,} permutations{_within(analysis)}."
            )

    def record(self, analysis: Analysis) -> Record:
        test = analysis.permanova
        names = "f r_squared p_value df permutations sampled dispersion pairwise"
        found = test and attributes(test.groups, "names sizes") | attributes(test, names)
        return {"permanova": found}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if test := analysis.permanova:
            about = "Whether the given groups differ in position, and in spread."
            yield TitledTable("permanova", "PERMANOVA", about, test.to_dict())

    def colourings(self, analysis: Analysis) -> Iterator[Colouring]:
        if by := analysis.by:
            yield Colouring("Groups", by.method, by)


def _within(analysis: Analysis) -> str:
    return " within strata" if "strata" in analysis.factors else ""


def _pairs(test: Permanova) -> str:
    apart = [f"{pair.a} – {pair.b}" for pair in test.pairwise if pair.p_adjusted <= SIGNIFICANT]
    if len(apart) == len(test.pairwise):
        return "Every pair of groups differs after Holm's adjustment."
    if not apart:
        return "No single pair of groups differs clearly after Holm's adjustment."
    verb = "differs" if len(apart) == 1 else "differ"
    some = f"{len(apart)} of the {len(test.pairwise)} pairs of groups {verb}"
    return f"After Holm's adjustment, {some}: {joined(apart)}."
