"""The verdict: what the figures of an analysis mean, in sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from proxmap.analysis import map_verdict
from proxmap.analysis.result import Analysis
from proxmap.core.phrases import joined, named, p_equals, percent
from proxmap.core.result import Note
from proxmap.core.sources import Sources
from proxmap.errors import counted
from proxmap.inference.permanova import Permanova
from proxmap.inference.permutations import SIGNIFICANT
from proxmap.inference.variables import Vector
from proxmap.scaling.null_model import PERFECT

if TYPE_CHECKING:
    from proxmap.scaling.indscal import IndividualMap

# A feature names an axis if the map explains this much of it, and it points this nearly along it.
_TELLING, _ALONG = 0.4, 0.8
_NAMED_AXES, _NAMED_FEATURES = 3, 3
# A source is one-sided if an axis has less than this part of an even share of its weight.
_UNEVEN = 0.6


def verdict(analysis: Analysis) -> tuple[Note, ...]:
    """Return a short paragraph on each topic about which there is something to say."""
    topics = {
        "map": map_verdict.fit(analysis),
        "chance": map_verdict.chance(analysis),
        "dimensions": map_verdict.dimensions(analysis),
        "misfit": map_verdict.misfit(analysis),
        "features": _features(analysis),
        "variables": _variables(analysis),
        "permanova": _permanova(analysis),
        "sources": _sources(analysis),
        "groups": analysis.groups.verdict if analysis.groups else (),
        "ranking": analysis.rank_ranges.verdict if analysis.rank_ranges else (),
    }
    paragraphs = {topic: " ".join(sentences) for topic, sentences in topics.items()}
    return tuple(Note(topic, text) for topic, text in paragraphs.items() if text)


def _features(analysis: Analysis) -> Iterator[str]:
    found, map = analysis.features, analysis.map
    # A few objects lie along any direction by accident.
    if found is None or map_verdict.is_noise(analysis) or len(map.labels) < 2 * map.dims + 4:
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


def _trend(vectors: list[Vector], verb: str) -> str:
    return f"{joined([vector.name for vector in vectors])} {verb}{'s' * (len(vectors) == 1)}"


def _variables(analysis: Analysis) -> Iterator[str]:
    fits = analysis.variables.ranked if analysis.variables else []
    tested = [(fit, fit.p_adjusted) for fit in fits if fit.p_adjusted is not None]
    # PERMANOVA tests the groups of `by` on the data themselves, which is the better test.
    if not tested or (analysis.permanova and [fit.name for fit, _ in tested] == [_by(analysis)]):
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
            f"None of the {len(tested):,} outside variables clearly follows the map. The closest "
            f"is {related[0]}{adjusted}."
        )


def _by(analysis: Analysis) -> str | None:
    return analysis.by.method if analysis.by else None


def _permanova(analysis: Analysis) -> Iterator[str]:
    test, by = analysis.permanova, analysis.by
    if test is None or by is None:
        return
    differ = test.p_value <= SIGNIFICANT
    count = len(test.groups.names)
    groups = f"{count} given groups" if by.method == "given" else f"{count} groups of {by.method}"
    strata = " within strata" if analysis.settings.strata is not None else ""
    sample = f", on a sample of {len(test.groups.labels):,} objects" if test.sampled else ""
    yield (
        f"The {groups} {'differ' if differ else 'do not differ clearly'}, and account for "
        f"{percent(test.r_squared)} of the variation (PERMANOVA: F({test.df[0]}, {test.df[1]}) = "
        f"{test.f:.2f}, {p_equals(test.p_value)}, {counted(test.permutations, 'permutation')}"
        f"{strata}{sample})."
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


def _pairs(test: Permanova) -> str:
    apart = [f"{pair.a} – {pair.b}" for pair in test.pairwise if pair.p_adjusted <= SIGNIFICANT]
    if len(apart) == len(test.pairwise):
        return "Every pair of groups differs after Holm's adjustment."
    if not apart:
        return "No single pair of groups differs clearly after Holm's adjustment."
    verb = "differs" if len(apart) == 1 else "differ"
    some = f"{len(apart)} of the {len(test.pairwise)} pairs of groups {verb}"
    return f"After Holm's adjustment, {some}: {joined(apart)}."


def _sources(analysis: Analysis) -> Iterator[str]:
    if not isinstance(analysis.data, Sources) or len(analysis.data) < 2:
        return
    mean = f"The map shows the mean of {len(analysis.data):,} sources"
    if regions := analysis.regions:
        points, labels = regions.centres / regions.unit, regions.labels
        sizes = regions.half_axes[:, 0] / regions.unit / np.sqrt((points**2).sum(axis=1).mean())
        widest = np.lexsort((labels.ranks, -sizes.round(6)))[0]
        yield (
            f"{mean}. A point's {percent(regions.confidence)} bootstrap region typically reaches "
            f"{percent(np.median(sizes))} of the map's radius, and at most "
            f"{percent(sizes[widest])} ({named(labels[widest])})."
        )
    else:
        yield f"{mean}, too few for bootstrap regions."
    if individual := analysis.individual:
        yield from _individuals(individual)


def _individuals(individual: "IndividualMap") -> Iterator[str]:
    names, stress = individual.source_names, individual.source_stress
    worst = np.lexsort((names.ranks, -stress.round(6)))[0]
    fit = f"With each source's own axis weights (INDSCAL), stress-1 is {individual.stress1:.3f}"
    if stress[worst] < PERFECT:
        yield f"{fit}."
    else:
        yield f"{fit}; {named(names[worst], 'source')} fits worst ({stress[worst]:.3f})."
    if individual.dims < 2:
        return
    shares = individual.source_weights / individual.source_weights.sum(axis=1, keepdims=True)
    source = np.lexsort((names.ranks, shares.min(axis=1).round(6)))[0]
    if shares[source].min() * individual.dims < _UNEVEN:
        yield (
            f"The most one-sided is {named(names[source], 'source')}, which gives INDSCAL's axis "
            f"{shares[source].argmin() + 1} only {percent(shares[source].min())} of its weight."
        )
