"""What the map means: the table's features and species, and outside variables, laid onto it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxmap.analysis.result import Analysis, Study
from proxmap.analysis.section import (
    BRIEF_ROWS,
    DETAIL,
    INPUT,
    Colouring,
    Figure,
    Record,
    Section,
    TitledTable,
    attributes,
)
from proxmap.analysis.sections.map import has_shape
from proxmap.analysis.sections.permanova import runs_of
from proxmap.analysis.sections.soundness import is_noise
from proxmap.analysis.tables import Columns, aligned, from_rows, titled
from proxmap.core.arrays import axis_columns
from proxmap.core.phrases import joined, p_equals
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.inference.permutations import SIGNIFICANT
from proxmap.inference.species import weighted_averages
from proxmap.inference.variables import FittedVariables, Vector, fit_features, fit_under
from proxmap.options import Settings

# A feature names an axis if the map explains this much of it, and it points this nearly along it.
_TELLING, _ALONG = 0.4, 0.8
_NAMED_AXES, _NAMED_FEATURES = 3, 3
# A factor's r² is a share of all axes together, so two categories seldom reach more than half.
_TELLING_FACTOR = 0.2
_LEGEND = {"by_totals": "Whether it follows the map only while the rows' totals are unequal."}


class FeaturesSection(Section):
    """The table's own columns on the map that they made."""

    topic, heading = "features", "Features"

    def applies(self, settings: Settings) -> bool:
        # Where columns are correlated, the rows are respondents, who explain no axis.
        return not (settings.transpose and settings.measure == "correlation")

    def after_map(self, analysis: Analysis) -> Analysis:
        map, d = analysis.map, analysis.dissimilarities
        if not has_shape(map) or not isinstance(d, ComputedDissimilarities):
            return analysis
        has_species = d.recipe.definition.ecological and not (d.table.values < 0).sum()
        return replace(
            analysis,
            features=fit_features(map, seed=analysis.settings.seed),
            species=weighted_averages(map) if has_species else None,
        )

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        found, map = analysis.features, analysis.map
        # A few objects lie along any direction by accident.
        if found is None or len(map.labels) < 2 * map.dims + 4:
            return
        # Categories make clumps even in noise, and the reader should know what those are.
        telling = [x for x in found.factors if x.adjusted_r_squared >= _TELLING_FACTOR]
        if names := [f"{factor.name} (r² = {factor.r_squared:.2f})" for factor in telling]:
            yield f"The map sets apart the categories of {joined(names, _NAMED_FEATURES)}."
        if is_noise(analysis):
            return
        for axis in range(min(map.dims, _NAMED_AXES)):
            along = [
                vector
                for vector in found.vectors
                if vector.r_squared >= _TELLING and abs(vector.direction[axis]) >= _ALONG
            ]
            rising = [v for v in along if v.direction[axis] > 0][:_NAMED_FEATURES]
            falling = [v for v in along if v.direction[axis] < 0][:_NAMED_FEATURES]
            trends = [
                _trend(side, verb) for side, verb in ((rising, "rise"), (falling, "fall")) if side
            ]
            if trends:
                fits = sorted({f"{vector.r_squared:.2f}" for vector in (*rising, *falling)})
                span = f"from {fits[0]} to {fits[-1]}" if len(fits) > 1 else f"= {fits[0]}"
                yield f"Along dimension {axis + 1}, {' while '.join(trends)} (r² {span})."

    def record(self, analysis: Analysis) -> Record:
        return {"features": analysis.features and attributes(analysis.features, "vectors factors")}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if features := analysis.features:
            about = "The direction in which each feature grows, and how far categories lie apart."
            yield TitledTable("features", "Features on the map", about, features.to_dict())
            about = "The centre of each category among the features."
            centroids = _centroids(features, analysis.map.dims)
            yield TitledTable("feature_centroids", "Categories on the map", about, centroids)
        if species := analysis.species:
            about = "Each column at the weighted average of its objects."
            yield TitledTable("species", "Species on the map", about, species.to_dict())

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        if analysis.species and analysis.map.dims > 1:
            yield Figure("species")

    def columns(self, study: Study) -> Iterator[Colouring]:
        if study.table:
            yield Colouring("Features", "features", study.table, tier=INPUT)


