"""A model's sums of squares, and their permutation tests under a design.

G is the doubly centred matrix of −δ²/2. Orthonormal columns Q account for tr(Qᵀ G Q) of it.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.factors import group_means
from proxmap.core.threads import spans
from proxmap.inference.design import Design, Scheme
from proxmap.inference.model import Model, Variable, cells_of, is_constant_within
from proxmap.inference.permutations import Runs, SquaredPairs, as_is

# This bounds the memory of a task's permuted columns.
_CHUNK_CELLS = 2**19
# A direction with less of its variance between the units is estimated within them, almost exactly.
# Any other costs the units a degree of freedom.
_WITHIN_UNITS = 0.1
# A share of the total sum of squares that is rounding error.
_NOTHING = 1e-13


class Hypothesis(NamedTuple):
    """That some terms of a model add nothing to some others."""

    terms: Sequence[int]
    after: Sequence[int]


class Share(NamedTuple):
    """Degrees of freedom, and a share of the total sum of squares."""

    df: int
    r_squared: float

    def f(self, residual: "Share") -> float:
        """Return the ratio of its mean square to the residual one."""
        if not self.df:
            return np.nan
        if abs(residual.r_squared) <= _NOTHING:
            return np.inf if self.r_squared > _NOTHING else np.nan
        return self.r_squared / self.df / (residual.r_squared / residual.df)


class UnitsF(NamedTuple):
    """A term's pseudo-F on the centroids of the units, over the residual among them.

    Attributes
    ----------
    f : float
    df, residual_df : int
    """

    f: float
    df: int
    residual_df: int


class Outcome(NamedTuple):
    """A p-value, the least that it could have been, and the permutations behind it."""

    p_value: float
    least_p: float
    scheme: Scheme
    among_units: UnitsF | None = None


def hypotheses(model: Model, design: Design, tests: str) -> list[Hypothesis]:
    """Return what each tested term is tested after."""
    if tests == "sequential":
        return [Hypothesis([at], range(at)) for at in model.tested]

    def contains(outer: int, inner: int) -> bool:
        cells = cells_of(model.terms[inner]), cells_of(model.terms[outer])
        is_nested = _is_units(model, outer, design) and is_constant_within(*cells)
        return model.contains(outer, inner) or is_nested

    everything = range(len(model.terms))
    return [
        Hypothesis([at], [x for x in everything if x < model.conditions or not contains(x, at)])
        for at in model.tested
    ]


def share_of(pairs: SquaredPairs, model: Model, hypothesis: Hypothesis) -> Share:
    """Return what some terms account for, after some others."""
    if model.is_one_way:
        cells = cells_of(model.terms[0])
        return Share(int(cells.max()), float(_between_groups(pairs, cells, as_is(cells))[0, 0]))
    basis = model.basis(*hypothesis)
    return Share(basis.shape[1], float((basis * pairs.times(basis)).sum() / pairs.total))


def residual_of(pairs: SquaredPairs, model: Model) -> Share:
    """Return what a whole model leaves."""
    explained = share_of(pairs, model, Hypothesis(range(len(model.terms)), ()))
    return Share(pairs.objects - 1 - explained.df, 1 - explained.r_squared)


def test(
    pairs: SquaredPairs, model: Model, design: Design, asked: Sequence[Hypothesis], runs: Runs
) -> list[Outcome | None]:
    """Test each hypothesis as the design allows; None where it allows no test."""
    schemes = [_scheme(model, hypothesis, design) for hypothesis in asked]
    found: dict[int, float | None] = {}
    by_rows = {at: each for at, each in enumerate(schemes) if each and each.units is None}
    if by_rows:
        blocks = next(iter(by_rows.values())).blocks
        p_values = _permute_rows(pairs, model, [asked[at] for at in by_rows], blocks, runs)
        found |= zip(by_rows, p_values, strict=True)
    outcomes: list[Outcome | None] = []
    for at, (hypothesis, scheme) in enumerate(zip(asked, schemes, strict=True)):
        among = None
        if scheme and scheme.units is not None:
            own = design.for_variable(scheme.units)
            found[at], among = _permute_units(pairs, model, hypothesis, own, scheme, runs)
        if scheme is None or (p := found[at]) is None:
            outcomes.append(None)
            continue
        variables = tuple(x for term in hypothesis.terms for x in model.terms[term])
        are_groups = model.is_one_way or (len(variables) == 1 and variables[0].is_factor)
        least = runs.least_p(scheme.least_p(cells_of(variables), are_groups=are_groups))
        outcomes.append(Outcome(max(p, least), least, scheme, among))
    return outcomes


def _is_among_units(model: Model, term: int, design: Design) -> bool:
    return design.is_among_units(cells_of(model.terms[term]))


def _is_units(model: Model, term: int, design: Design) -> bool:
    variables = model.terms[term]
    return all(x.is_factor for x in variables) and design.names_units(cells_of(variables))


def _scheme(model: Model, hypothesis: Hypothesis, design: Design) -> Scheme | None:
    """Return the one way to permute all terms of a hypothesis, if there is one."""
    both = design, Design(design.subunits)
    levels = {tuple(_is_among_units(model, at, x) for x in both) for at in hypothesis.terms}
    if len(levels) > 1 or any(_is_units(model, term, design) for term in hypothesis.terms):
        return None
    return design.scheme(cells_of(tuple(x for at in hypothesis.terms for x in model.terms[at])))


def _between_groups(pairs: SquaredPairs, codes: Integers, orders: Integers) -> Floats:
    """Return R² of one factor in each order. Its cost does not grow with the number of groups."""
    return 1 - pairs.within(codes[orders], np.bincount(codes))[:, None] / pairs.total


def _permute_rows(
    pairs: SquaredPairs,
    model: Model,
    asked: Sequence[Hypothesis],
    blocks: Integers | None,
    runs: Runs,
) -> list[float | None]:
    n = pairs.objects
    if model.is_one_way:
        cells = cells_of(model.terms[0])
        if cells.max() + 1 == n:
            return [None] * len(asked)
        return [*runs.p_values(partial(_between_groups, pairs, cells), n, blocks)] * len(asked)
    # The blocks are allowed for, lest their differences bias the other terms' estimates. A lone
    # term's test is exact without that.
    means = np.zeros(n, dtype=np.int64) if blocks is None or len(model.terms) == 1 else blocks
    full = model.basis(range(len(model.terms)), blocks=means)
    terms = [full.T @ model.basis(*hypothesis, blocks=means) for hypothesis in asked]
    if not full.size or full.shape[1] + means.max() + 1 >= n:
        return [None] * len(asked)
    total = float(pairs.within(means[None], np.bincount(means))[0])
    statistic = partial(_freedman_lane, pairs, total, full, pairs.times(full), terms)
    p_values = runs.p_values(statistic, n, blocks)
    return [p if term.size else None for p, term in zip(p_values, terms, strict=True)]


def _freedman_lane(
    pairs: SquaredPairs,
    total: float,
    full: Floats,
    fitted: Floats,
    terms: list[Floats],
    orders: Integers,
) -> Floats:
    """Return each term's partial R², which rises with its F, on the permuted residuals.

    The residuals of the model without a term have the matrix (I − N) G (I − N), N projecting on
    the rest of the model. That differs from G by a low rank, so one pass over the pairs, with the
    model's columns permuted in their place, serves all terms. `fitted` is G times the columns
    `full`, and `terms` are in the coordinates of those.
    """
    observed, shares = full.T @ fitted, np.empty((len(orders), len(terms)))
    for span in spans(len(orders), _CHUNK_CELLS // full.size):
        moved = np.ascontiguousarray(full[orders[slice(*span)]].transpose(0, 2, 1))
        raw, overlap, mixed = pairs.products(moved), moved @ full, moved @ fitted
        for at, term in enumerate(terms):
            rest = np.eye(len(term)) - term @ term.T
            lost = overlap @ rest
            # Only traces are taken, for which a cross term and its transpose are alike.
            left = raw + (lost @ observed - 2 * mixed) @ lost.transpose(0, 2, 1)
            explained = ((left @ term) * term).sum(axis=(1, 2))
            residual = total - (rest * observed).sum() - np.trace(left, axis1=1, axis2=2)
            both = explained + residual
            shares[slice(*span), at] = explained / np.where(both > _NOTHING * total, both, np.inf)
    return shares


def _permute_units(
    pairs: SquaredPairs,
    model: Model,
    hypothesis: Hypothesis,
    design: Design,
    scheme: Scheme,
    runs: Runs,
) -> tuple[float | None, UnitsF | None]:
    """Test on the units' centroids, so that each unit is one replicate, whatever its size."""
    units = scheme.units
    assert units is not None
    among = [at for at in range(len(model.terms)) if _is_among_units(model, at, design)]
    # A term that names the units is their residual, unless the test is to come after it.
    among = [at for at in among if at in hypothesis.after or not _is_units(model, at, design)]
    before = [at for at in hypothesis.after if at in among]
    varying = [at for at in hypothesis.after if at not in among]
    nuisance = model.basis(varying, before) if varying else np.empty((len(units), 0))
    centroids, covariates = _centroids(pairs, units, nuisance)
    if centroids.total <= _NOTHING * pairs.total:
        return 1.0, None
    firsts = scheme.pick(np.arange(len(units)))
    terms = [tuple(x.take(firsts) for x in model.terms[at]) for at in among]
    terms += [(Variable.of_numbers(f"`{at}`", x),) for at, x in enumerate(covariates.T)]
    after = [*map(among.index, before), *range(len(among), len(terms))]
    asked = Hypothesis([among.index(at) for at in hypothesis.terms], after)
    of_units = Model(tuple(terms))
    if (p := _permute_rows(centroids, of_units, [asked], scheme.blocks, runs)[0]) is None:
        return None, None
    share, residual = share_of(centroids, of_units, asked), residual_of(centroids, of_units)
    return p, UnitsF(share.f(residual), share.df, residual.df)


def _centroids(
    pairs: SquaredPairs, units: Integers, nuisance: Floats
) -> tuple[SquaredPairs, Floats]:
    """Return the units' centroids, and the covariates that they are still to be adjusted for.

    Units that lack some weeks differ by that alone. Such effects, of the orthonormal columns
    `nuisance`, are estimated within the units and taken off.
    """
    means = group_means(nuisance, units)
    shares, turn = np.linalg.eigh(means.T @ (means * np.bincount(units)[:, None]))
    inside = shares < _WITHIN_UNITS
    offsets = means @ turn[:, inside]
    slopes = (nuisance @ turn[:, inside] - offsets[units]) / (1 - shares[inside])
    fitted = pairs.times(slopes)
    change = (offsets @ (slopes.T @ fitted) / 2 - group_means(fitted, units)) @ offsets.T
    products = pairs.mean_squares(units) / -2 + change + change.T
    own = np.diagonal(products)
    return pairs.like(own[:, None] + own - 2 * products), means @ turn[:, ~inside]
