"""The steps of a ranking: normalising, the ideal object, the distances to it, and the classes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from proxmap.analysis.section import WORKING_ROWS, TitledTable
from proxmap.analysis.working.layout import by_name, figure, mean_and_sd, step, wide_step
from proxmap.analysis.working.measuring import input_step
from proxmap.core.arrays import Floats, Integers
from proxmap.core.table import Table
from proxmap.errors import listed
from proxmap.options import Settings
from proxmap.ranking.result import Ranking


def ranked_input(ranking: Ranking) -> TitledTable:
    """Show the features that were ranked."""
    return input_step(Table(ranking.criteria.original, ranking.labels, ranking.columns))


def ranking_steps(ranking: Ranking, settings: Settings) -> Iterator[TitledTable]:
    """Show the features' figures, the normalised table, the way to the scores, and the classes."""
    criteria, names = ranking.criteria, ranking.columns
    figures, normalization = criteria.moments, ranking.scorer.normalization
    length = np.hypot(figures.mean, figures.sd) * len(ranking.labels) ** 0.5
    yield step(
        "ranking_scales",
        "Features; for a target, x is the distance from it, and a cost",
        "",
        ("feature", names, "The feature."),
        ("direction", list(ranking.directions.values()), "Which values of it are better."),
        ("weight", ranking.weights, "Its weight. The weights sum to 1."),
        ("min", figures.lowest, "Its lowest value."),
        ("max", figures.highest, "Its highest value."),
        ("mean", figures.mean, "Its mean."),
        ("sd", figures.sd, "Its standard deviation, dividing by n."),
        *[("√Σx²", length, "The length of its column.")] * (ranking.scorer.base == "vector"),
    )

    def normalized(rows: Integers) -> Floats:
        return normalization.apply(criteria, criteria.values[rows])

    yield wide_step(
        "normalised",
        f"Normalised table: {normalization.formula}",
        "",
        labels=ranking.labels,
        legend=dict.fromkeys(names, "The feature as z, in which more is always better."),
        cells=lambda rows: by_name(names, normalized(rows)),
    )
    if ranking.anti_ideal is not None:
        yield wide_step(
            "weighted",
            "Weighted table: w z",
            "",
            labels=ranking.labels,
            legend=dict.fromkeys(names, "The feature's z times its weight."),
            cells=lambda rows: by_name(names, normalized(rows) * ranking.weights),
        )
    if ranking.ideal is not None:
        worst = ("worst", ranking.anti_ideal, "Its value in the worst object.")
        yield step(
            "ideal",
            "The ideal object" + " and the worst" * (ranking.anti_ideal is not None),
            "On the scale of the table before.",
            ("feature", names, "The feature."),
            ("ideal", ranking.ideal, "Its value in the ideal object."),
            *[worst] * (ranking.anti_ideal is not None),
        )
    yield _scores(ranking, settings)
    yield from _classes(ranking, settings)


def _scores(ranking: Ranking, settings: Settings) -> TitledTable:
    distances, critical = ranking.to_ideal, ranking.critical_distance
    columns: list[tuple[str, Any, str]] = [("label", ranking.labels, "The object.")]
    remarks = []
    if distances is not None and critical is not None:
        columns.append(("d", distances, "Its distance to the ideal object."))
        columns.append(("d₀", np.broadcast_to(critical, len(distances)), "mean d + 2 sd d."))
        remarks.append(
            f"d₀ = {figure(distances.mean())} + 2 × {figure(distances.std())} = {figure(critical)}"
        )
    elif distances is not None:
        columns.append(("D⁺", distances, "Its distance to the ideal object."))
        columns.append(("D⁻", ranking.to_anti_ideal, "Its distance to the worst object."))
    if settings.decimals is not None:
        columns.append(("unrounded", ranking.scorer.scores(ranking.weights), "Its exact score."))
    return step(
        "scores",
        f"Scores: {ranking.scorer.formula}",
        "",
        *columns,
        ("score", ranking.scores, "Its score: higher is better."),
        ("rank", ranking.ranks, "Its place by score: 1 is the best."),
        remarks=remarks,
    )


def _classes(ranking: Ranking, settings: Settings) -> Iterator[TitledTable]:
    classes = ranking.classes
    yield step(
        "class_bounds",
        f"Classes ({classes.method}); each includes its upper bound",
        "",
        ("class", classes.names, "The class, from the lowest scores."),
        ("from", classes.bounds[:, 0], "Its lower bound."),
        ("to", classes.bounds[:, 1], "Its upper bound."),
        ("members", [listed(group, WORKING_ROWS) for group in classes.groups], "Its objects."),
        remarks=_number_and_width(ranking, settings),
    )
    if len(classes.names) <= WORKING_ROWS:
        means = zip(classes.names, classes.means, strict=True)
        yield step(
            "class_means",
            "Feature means by class",
            "",
            ("feature", ranking.columns, "The feature."),
            *((name, row, "Its mean in this class, in its own unit.") for name, row in means),
            ("variance share", ranking.variance_shares, "Its share of the scores' variance."),
        )


def _number_and_width(ranking: Ranking, settings: Settings) -> Iterator[str]:
    scores, bounds = ranking.scores, ranking.classes.bounds
    if settings.edges is not None or len(bounds) == 1:
        return
    if settings.class_rule == "deviation":
        yield f"The scores have {mean_and_sd(scores)}."
        return
    if settings.classes is None:
        n = len(scores)
        yield (
            f"Number of classes: k = round(1 + 3.322 log₁₀ {n}) = "
            f"round({figure(1 + 3.322 * math.log10(n))}) = {len(bounds)}"
        )
    if settings.class_rule != "quantile":
        low, high = scores.min(), scores.max()
        yield (
            f"Width: (max − min) / k = ({figure(high)} − {figure(low)}) / {len(bounds)} = "
            f"{figure((high - low) / len(bounds))}"
        )
        if settings.decimals is not None:
            yield (
                f"It is rounded to {figure(bounds[0, 1] - bounds[0, 0])}, and each class starts "
                f"{10.0**-settings.decimals:.{settings.decimals}f} above the one before."
            )
