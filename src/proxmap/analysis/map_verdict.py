"""Whether the map is sound, in sentences."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from proxmap.analysis.result import Analysis
from proxmap.core.phrases import measure_name, named, p_equals, percent
from proxmap.errors import counted
from proxmap.inference.permutations import SIGNIFICANT
from proxmap.scaling.null_model import PERFECT
from proxmap.scaling.result import GUIDE, Map

_FAITHFUL, _USABLE = 0.1, 0.2
_READINGS = (
    (0.05, "Its distances can be read with confidence"),
    (_FAITHFUL, "Its distances are reliable except for small differences"),
    (_USABLE, "It shows the broad layout of the data, but not the fine detail"),
    (np.inf, "It is only a rough sketch of the data"),
)
# Kruskal drew his guide from ordinal maps of about this size or less.
_GUIDED_OBJECTS = 30
# Worth a sentence: an object with so many times the mean misfit, a pair that is off by this share,
# and a point whose jackknife error is this share of the map's radius.
_STANDS_OUT, _VISIBLE, _LOOSE = 2, 0.15, 0.25
_SCALED = {"zscore": "z-scores", "none": ""}


def fit(analysis: Analysis) -> Iterator[str]:
    """Say how well the map fits, what can be read from it, and whether the search settled."""
    map, n = analysis.map, len(analysis.labels)
    if not map.coordinates.any():
        objects = "There is one object" if n == 1 else f"All {n:,} objects are identical"
        yield f"{objects}, so the map is a single point."
        return
    subject = (
        f"The {map.method} map of {n:,} objects in {counted(map.dims, 'dimension')}"
        f"{_measure(analysis)}"
    )
    sample = f", estimated from {map.fit.pairs:,} pairs" if map.fit.sampled else ""
    if map.stress1 < PERFECT:
        what = "the order of the dissimilarities" if map.level == "ordinal" else "the data"
        yield f"{subject} reproduces {what} (stress-1 below {PERFECT}{sample})."
    else:
        digits = 2 if map.r_squared < 0.99 else 3
        figures = f"R² = {map.r_squared:.{digits}f}{sample}{_guide(map)}"
        yield f"{subject} has a stress-1 of {map.stress1:.3f} ({figures})."
    yield from _reading(analysis)
    yield from _search(analysis)


def chance(analysis: Analysis) -> Iterator[str]:
    """Compare the stress with that of random data."""
    test = analysis.chance
    if test is None:
        return
    by_columns = test.permuted == "columns"
    random = "shuffled columns" if by_columns else "shuffled dissimilarities"
    stresses = f"mean stress {test.expected:.3f}"
    if test.sampled or abs(test.observed - analysis.map.stress1) > 0.01:
        basis = "as ratio maps" if test.level != analysis.map.method else "in short searches"
        if test.sampled:
            sample = f"a sample of {test.objects:,} objects"
            basis = f"on {sample}" if test.level == analysis.map.method else f"{basis} of {sample}"
        stresses = f"{basis}, stress {test.observed:.3f} against a mean of {test.expected:.3f}"
    figures = f"{stresses}; {p_equals(test.p_value)}, {counted(test.permutations, 'permutation')}"
    if test.p_value <= SIGNIFICANT:
        slight = "only slightly " if test.observed > 0.9 * test.expected else ""
        yield f"The data fit {slight}better than chance ({random}: {figures})."
        if not by_columns and analysis.map.stress1 > _USABLE:
            yield "That is a low bar, which the distances between random points also pass."
        return
    yield f"The data fit no better than chance ({random}: {figures})."
    if (1 + test.permutations) * SIGNIFICANT < 1:
        yield "So few permutations cannot show any difference."
    elif len(analysis.labels) < 10:
        yield "With so few objects, this test has little power."
    elif analysis.map.stress1 > _FAITHFUL:
        yield "Any pattern on the map may be noise."
    else:
        yield "The low stress is therefore no evidence of structure."


def dimensions(analysis: Analysis) -> Iterator[str]:
    """Say if another number of dimensions would serve better."""
    found, map = analysis.dimensions, analysis.map
    if found is None or is_noise(analysis) or _is_too_easy(map) or map.dims > len(found.dims):
        return
    now, then = found.stress[map.dims - 1], found.stress[found.suggested - 1]
    basis = "as ratio maps, " if found.level != map.method else ""
    basis += f"on a sample of {found.objects:,} objects, " if found.sampled else ""
    change = f"({basis}stress {then:.3f} against {now:.3f})"
    if found.suggested > map.dims and min(now, map.stress1) > _FAITHFUL / 4:
        more = " or more" if found.suggested == len(found.dims) and then > _FAITHFUL / 2 else ""
        yield f"The data call for {found.suggested}{more} dimensions {change}."
    elif found.suggested < map.dims and then <= _FAITHFUL:
        yield f"{counted(found.suggested, 'dimension').capitalize()} would do {change}."


def misfit(analysis: Analysis) -> Iterator[str]:
    """Name the object and the pair that the map shows worst, and a loose point, if they matter."""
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
        sentence = f"{among}{', and '.join(faults)}."
        yield sentence[0].upper() + sentence[1:]
    if stability is not None and stability.relative.max() >= _LOOSE:
        loosest = stability.least_stable[0]
        yield (
            f"The least stable point is {named(stability.labels[loosest])}, with a jackknife error "
            f"of {percent(stability.relative[loosest])} of the map's radius "
            f"(the median is {percent(np.median(stability.relative))})."
        )


def is_noise(analysis: Analysis) -> bool:
    """Whether the map is both a loose picture and no better than chance."""
    test = analysis.chance
    return test is not None and test.p_value > SIGNIFICANT and analysis.map.stress1 > _FAITHFUL


def _is_too_easy(map: Map) -> bool:
    return map.level == "ordinal" and (map.fit.quotient < 2 or _has_collapsed(map))


def _has_collapsed(map: Map) -> bool:
    return any(note.code == "collapsed" for note in map.notes)


def _measure(analysis: Analysis) -> str:
    d = analysis.dissimilarities
    recipe = getattr(d, "recipe", None)
    if recipe is None:
        return ""
    name = measure_name(d.measure)
    scaled = _SCALED.get(recipe.standardize, f"{recipe.standardize}-scaled features")
    return f", from {name}{f' of {scaled}' if scaled and recipe.columns else ''},"


def _guide(map: Map) -> str:
    if map.level != "ordinal" or len(map.labels) > _GUIDED_OBJECTS or _is_too_easy(map):
        return ""
    for (low, better), (high, worse) in pairwise(GUIDE):
        if low < map.stress1 <= high:
            return f"; between {better} and {worse} on Kruskal's guide"
    return f"; {map.fit.guide} on Kruskal's guide"


def _reading(analysis: Analysis) -> Iterator[str]:
    map, found = analysis.map, analysis.diagnostics
    if len(map.labels) <= map.dims + 1:
        yield "So few objects leave the map almost nothing to get wrong."
    elif _has_collapsed(map):
        yield "It has collapsed, so its low stress means nothing."
    elif _is_too_easy(map):
        yield (
            f"With only {map.fit.pairs:,} pairs for {map.coordinates.size:,} coordinates, a low "
            "ordinal stress means little."
        )
    elif any(note.code == "arbitrary" for note in map.notes):
        yield "All dissimilarities are equal, so the picture is arbitrary."
    elif map.stress1 >= PERFECT and found is not None:
        reading = next(words for bound, words in _READINGS if map.stress1 <= bound)
        if found.neighbourhood < 2:
            yield f"{reading}."
            return
        among = f" in a sample of {len(found.labels):,}" if found.sampled else ""
        yield (
            f"{reading}: it keeps {percent(found.neighbours_kept)} of each object's "
            f"{found.neighbourhood} nearest neighbours{among} "
            f"({percent(found.neighbours_by_chance)} by chance)."
        )


def _search(analysis: Analysis) -> Iterator[str]:
    map, values = analysis.map, analysis.eigenvalues
    if map.algorithm == "landmarks":
        yield "A sample was fitted, and the other objects were placed against it."
    if map.metric_share:
        yield "A little metric stress was mixed in, since a purely ordinal map would collapse."
    if map.method == "classical":
        if values is not None and 0 < values[0] < np.inf:
            positive = np.maximum(values / values[0], 0)
            share = percent(positive[: map.dims].sum() / positive.sum())
            yield f"Its axes hold {share} of the sum of the positive eigenvalues."
    elif not map.converged:
        yield "The search had not converged, so a better map may exist."
    elif map.stress1 < PERFECT:
        return
    elif map.starts == 1:
        yield "The search converged from its single start."
    elif map.best_found == 1:
        yield (
            f"The search converged, but only 1 of {map.starts:,} starts reached this stress, so a "
            "slightly better map may exist."
        )
    else:
        times = "twice" if map.best_found == 2 else f"{map.best_found:,} times"
        yield (
            f"The search converged, and found this stress independently {times} in "
            f"{map.starts:,} starts."
        )
