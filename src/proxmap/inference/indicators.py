"""Which features mark which groups: Dufrêne and Legendre's indicator values."""

from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.factors import group_means, member_rows
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.core.result import Note, Result
from proxmap.core.table import Table, as_table
from proxmap.core.threads import one_blas_thread, spans, using_threads
from proxmap.errors import InputError, counted, listed
from proxmap.inference.anova import BY_TOTALS
from proxmap.inference.depth import even_totals
from proxmap.inference.design import Design, Scheme
from proxmap.inference.model import Variable, outside_columns
from proxmap.inference.permutations import SIGNIFICANT, Runs, benjamini_hochberg, check_permutations
from proxmap.inference.quantities import read_study
from proxmap.inference.variables import dense_parts

# This bounds the memory of the groups' means under a task's permutations.
_CHUNK_CELLS = 2**19
_LISTED = 15


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Indicators(Result):
    """Each feature that occurs, with the group that it marks best; the highest values first.

    Attributes
    ----------
    features, groups : sequence of str
    values : ndarray of shape (features,)
        From 0 to 1, which is a feature found in all objects of its group and in no others.
    p_values, p_adjusted : ndarray of shape (features,)
        The permutation p of each value, and Benjamini and Hochberg's; NaN without a test.
    p_one_total : ndarray of shape (features,) or None
        Where the totals vary with the groups, the adjusted p on rows of one total; 1 for a feature
        that marks another group there, or none.
    permutations : int
    notes : tuple of Note
    """

    features: Labels
    groups: tuple[str, ...]
    values: Floats
    p_values: Floats
    p_adjusted: Floats
    p_one_total: Floats | None = None
    permutations: int
    notes: tuple[Note, ...]

    def summary(self) -> str:
        """List the best indicators."""
        lines = [f"Indicator values of {counted(len(self.features), 'feature')}"]
        even = self.p_adjusted if self.p_one_total is None else self.p_one_total
        rows = zip(self.features, self.groups, self.values, self.p_adjusted, even, strict=True)
        for feature, group, value, p, p_even in islice(rows, _LISTED):
            test = "" if np.isnan(p) else f", adjusted p = {p:.3g}"
            doubt = BY_TOTALS if p <= SIGNIFICANT < p_even else ""
            lines.append(f"  {feature}: {value:.3f} in {group}{test}{doubt}")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Return a row for each feature."""
        figures = {"value": self.values, "p_value": self.p_values, "p_adjusted": self.p_adjusted}
        if self.p_one_total is not None:
            figures["p_one_total"] = self.p_one_total
        return {"feature": self.features, "group": self.groups, **figures}


def indicators(
    counts: Any,
    groups: Any,
    *,
    metadata: Any = None,
    units: Any = None,
    strata: Any = None,
    permutations: int = 999,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> Indicators:
    """Find the species, or other features, that mark groups of objects.

    A feature's indicator value in a group is its mean there over the sum of its means in all
    groups, times the share of the group's objects that have it. Its largest value is tested by
    permuting the objects. Costs O(permutations × n × features × groups).

    Parameters
    ----------
    counts : Table, array, sparse matrix or data frame of shape (n, features)
        Abundances. If their totals vary with the groups, the tests are repeated at one total.
    groups : str, sequence, mapping by label, or Grouping
        Each object's group, or the name of a column. Objects without a group are left out.
    metadata, units, strata, permutations, seed, executor, n_jobs : optional
        As in `permanova`.

    Returns
    -------
    Indicators

    Examples
    --------
    >>> import proxmap as pm
    >>> counts = pm.Table([[4, 1], [2, 0], [0, 1], [0, 2]], columns=["sedge", "rush"])
    >>> found = pm.indicators(counts, ["fen", "fen", "heath", "heath"])
    >>> found.groups, found.values
    (('fen', 'heath'), array([1.  , 0.75]))
    """
    table, runs = as_table(counts), Runs(check_permutations(permutations), seed, executor)
    outside = outside_columns(metadata, table.labels, table.metadata, groups, units, strata)
    model, design = read_study(groups, units, strata, outside, table.labels, "groups")
    if not model.is_one_way or len(model.variables) > 1:
        raise InputError("`groups` must name one factor. If it has numbers, write factor(x).")
    if isinstance(groups, Grouping) and type(groups) is not Grouping:
        text = "If these groups were found in the same table, the p-values mean nothing."
        design = replace(design, notes=(*design.notes, Note("found-groups", text)))
    order, (factor,) = table.labels.order, model.variables
    rows = order[design.known(model.known)[order]]
    with using_threads(n_jobs), one_blas_thread():
        found = indicators_under(table, factor, design, runs)
        check = even_totals(table.take(rows), model.take(rows), design.take(rows), "marginal", runs)
        if check is None:
            return found
        rows, p = check.table.labels.find_in(table.labels, "The table"), {}
        with suppress(InputError):  # only one group may have rows left
            even = indicators_under(check.table, factor.take(rows), design.take(rows), runs)
            p = dict(
                zip(zip(even.features, even.groups, strict=True), even.p_adjusted, strict=True)
            )
    held = [p.get(key, 1.0) for key in zip(found.features, found.groups, strict=True)]
    return replace(found, p_one_total=np.nan_to_num(held, nan=1), notes=(*found.notes, check.note))


@one_blas_thread()
def indicators_under(
    table: Table, factor: Variable, design: Design, runs: Runs | None
) -> Indicators:
    """Find the indicators of a factor, and test them under a design if there are `runs`."""
    order = table.labels.order
    rows = order[design.known(factor.codes >= 0)[order]]
    notes = [*design.notes, *design.gaps("The indicator values", table.labels, factor)]
    factor, design = factor.take(rows), design.take(rows)
    if len(factor.levels) < 2:
        raise InputError(f"Indicators need two groups or more, not: {listed(factor.levels)}.")
    codes = factor.codes
    scheme = None if design.names_units(codes) else design.scheme(codes)
    names, best, p_values = [], [], []
    for columns, part in dense_parts(table):
        _check(part, table.labels, columns)
        occurs = np.flatnonzero(part[rows].any(axis=0))
        values = part[rows][:, occurs]
        both = np.hstack([values / values.max(axis=0), values > 0])
        names += [columns[at] for at in occurs]
        best.append(_values(group_means(both, codes)))
        if runs and scheme and len(occurs):
            means = scheme.average(both)
            statistic = partial(_largest, means, scheme.pick(codes))
            p_values += runs.p_values(statistic, len(means), scheme.blocks)
    if runs and scheme:
        least = runs.least_p(scheme.least_p(codes, are_groups=True))
        p = np.maximum(p_values, least)
        adjusted = np.array(benjamini_hochberg(p.tolist()))
    else:
        p = adjusted = np.full(len(names), np.nan)
    if runs:
        notes += _remarks(factor, design, scheme, runs)
    by_group, features = np.hstack(best), Labels(names)
    ranked = np.lexsort((features.ranks, -by_group.max(axis=0).round(12)))
    return Indicators(
        features=features.take(ranked),
        groups=tuple(factor.levels[at] for at in by_group.round(12).argmax(axis=0)[ranked]),
        values=by_group.max(axis=0)[ranked],
        p_values=p[ranked],
        p_adjusted=adjusted[ranked],
        permutations=runs.permutations if runs and scheme else 0,
        notes=tuple(notes),
    )


def _check(values: Floats, labels: Labels, columns: tuple[str, ...]) -> None:
    if not (values >= 0).all():
        row, column = np.argwhere(~(values >= 0))[0]
        fault = "missing" if np.isnan(values[row, column]) else "negative"
        raise InputError(
            f"Row {labels[row]!r}, column {columns[column]!r} is {fault}. Indicator values need "
            "abundances, with 0 for an absence."
        )


def _values(means: Floats) -> Floats:
    """Return the indicator values, from each group's mean abundances and then its frequencies."""
    abundances, frequencies = np.split(means, 2, axis=-1)
    return abundances / abundances.sum(axis=-2, keepdims=True) * frequencies


def _largest(both: Floats, codes: Integers, orders: Integers) -> Floats:
    sizes, parts = np.bincount(codes), []
    for span in spans(len(orders), _CHUNK_CELLS // (len(sizes) * max(both.shape))):
        members = member_rows(codes[orders[slice(*span)]], len(sizes))
        means = (members / sizes[:, None]).reshape(-1, len(codes)) @ both
        parts.append(_values(means.reshape(len(members), len(sizes), -1)).max(axis=1))
    return np.concatenate(parts)


def _remarks(factor: Variable, design: Design, scheme: Scheme | None, runs: Runs) -> list[Note]:
    if scheme is None:
        return [Note("untestable", "The indicators cannot be tested under this design.")]
    own = design.for_variable(factor.codes)
    notes = [] if scheme.units is None else [Note("replicates", own.replicates([factor.name]))]
    if (least := runs.least_p(scheme.least_p(factor.codes, are_groups=True))) > SIGNIFICANT:
        text = f"Too few permutations exist for any indicator: the least possible p is {least:.2g}."
        notes.append(Note("few-permutations", text))
    return notes