class VariablesSection(Section):
    """The metadata on the map, with a permutation test of each variable (envfit)."""

    topic, heading = "variables", "Outside variables"

    def after_map(self, analysis: Analysis) -> Analysis:
        if not has_shape(analysis.map) or analysis.metadata is None:
            return analysis
        (_, design, nested), runs = analysis.plan, runs_of(analysis.settings)
        found = fit_under(analysis.map, analysis.metadata, design, nested, runs)
        return replace(analysis, variables=found if found.ranked else None)

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        if (found := analysis.variables) is None:
            return
        yield from self._tests(analysis, found)
        in_model = analysis.permanova.terms if analysis.permanova else ()
        if others := [name for name in found.by_totals if name not in in_model]:
            yield (
                f"The rows' totals explain how the map follows {joined(others)}: nothing clear is "
                "left at one total, so this shows no difference in composition."
            )
        units = analysis.plan.design.units
        untested = [found[name] for name in found.untestable if not units or name != units.name]
        if untested:
            names = joined([f"{fit.name} (r² = {fit.r_squared:.2f})" for fit in untested])
            yield f"Under this design, {names} cannot be tested."

    def _tests(self, analysis: Analysis, found: FittedVariables) -> Iterator[str]:
        # What the totals explain follows the map only because they do.
        by_totals = {*found.by_totals, *(analysis.depth.explained if analysis.depth else ())}
        fits = [fit for fit in found.ranked if fit.name not in by_totals]
        tested = [(fit, fit.p_adjusted) for fit in fits if fit.p_adjusted is not None]
        # PERMANOVA tests the groups of `by` on the data themselves, which is the better test.
        is_by_alone = [fit.name for fit, _ in tested] == [_by(analysis)]
        if not tested or (analysis.permanova and is_by_alone):
            return
        several = len(tested) > 1
        adjusted = "; p-values adjusted for false discoveries" if several else ""
        related = [f"{fit.name} (r² = {fit.r_squared:.2f}, {p_equals(p)})" for fit, p in tested]
        count = sum(p <= SIGNIFICANT for _, p in tested)
        names = [text for text, (_, p) in zip(related, tested, strict=True) if p <= SIGNIFICANT]
        if not several:
            yield f"{related[0]} {'follows' if count else 'does not clearly follow'} the map."
        elif count:
            verb = "follows" if count == 1 else "follow"
            yield (
                f"Of {len(tested):,} outside variables, {count:,} {verb} the map: "
                f"{joined(names, 4)}{adjusted}."
            )
        else:
            yield (
                f"None of the {len(tested):,} outside variables clearly follows the map. The "
                f"closest is {related[0]}{adjusted}."
            )

    def text(self, analysis: Analysis) -> Iterator[str]:
        if found := analysis.variables:
            yield from titled(self.heading, *aligned(found.to_dict(), BRIEF_ROWS))

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if found := analysis.variables:
            yield (
                "Outside variables were fitted to the map as vectors or centroids (envfit), and "
                f"tested with {found.permutations:,} permutations and Benjamini and Hochberg's "
                "adjustment."
            )

    def record(self, analysis: Analysis) -> Record:
        names = "vectors factors untestable by_totals permutations sampled"
        return {"variables": analysis.variables and attributes(analysis.variables, names)}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if found := analysis.variables:
            about = "How well the map accounts for each, with its p-value."
            yield TitledTable("variables", self.heading, about, found.to_dict(), legend=_LEGEND)
            about = "The centre of each category of the outside variables."
            yield TitledTable("centroids", "Centroids", about, _centroids(found, analysis.map.dims))

    def columns(self, study: Study) -> Iterator[Colouring]:
        if metadata := study.metadata:
            for name, cells in metadata.metadata.items():
                if name != _by(study):
                    yield Colouring(self.heading, name, cells, tier=DETAIL)
            yield Colouring(self.heading, "outside variables", metadata, tier=DETAIL)


def _trend(vectors: list[Vector], verb: str) -> str:
    return f"{joined([vector.name for vector in vectors])} {verb}{'s' * (len(vectors) == 1)}"


def _by(study: Study) -> str | None:
    """Return the heading of the column that `by` names, if it names one."""
    return study.by.method if study.by and isinstance(study.settings.by, str) else None


def _centroids(variables: FittedVariables, dims: int) -> Columns:
    rows = [
        (factor.name, level, int(size))
        for factor in variables.factors
        for level, size in zip(factor.levels, factor.sizes, strict=True)
    ]
    centroids = np.vstack([np.empty((0, dims)), *(x.centroids for x in variables.factors)])
    return {**from_rows(("variable", "category", "size"), rows), **axis_columns(centroids)}
