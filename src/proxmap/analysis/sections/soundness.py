"""Whether the map can be trusted: against chance, in other dimensions, and point by point."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxmap.analysis.grading import (
    FAITHFUL,
    USABLE,
    Grade,
    beats_chance,
    grade,
    has_shape,
    is_too_easy,
)
from proxmap.analysis.result import Analysis
from proxmap.analysis.section import DETAIL, Figure, Record, Section, TitledTable, attributes
from proxmap.core.arrays import TIE, Floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.phrases import capitalised, named, p_equals, percent
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import counted
from proxmap.inference.chance import chance_test, compared_level
from proxmap.inference.influence import LEAST_COMPARED, weigh_outliers, weigh_ties
from proxmap.inference.permutations import SIGNIFICANT
from proxmap.inference.resampling import jackknife
from proxmap.options import Settings
from proxmap.scaling import spectrum
from proxmap.scaling.classical import ClassicalMap
from proxmap.scaling.dimensions import MOST_TRIED_DIMS, StressByDimension, stress_by_dimension
from proxmap.scaling.null_model import PERFECT, SAMPLE
from proxmap.scaling.result import Map

# Beyond these sizes, a refit for each object and a whole spectrum take longer than the map.
_MOST_JACKKNIFED, _MOST_EIGENVALUES = 200, 500
# Shuffling a table with more cells than this takes longer than fitting it.
_WIDE_CELLS, _WIDE_PERMUTATIONS = 2**18, 49
# Worth a sentence: an object with so many times the mean misfit, a pair that is off by this share,
# and a point whose jackknife error is this share of the map's radius.
_STANDS_OUT, _VISIBLE, _LOOSE = 2, 0.15, 0.25
_LOW_BAR = "That is a low bar, which the distances between random points also pass."
_LEGEND = {
    "dims": "The number of axes.",
    "stress": "The stress-1 of the data's map with so many.",
    "chance": "The mean stress-1 of random data.",
    "chance_low": "The stress-1 that only 5% of random data sets go below.",
    "axis": "The axis of classical scaling.",
    "eigenvalue": "Its sum of squares. A negative one means that no points have these distances.",
    "displacement": "The point's jackknife standard error, in the map's units.",
    "relative": "The same, over the map's root mean square radius.",
}


def is_noise(analysis: Analysis) -> bool:
    """Whether the map is too poor a picture for its axes and its misfit to be interpreted."""
    found = grade(analysis)
    return found.shows_nothing or (found is Grade.CHANCE and analysis.map.stress1 > FAITHFUL)


class ChanceSection(Section):
    """The stress beside that of random data."""

    topic, heading = "chance", "Against chance"

    def after_map(self, analysis: Analysis) -> Analysis:
        map, features = analysis.map, _feature_count(analysis.dissimilarities)
        n = len(map.labels)
        # A map that has room for all the data fits them, random or not.
        if not _can_be_compared(map) or min(n - 1, features) <= map.dims:
            return analysis
        options = analysis.settings.given("seed", "executor", "permutations")
        if _WIDE_CELLS < min(n, SAMPLE) * features < np.inf:
            options.setdefault("permutations", _WIDE_PERMUTATIONS)
        return replace(analysis, chance=chance_test(map, **options))

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        test = analysis.chance
        if test is None:
            return
        by_columns = test.permuted != "dissimilarities"
        random = f"shuffled {test.permuted}"
        stresses = f"mean stress {test.expected:.3f}"
        if test.sampled or abs(test.observed - analysis.map.stress1) > 0.01:
            basis = "as ratio maps" if test.level != analysis.map.method else "in short searches"
            if test.sampled:
                sample = f"a sample of {test.objects:,} objects"
                basis = (
                    f"on {sample}" if test.level == analysis.map.method else f"{basis} of {sample}"
                )
            stresses = f"{basis}, stress {test.observed:.3f} against a mean of {test.expected:.3f}"
        figures = (
            f"{stresses}; {p_equals(test.p_value)}, {counted(test.permutations, 'permutation')}"
        )
        far, graded = analysis.outliers, grade(analysis)
        if graded in (Grade.OUTLIER, Grade.OUTLIER_ON_NOISE) and far and (rest := far.chance):
            is_random = rest.p_value > SIGNIFICANT
            yield (
                f"Without {far.names}, the data fit {'no ' * is_random}better than chance "
                f"({random}: stress {rest.observed:.3f} against a mean of {rest.expected:.3f}; "
                f"{p_equals(rest.p_value)})."
            )
            if is_random:
                yield "Any pattern among the other objects may be noise."
            elif not by_columns and rest.observed > USABLE:
                yield _LOW_BAR
            return
        if test.p_value <= SIGNIFICANT and graded in (Grade.TIES, Grade.COLLAPSED):
            yield f"The data are not random ({random}: {figures}), but the map may not show how."
            return
        if test.p_value <= SIGNIFICANT:
            slight = "only slightly " if test.observed > 0.9 * test.expected else ""
            yield f"The data fit {slight}better than chance ({random}: {figures})."
            if not by_columns and analysis.map.stress1 > USABLE:
                yield _LOW_BAR
            return
        yield f"The data fit no better than chance ({random}: {figures})."
        if beats_chance(test) is None:
            yield "So few permutations cannot show any difference."
        elif len(analysis.labels) < 10:
            yield "With so few objects, this test has little power."
        elif analysis.map.stress1 > FAITHFUL:
            yield "Any pattern on the map may be noise."
        else:
            yield "The low stress is therefore no evidence of structure."

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if test := analysis.chance:
            sample = f", on a sample of {test.objects:,} objects" if test.sampled else ""
            yield (
                f"In a permutation test, stress was compared with that of {test.permutations:,} "
                f"data sets made by permuting the {test.permuted}{sample}."
            )

    def record(self, analysis: Analysis) -> Record:
        names = "observed expected p_value permutations permuted objects sampled"
        return {"chance": analysis.chance and attributes(analysis.chance, names)}


class InfluenceSection(Section):
    """What the stress would be without ties, and without outliers. The map's paragraph tells."""

    topic, heading = "influence", "Ties and outliers"

    def after_map(self, analysis: Analysis) -> Analysis:
        map, d, settings = analysis.map, analysis.dissimilarities, analysis.settings
        if not _can_be_compared(map):
            return analysis
        return replace(
            analysis,
            ties=weigh_ties(map, d, settings.seed),
            outliers=weigh_outliers(map, d, analysis.chance, settings.seed, settings.executor),
        )

    def record(self, analysis: Analysis) -> Record:
        far = analysis.outliers
        rest = far and attributes(far, "labels stress1") | {
            "p_value": far.chance and far.chance.p_value
        }
        return {"influence": {"ties": analysis.ties, "outliers": rest}}


