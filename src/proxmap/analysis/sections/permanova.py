"""The test of the user's own groups, or model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxmap.analysis.result import Analysis, Study
from proxmap.analysis.section import (
    BRIEF_ROWS,
    Colouring,
    Figure,
    Record,
    Section,
    Step,
    TitledTable,
    attributes,
    methods_paragraph,
)
from proxmap.analysis.sections.data import DataSection
from proxmap.analysis.tables import aligned, row_count, titled
from proxmap.core.phrases import capitalised, joined, p_equals, percent
from proxmap.core.result import Note, quoted
from proxmap.errors import InputError, counted
from proxmap.inference.anova import Permanova, Term
from proxmap.inference.dbrda import redundancy_map
from proxmap.inference.permanova import Problem
from proxmap.inference.permutations import PERMUTATIONS, SIGNIFICANT, Runs, check_permutations
from proxmap.options import Settings

#: The test needs every pair of its objects, so more are sampled.
MOST_TESTED = 5000
# With more groups, the pairs are too many to read, and Holm's adjustment leaves them no power.
_PAIRED = range(3, 9)
# The notes that a reader of the verdict alone must not miss, before and after the findings.
_FIRST = "covariate", "replicates"
_LAST = ("aliased", "untestable", "confounded", "possible-units")


class PermanovaSection(Section):
    """Whether the terms of `by` account for the dissimilarities, and groups differ in spread."""

    topic, heading = "permanova", "Your groups"

    def before_map(self, study: Study) -> Study:
        d, (model, design, _), settings = study.dissimilarities, study.plan, study.settings
        if model is None:
            return study
        if d.missing_pairs:
            text = "The groups of `by` have no PERMANOVA, which needs every pair."
            return replace(study, notes=(*study.notes, Note("no-permanova", text)))
        problem, runs = Problem.of(d, model, design, MOST_TESTED, settings.seed), runs_of(settings)
        test = problem.test(settings.tests, runs, paired=_PAIRED)
        constrained = None if test.is_one_way else redundancy_map(d, problem, test, 2)
        return replace(study, permanova=test, depth=test.depth, dbrda=constrained)

    def verdict(self, analysis: Study) -> Iterator[str]:
        if (test := analysis.permanova) is None:
            return
        yield from _left_out(analysis)
        yield from quoted(test.notes, *_FIRST)
        tested = [term for term in test.terms.values() if term.p_value is not None]
        if not test.is_one_way:
            yield _model_sentence(test)
        for term in tested:
            yield from _findings(term, test, analysis)
        if test.confounded:
            pairs = joined([f"{a} with {b}" for a, b in test.confounded])
            credit = "no term" if test.tests == "marginal" else "the earlier term"
            yield f"Confounded: {pairs}. What they share is credited to {credit}."
        yield from quoted(test.notes, *_LAST)

    def text(self, analysis: Study) -> Iterator[str]:
        if test := analysis.permanova:
            title = f"PERMANOVA by {' + '.join(test.terms)}"
            tests = "" if len(test.terms) == 1 else f", {test.tests} tests"
            yield from titled(title + tests, *aligned(test.table()))
            if row_count(comparisons := test.comparisons()):
                yield from titled("Groups compared", *aligned(comparisons, 2 * BRIEF_ROWS))

    def methods(self, analysis: Study) -> Iterator[str]:
        if (test := analysis.permanova) is None:
            return
        runs, terms = f"{test.permutations:,} permutations", test.terms.values()
        if test.is_one_way:
            groups = groups_named(next(iter(terms)), analysis)
            yield f"The {groups} were compared by PERMANOVA, with {runs}."
        elif len(terms) == 1:
            yield f"The effect of {joined([*test.terms])} was tested by PERMANOVA, with {runs}."
        else:
            yield (
                f"The model {' + '.join(test.terms)} was tested by PERMANOVA, with {test.tests} "
                f"sums of squares and {runs} of the residuals of the reduced model (Freedman and "
                "Lane)."
            )
        yield from _left_out(analysis)
        design = analysis.plan.design
        if units := test.units:
            yield f"Rows with the same {units.method} formed one of {len(units.names):,} units."
        if design.subunits:
            yield f"Those with the same {design.subunits.name} formed a subunit."
        if design.strata:
            yield f"The strata were the groups of {design.strata.name}."
        for permuted in dict.fromkeys(x.permuted for x in terms if x.permuted not in ("", "rows")):
            names = joined([term.name for term in terms if term.permuted == permuted], len(terms))
            centroids = ", each taken as its centroid" * permuted.startswith("whole")
            yield f"The test of {names} was made by permuting {permuted}{centroids}."
        if any(term.dispersion for term in terms):
            yield "Dispersion was compared by the distances to the groups' centroids (PERMDISP)."
        if any(term.pairwise for term in terms):
            yield "Pairs of groups were tested under the same design, with Holm's adjustment."
        if depth := analysis.depth:
            yield str(depth.note)
        if analysis.dbrda:
            yield "The fitted model was mapped by distance-based redundancy analysis (dbRDA)."

    def record(self, analysis: Study) -> Record:
        depth, constrained = analysis.depth, analysis.dbrda
        return {
            "permanova": _record(analysis.permanova),
            "depth": depth
            and attributes(depth, "uneven explained depth") | {"test": _record(depth.test)},
            "dbrda": constrained and attributes(constrained, "eigenvalues explained adjusted"),
        }

    def tables(self, analysis: Study) -> Iterator[TitledTable]:
        if (test := analysis.permanova) is None:
            return
        about = f"What each term accounts for, with {test.tests} sums of squares."
        yield TitledTable("model", "PERMANOVA", about, test.table())
        about = "Whether the given groups differ in position, in spread, and two by two."
        yield TitledTable("permanova", "Groups compared", about, test.comparisons())
        if (depth := analysis.depth) and depth.test:
            about = f"The same model on {depth.rows}."
            even = depth.test
            yield TitledTable("even_model", "PERMANOVA at one total", about, even.table())
            yield TitledTable("even_groups", "Groups at one total", about, even.comparisons())

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        if analysis.dbrda:
            yield Figure("dbrda")

    def columns(self, study: Study) -> Iterator[Colouring]:
        if by := study.by:
            yield Colouring("Groups", by.method, by)


def runs_of(settings: Settings) -> Runs:
    """Return the permutations that the options ask of each test."""
    count = check_permutations(settings.permutations or PERMUTATIONS)
    return Runs(count, settings.seed, settings.executor)


def groups_named(term: Term, study: Study) -> str:
    """Call a factor's groups by their column, if they have one."""
    return f"groups of {term.name}" if isinstance(study.settings.by, str) else "given groups"