class DimensionsSection(Section):
    """Whether another number of dimensions would serve better."""

    topic, heading = "dimensions", "Dimensions"

    def after_map(self, analysis: Analysis) -> Analysis:
        map, d = analysis.map, analysis.dissimilarities
        # A constraint is a theory of its own dimensions.
        is_open = _can_be_compared(map) and analysis.settings.constraint is None
        found = _by_dimension(map, d, analysis.settings) if is_open else None
        return replace(analysis, dimensions=found, eigenvalues=_eigenvalues(map, d))

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        found, map = analysis.dimensions, analysis.map
        if found is None or is_noise(analysis) or is_too_easy(map) or map.dims > len(found.dims):
            return
        now, then = found.stress[map.dims - 1], found.stress[found.suggested - 1]
        basis = "as ratio maps, " if found.level != map.method else ""
        basis += f"on a sample of {found.objects:,} objects, " if found.sampled else ""
        change = f"({basis}stress {then:.3f} against {now:.3f})"
        if found.suggested > map.dims and min(now, map.stress1) > FAITHFUL / 4:
            more = " or more" if found.suggested == len(found.dims) and then > FAITHFUL / 2 else ""
            yield f"The data call for {found.suggested}{more} dimensions {change}."
        elif found.suggested < map.dims and then <= FAITHFUL:
            yield f"{counted(found.suggested, 'dimension').capitalize()} would do {change}."

    def record(self, analysis: Analysis) -> Record:
        names = "dims stress chance chance_low suggested sampled"
        return {"dimensions": analysis.dimensions and attributes(analysis.dimensions, names)}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if found := analysis.dimensions:
            about = "Stress by number of dimensions, beside that of random data."
            yield TitledTable("dimensions", "Dimensions", about, found.to_dict(), legend=_LEGEND)
        if (values := analysis.eigenvalues) is not None:
            kept = np.flatnonzero(np.abs(values) > TIE * min(values[0], np.finfo(float).max))
            about, zeros = "The spectrum of classical scaling", len(values) - len(kept)
            about += f", without {counted(zeros, 'eigenvalue')} of 0." if zeros else "."
            columns = {"axis": kept + 1, "eigenvalue": values[kept]}
            yield TitledTable("eigenvalues", "Eigenvalues", about, columns, legend=_LEGEND)

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        if analysis.dimensions:
            yield Figure("dimensions", tier=DETAIL)
        if analysis.eigenvalues is not None:
            yield Figure("eigenvalues", tier=DETAIL)