def model_step(study: Study) -> Step:
    """Test the model of a study, and do nothing else."""
    if study.dissimilarities.missing_pairs:
        raise InputError("PERMANOVA needs every pair. Fill them in, or leave out their objects.")
    section = PermanovaSection()
    study = section.before_map(study)
    assert study.permanova is not None
    verdict = " ".join(section.verdict(study))
    sentences = *DataSection().methods(study), *section.methods(study)
    methods = methods_paragraph(sentences, study.settings)
    parts = study.data, study.metadata, study.permanova
    return Step(
        notes=tuple(note for part in parts if part is not None for note in part.notes),
        table=study.permanova.table,
        record=lambda: section.record(study) | {"verdict": verdict, "methods": methods},
        text=lambda rows: [*section.text(study), *titled("Methods", methods)][1:],
        verdict=verdict,
        remarks={"Verdict": verdict},
    )


def _record(test: Permanova | None) -> Record | None:
    if test is None:
        return None
    names = "f r_squared p_value df permutations sampled dispersion pairwise tests confounded"
    return {
        **attributes(test.groups, "names sizes"),
        **attributes(test, names),
        "terms": list(test.terms.values()),
        "residual": attributes(test.residual, "df sum_of_squares"),
        "total": attributes(test.total, "df sum_of_squares"),
        # The units' own names may be those of people.
        "units": test.units and {"column": test.units.method, "count": len(test.units.names)},
    }


def _left_out(study: Study) -> Iterator[str]:
    """Say how many objects the test speaks of, if some lack a value."""
    model, design, _ = study.plan
    assert model is not None
    if not (known := design.known(model.known)).all():
        gappy = (x.name for x in (*model.variables, *design.variables) if (x.codes < 0).any())
        names = " or ".join("group" if name == "groups" else name for name in dict.fromkeys(gappy))
        yield (
            f"The test covers {known.sum():,} of the {len(known):,} objects, and leaves out "
            f"{(~known).sum():,} with no value of {names}."
        )


def _effort(test: Permanova) -> str:
    return counted(test.permutations, "permutation")


def _sample(test: Permanova) -> str:
    return f", on a sample of {len(test.groups.labels):,} objects" if test.sampled else ""


def _model_sentence(test: Permanova) -> str:
    order = {"marginal": "after all others", "sequential": "after those before it"}[test.tests]
    each = f" Each term is tested {order} ({test.tests} tests)." if len(test.terms) > 1 else ""
    return (
        f"The model accounts for {percent(test.r_squared)} of the variation (PERMANOVA, "
        f"{_effort(test)}{_sample(test)}).{each}"
    )