class MisfitSection(Section):
    """The object and the pair that the map shows worst, and its loosest point, if they matter."""

    topic, heading = "misfit", "Worst fit"

    def after_map(self, analysis: Analysis) -> Analysis:
        map, options = analysis.map, analysis.settings.given("seed", "executor")
        if has_shape(map) and map.dims + 3 <= len(map.labels) <= _MOST_JACKKNIFED:
            return replace(analysis, stability=jackknife(map, **options))
        return analysis

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        found, stability = analysis.diagnostics, analysis.stability
        if found is None or is_noise(analysis) or analysis.map.stress1 < 10 * PERFECT:
            return
        worst, pair = found.worst_objects[0], found.worst_pairs[0]
        faults = []
        if (times := found.object_share[worst] * len(found.labels)) >= _STANDS_OUT:
            name = named(found.labels[worst])
            faults.append(f"the worst fit is that of {name} ({times:.1f} times the mean misfit)")
        if (error := abs(pair.distance - pair.disparity)) >= _VISIBLE * pair.disparity:
            way = "too far apart" if pair.distance > pair.disparity else "too close"
            much = percent(error / pair.disparity) if error < pair.disparity else "much"
            faults.append(f"the worst pair, {pair.a} – {pair.b}, is drawn {much} {way}")
        if faults:
            among = f"in a sample of {len(found.labels):,} objects, " if found.sampled else ""
            yield capitalised(f"{among}{', and '.join(faults)}.")
        if stability is not None and stability.relative.max() >= _LOOSE:
            loosest = stability.least_stable[0]
            yield (
                f"The least stable point is {named(stability.labels[loosest])}, with a "
                f"jackknife error of {percent(stability.relative[loosest])} of the map's radius "
                f"(the median is {percent(np.median(stability.relative))})."
            )

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if found := analysis.stability:
            yield (
                f"The points' stability was assessed by a jackknife of {found.refits:,} refits, "
                "each aligned by Procrustes analysis."
            )

    def record(self, analysis: Analysis) -> Record:
        return {"stability": analysis.stability and attributes(analysis.stability, "stability")}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if found := analysis.stability:
            about = "How far each point moves when another object is left out."
            yield TitledTable("stability", "Stability", about, found.to_dict(), legend=_LEGEND)


def _can_be_compared(map: Map) -> bool:
    return has_shape(map) and len(map.labels) >= LEAST_COMPARED


def _by_dimension(map: Map, d: Dissimilarities, settings: Settings) -> StressByDimension:
    found = stress_by_dimension(
        d,
        min(max(6, map.dims + 1), MOST_TRIED_DIMS),
        level=compared_level(map),
        ties=map.ties,
        weights=map.weights if map.weight_power is None else map.weight_power,
        **settings.given("seed", "executor"),
    )
    if found.sampled or found.level != map.method or map.weights is not None:
        return found
    # The map itself had the longest search.
    reached = np.where(found.dims >= map.dims, map.stress1, np.inf)
    return replace(found, stress=np.minimum(found.stress, reached))


def _feature_count(d: Dissimilarities) -> float:
    return len(d.recipe.weights) if isinstance(d, ComputedDissimilarities) else np.inf


def _eigenvalues(map: Map, d: Dissimilarities) -> Floats | None:
    is_cheap = len(d) <= _MOST_EIGENVALUES or (
        spectrum.has_long_rows(d) and _feature_count(d) <= _MOST_EIGENVALUES
    )
    if not is_cheap or len(d) < 2 or d.missing_pairs:
        return None
    if isinstance(map, ClassicalMap):
        return map.eigenvalues
    values, unit = spectrum.all_eigenvalues(d, None, 0.0)
    return values * unit * unit