def _findings(term: Term, test: Permanova, study: Study) -> Iterator[str]:
    """Say what a term's test shows, and then what its dispersion and its pairs do."""
    assert term.p_value is not None and term.least_p is not None
    figures = f"{test.f_equals(term)}, {p_equals(term.p_value)}"
    if test.is_one_way:
        how = "" if term.permuted == "rows" else f" of {term.permuted}".removeprefix(" of rows")
        figures = f"PERMANOVA: {figures}, {_effort(test)}{how}{_sample(test)}"
    share = f"{percent(max(0, term.r_squared))} of the variation ({figures})"
    subject, depth, even = f"the effect of {term.name}", test.depth, test.at_one_total(term)
    if term.levels:
        subject = f"the {len(term.levels)} {groups_named(term, study)}"
    if depth and term.name in depth.explained:
        again = f"on {depth.rows}" + (f" ({p_equals(even.p_value)})" if even.p_value else "")
        yield (
            f"The rows' totals explain {'what sets apart ' * bool(term.levels)}{subject}, which is "
            f"{share}. Nothing clear is left {again}, so this shows no difference in composition."
        )
        return
    subject = capitalised(subject)
    if term.least_p > SIGNIFICANT:
        yield (
            f"{subject} account{'s' * (not term.levels)} for {share}, but too few permutations "
            f"exist to test that: the least possible p is {term.least_p:.2g}."
        )
        return
    if term.levels:
        verb = "differ" if term.is_significant else "do not differ clearly"
        yield f"{subject} {verb}, and account for {share}."
    else:
        verb = "is clear" if term.is_significant else "is not clear"
        yield f"{subject} {verb}, and accounts for {share}."
    if depth and term.name in depth.uneven and term.is_significant and even.p_value:
        yield (
            f"Unequal totals are not the cause: the effect stays on {depth.rows} "
            f"({percent(even.r_squared)}, {p_equals(even.p_value)})."
        )
    yield from _spreads(term, even)
    if term.is_significant and term.pairwise:
        yield from _pairs(term, even, test.permutations)


def _spreads(term: Term, even: Term) -> Iterator[str]:
    """Compare the dispersions. `even` is the same term on rows of one total, as it is below."""
    if (spread := term.dispersion) is None:
        return
    figures, differ = f"F = {spread.f:.2f}, {p_equals(spread.p_value)}", term.is_significant
    if spread.p_value > SIGNIFICANT:
        if differ:
            yield f"Their dispersions do not differ clearly ({figures})."
    elif even.dispersion and even.dispersion.p_value <= SIGNIFICANT:
        widest = term.levels[int(np.argmax(spread.spreads))]
        doubt = ", so the difference may lie partly in spread" if differ else ""
        yield f"Their dispersions differ ({figures}; widest in {widest}){doubt}."
    else:
        yield f"Their unequal dispersions ({figures}) may be due to the totals alone."


def _pairs(term: Term, even: Term, permutations: int) -> Iterator[str]:
    firm = {(pair.a, pair.b) for pair in even.pairwise if pair.p_adjusted <= SIGNIFICANT}
    found = [(pair.a, pair.b) for pair in term.pairwise if pair.p_adjusted <= SIGNIFICANT]
    apart = [f"{a} – {b}" for a, b in found if (a, b) in firm]
    if term.least_p_adjusted and term.least_p_adjusted > SIGNIFICANT:
        by_runs = np.isclose(term.least_p_adjusted, len(term.pairwise) / (permutations + 1))
        few = "permutations" if by_runs else "replicates"
        yield (
            f"With so few {few}, no pair of groups could differ: the least possible adjusted p "
            f"is {term.least_p_adjusted:.2g}."
        )
    elif len(apart) == len(term.pairwise):
        yield "Every pair of groups differs after Holm's adjustment."
    elif not found:
        yield "No single pair of groups differs clearly after Holm's adjustment."
    elif apart:
        verb = "differs" if len(apart) == 1 else "differ"
        some = f"{len(apart)} of the {len(term.pairwise)} pairs of groups {verb}"
        yield f"After Holm's adjustment, {some}: {joined(apart)}."
    if by_totals := [f"{a} – {b}" for a, b in found if (a, b) not in firm]:
        yield (
            f"The adjusted p of {joined(by_totals)} is significant only while the totals are "
            "unequal, so no difference in composition is claimed there."
        )
