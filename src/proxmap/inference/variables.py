"""What a map's directions mean: variables and categories laid onto it."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, Mask, axis_columns, dense, read_only
from proxmap.core.factors import as_variables, categories, group_means, group_sums
from proxmap.core.result import Note, Result
from proxmap.core.samples import Sample, simple_sample
from proxmap.core.table import Table
from proxmap.core.threads import one_blas_thread, spans, using_threads
from proxmap.errors import InputError, check_count, counted, listed
from proxmap.inference.anova import BY_TOTALS
from proxmap.inference.depth import feels_totals
from proxmap.inference.design import Design, Scheme, is_word, read_design, units_of_each
from proxmap.inference.formula import Name
from proxmap.inference.model import Variable, column_of
from proxmap.inference.permanova import is_by_totals
from proxmap.inference.permutations import (
    PERMUTATIONS,
    SIGNIFICANT,
    Runs,
    as_is,
    benjamini_hochberg,
    check_permutations,
)
from proxmap.inference.procrustes import as_points, measured_data, unit_sized
from proxmap.scaling.result import Map

# Beyond so many objects, an r² is known to two digits.
_SAMPLE = 10_000
# This bounds the memory of a sparse table's dense columns.
_DENSE_CELLS = 2**22
# A text column with more levels for each object than this mostly names single objects.
_MOST_LEVELS = 0.75
# An axis shorter than this share of the longest is rounding error.
_FLAT = 1e-7


class Vector(NamedTuple):
    """A numeric variable on a map.

    Attributes
    ----------
    name : str
    direction : ndarray of shape (dims,)
        The unit vector along which it rises fastest.
    r_squared : float
        The share of its variance that the coordinates explain.
    p_value, p_adjusted : float or None
        The permutation p, and Benjamini and Hochberg's; None for a feature behind the map, and
        for a variable that the design leaves no test.
    objects : int
        How many objects have a value.
    """

    name: str
    direction: Floats
    r_squared: float
    p_value: float | None
    objects: int
    p_adjusted: float | None = None

    @property
    def adjusted_r_squared(self) -> float:
        """r² less what chance gives with so many axes."""
        return _adjusted(self.r_squared, len(self.direction), self.objects)


class Factor(NamedTuple):
    """A categorical variable on a map.

    Attributes
    ----------
    name : str
    levels : tuple of str
    sizes : ndarray of shape (levels,)
    centroids : ndarray of shape (levels, dims)
    r_squared : float
        The share of the map's variance that lies between the centroids.
    p_value, p_adjusted : float or None
        The permutation p, and Benjamini and Hochberg's; None for a feature behind the map, and
        for a variable that the design leaves no test.
    objects : int
        How many objects have a value.
    """

    name: str
    levels: tuple[str, ...]
    sizes: Integers
    centroids: Floats
    r_squared: float
    p_value: float | None
    objects: int
    p_adjusted: float | None = None

    @property
    def adjusted_r_squared(self) -> float:
        """r² less what chance gives with so many levels."""
        return _adjusted(self.r_squared, len(self.levels) - 1, self.objects)


def _adjusted(r_squared: float, df: int, objects: int) -> float:
    return 1 - (1 - r_squared) * (objects - 1) / max(1, objects - 1 - df)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedVariables(Result):
    """Variables on a map. ``fitted[name]`` gives one of them.

    Attributes
    ----------
    vectors : tuple of Vector
    factors : tuple of Factor
        Both by falling adjusted r². Their p-values are adjusted together.
    untestable : tuple of str
        The variables that no permutation within the design would change.
    by_totals : tuple of str
        Those that vary with the totals of the abundances behind the map, and that PERMANOVA does
        not find on rows of one total.
    permutations : int
    sampled : bool
        Whether the fits rest on a sample of the objects.
    notes : tuple of Note
    """

    vectors: tuple[Vector, ...]
    factors: tuple[Factor, ...]
    untestable: tuple[str, ...] = ()
    by_totals: tuple[str, ...] = ()
    permutations: int
    sampled: bool
    notes: tuple[Note, ...]

    @property
    def ranked(self) -> list[Vector | Factor]:
        """Vectors and factors together, by falling adjusted r²."""
        return _best_first([*self.vectors, *self.factors])

    def __getitem__(self, name: str) -> Vector | Factor:
        return {fit.name: fit for fit in self.ranked}[name]

    def summary(self) -> str:
        """List the variables that fit best."""
        lines = [f"{counted(len(self.ranked), 'variable')} fitted onto a map"]
        for fit in self.ranked[:15]:
            test = "" if fit.p_value is None else f", p = {fit.p_value:.3g}"
            test += BY_TOTALS * (fit.name in self.by_totals)
            lines.append(f"  {fit.name}: r² = {fit.r_squared:.3f}{test}")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Return a row for each vector, with its direction, and for each factor."""
        fits: list[Vector | Factor] = [*self.vectors, *self.factors]
        directions = np.array([vector.direction for vector in self.vectors], ndmin=2)
        gaps = np.full((len(self.factors), directions.shape[1]), np.nan)
        return {
            "variable": [fit.name for fit in fits],
            "kind": ["vector"] * len(self.vectors) + ["factor"] * len(self.factors),
            **{
                figure: np.array([getattr(fit, figure) for fit in fits], dtype=np.float64)
                for figure in ("r_squared", "p_value", "p_adjusted")
            },
            **axis_columns(np.vstack([directions, gaps])),
            "adjusted_r_squared": np.array([fit.adjusted_r_squared for fit in fits]),
            **(
                {"by_totals": [fit.name in self.by_totals for fit in fits]}
                if self.by_totals
                else {}
            ),
        }


def fit_variables(
    map: Any,
    variables: Any = None,
    *,
    units: Any = None,
    strata: Any = None,
    permutations: int = PERMUTATIONS,
    sample: int = _SAMPLE,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> FittedVariables:
    """Find how variables run across a map, and test whether they follow it at all.

    A numeric variable is regressed on the coordinates: the coefficients, at unit length, are its
    direction, and r² is the share of its variance that they explain. For a categorical variable,
    r² is the share of the map's variance that lies between its centroids. p is the share of
    shuffles of the variable that fit as well. A feature from which the map was made follows the
    map by construction, so it gets no p. Costs O(permutations × n × variables × dims).

    Parameters
    ----------
    map : Map, Table, array or data frame of shape (n, dims)
    variables : Table, data frame, array, or mapping of name to values, optional
        Joined to the map by label; one variable may come alone, or as a `Grouping`. Text columns
        are categories. A missing cell leaves its object out for that variable alone. By default,
        the features behind the map.
    units, strata : str, sequence or mapping by label, optional
        The design, as in `permanova`; a name is that of one of the `variables`. With "auto", each
        factor is shuffled by the units that are nested in it, if any are.
    sample : int
        Use at most so many objects, drawn at random.
    permutations, seed, executor, n_jobs : optional
        As in `permanova`.

    Returns
    -------
    FittedVariables

    Examples
    --------
    >>> import proxmap as pm
    >>> points = [[0, 0], [1, 0], [2, 1], [0, 2], [3, 3], [1, 4]]
    >>> height = pm.fit_variables(points, {"height": [0, 3, 10, 8, 21, 19]})["height"]
    >>> height.direction.round(6), round(height.r_squared, 6)
    (array([0.6, 0.8]), 1.0)
    """
    labels, _ = as_points(map)
    table = None
    if variables is not None:
        given = as_variables(variables, labels)
        table = given.take(labels.rows_in(given.labels, "`variables`"))
    design = read_design(units, strata, table, labels)
    runs = Runs(check_permutations(permutations), seed, executor)
    most = check_count("sample", sample, lowest=3)
    nested = units_of_each(table) if table and is_word(units, "auto", table) else {}
    with using_threads(n_jobs):
        return fit_under(map, table, design, nested, runs, most)


@one_blas_thread()
def fit_under(
    map: Any,
    table: Table | None,
    design: Design,
    nested: Mapping[str, Variable],
    runs: Runs,
    sample: int = _SAMPLE,
) -> FittedVariables:
    """Fit a table whose rows are those of the map, or else its features, under a design.

    `nested` has the units of those variables that have their own.
    """
    labels, points = as_points(map)
    drawn = simple_sample(labels, sample, runs.seed)
    among = drawn.positions[design.known(np.ones(len(labels), dtype=bool))[drawn.positions]]
    measured = measured_data(map)
    own = None if measured is None else measured.features_among(among)
    if (table := own if table is None else table.take(among)) is None:
        raise InputError("This map was not made from a table, so it needs `variables`.")
    gaps = tuple(design.gaps("The fit of variables", labels))
    design, circular = design.take(among), _own_columns(table, own)
    if measured is not None and measured.recipe.transform.names:
        unused = set(measured.table.columns) - set(measured.recipe.columns)
        raw = measured.table.take(among).without({*unused, *measured.table.metadata})
        circular |= _own_columns(table, raw)
    designs = {
        name: replace(design, units=units._replace(codes=units.codes[among]))
        for name, units in nested.items()
    }
    found = _Fitter(points[among], design, runs, designs).fit(table, circular, drawn)
    suspects = [fit.name for fit in found.ranked if (fit.p_value or 1) <= SIGNIFICANT]
    if suspects and measured is not None and feels_totals(d := measured.take(among)):
        kinds = dict.fromkeys(table.metadata, "factor")
        columns = [column_of(table, Name(name, kinds.get(name, "numeric"))) for name in suspects]
        names = [x.name for x in columns if is_by_totals(d, x, designs.get(x.name, design), runs)]
        found = replace(found, by_totals=tuple(names))
    notes = _notes(table, found, circular, nested)
    return replace(found, notes=(*gaps, *notes, *found.notes))


@one_blas_thread()
def describe(points: Floats, table: Table, sample: Sample) -> FittedVariables:
    """Fit the variables from which some points were made, and which so have no test."""
    fitter = _Fitter(points, Design(), Runs(PERMUTATIONS, 0, None), {})
    return fitter.fit(table, _own_columns(table, table), sample)


def fit_features(map: Map, *, seed: int = 0) -> FittedVariables | None:
    """Fit the features behind a map, if it has any that vary. Only a sample gets a note."""
    if (measured := measured_data(map)) is None:
        return None
    drawn = simple_sample(map.labels, _SAMPLE, seed)
    table = measured.features_among(drawn.positions)
    found = describe(map.coordinates[drawn.positions], table, drawn)
    return found if found.ranked else None


@dataclass(frozen=True)
class _Fitter:
    """Points in canonical order, and how variables are tested on them."""

    points: Floats
    design: Design
    runs: Runs
    #: The designs of the variables that have units of their own.
    designs: dict[str, Design]

    def fit(self, table: Table, circular: set[str], sample: Sample) -> FittedVariables:
        """Fit all columns of a sample's table, and test those that are not `circular`."""
        fits: list[Vector | Factor] = list(self.vectors(table, circular))
        for name, cells in table.metadata.items():
            fits += self.factor(name, cells, name in circular)
        tested = {fit.name: fit.p_value for fit in fits if fit.p_value is not None}
        adjusted = dict(zip(tested, benjamini_hochberg([*tested.values()]), strict=True))
        fits = _best_first([fit._replace(p_adjusted=adjusted.get(fit.name)) for fit in fits])
        text = f"Variables were fitted to a random sample of {len(sample):,} objects."
        return FittedVariables(
            vectors=tuple(fit for fit in fits if isinstance(fit, Vector)),
            factors=tuple(fit for fit in fits if isinstance(fit, Factor)),
            untestable=tuple(x.name for x in fits if x.p_value is None and x.name not in circular),
            permutations=self.runs.permutations,
            sampled=sample.is_partial,
            notes=sample.notes("variables", text),
        )

    def vectors(self, table: Table, circular: set[str]) -> Iterator[Vector]:
        """Fit numeric columns, those with the same gaps together."""
        for names, values in dense_parts(table):
            spread = np.fmax.reduce(values) - np.fmin.reduce(values)
            alike: dict[tuple[bytes, bool], list[int]] = {}
            for column in np.flatnonzero(spread > TIE * np.fmax.reduce(np.abs(values))).tolist():
                key = np.isnan(values[:, column]).tobytes(), names[column] in circular
                alike.setdefault(key, []).append(column)
            for (_, is_own), columns in alike.items():
                yield from self._regress([names[c] for c in columns], values[:, columns], is_own)

    def factor(self, name: str, cells: tuple[str, ...], is_own: bool) -> list[Factor]:
        """Fit a text column, unless it has one level, or mostly names single objects."""
        levels, codes = categories(cells)
        known = codes >= 0
        codes, points = codes[known], self.points[known]
        if not 2 <= len(levels) <= _MOST_LEVELS * len(codes) or not np.ptp(points, axis=0).any():
            return []
        sizes = np.bincount(codes)
        scaled = unit_sized(points)[0]
        r_squared = min(1.0, float(_between_centroids(scaled, codes, as_is(codes))[0, 0]))
        (p,) = [None] if is_own else self._test(_between_centroids, [name], scaled, codes, known)
        centroids = read_only(group_means(points, codes))
        return [Factor(name, levels, read_only(sizes), centroids, r_squared, p, len(codes))]

    def _regress(self, names: list[str], values: Floats, is_own: bool) -> Iterator[Vector]:
        known = ~np.isnan(values[:, 0])
        basis, lengths, axes = np.linalg.svd(unit_sized(self.points[known])[0], full_matrices=False)
        rank = np.count_nonzero(lengths > _FLAT * lengths[0])
        # With fewer objects, any values at all would fit exactly.
        if not rank or len(basis) < rank + 2:
            return
        basis, values = basis[:, :rank], values[known] - values[known].mean(axis=0)
        values /= np.abs(values).max(axis=0)
        values /= np.linalg.norm(values, axis=0)
        slopes = (values.T @ basis / lengths[:rank]) @ axes[:rank]
        steepness = np.linalg.norm(slopes, axis=1, keepdims=True)
        directions = read_only(slopes / np.where(steepness > TIE, steepness, np.inf))
        shares = np.minimum(_along_axes(basis, values, as_is(basis))[0], 1).tolist()
        untested = [None] * len(names)
        p_values = untested if is_own else self._test(_along_axes, names, basis, values, known)
        for name, direction, r_squared, p in zip(names, directions, shares, p_values, strict=True):
            yield Vector(name, direction, r_squared, p, len(basis))

    def _test(
        self,
        explained: Callable[[Floats, Any, Integers], Floats],
        names: list[str],
        points: Floats,
        values: np.ndarray,
        known: Mask,
    ) -> list[float | None]:
        """Return p of a factor's codes or of each column of numbers, as its design allows."""
        is_factor, columns = values.ndim == 1, values.reshape(len(values), -1)
        alike: dict[tuple[str, str], tuple[Scheme, Mask, list[int]]] = {}
        for at, name in enumerate(names):
            design = self.designs.get(name, self.design)
            placed = design.known(known)
            design, rows = design.take(np.flatnonzero(placed)), placed[known]
            scheme = design.scheme(columns[rows, at])
            if scheme and not (is_factor and design.names_units(values[rows])):
                key = name if name in self.designs else "", design.describe(scheme)
                alike.setdefault(key, (scheme, rows, []))[2].append(at)
        found: list[float | None] = [None] * len(names)
        for scheme, rows, some in alike.values():
            means, picked = scheme.average(points[rows]), scheme.pick(columns[rows][:, some])
            if is_factor:
                picked = np.unique(picked[:, 0], return_inverse=True)[1]
            statistic = partial(explained, means - means.mean(axis=0), picked)
            p_values = self.runs.p_values(statistic, len(means), scheme.blocks)
            least = scheme.least_p(values[rows], are_groups=True) if is_factor else 0
            for at, p in zip(some, p_values, strict=True):
                found[at] = max(p, least)
        return found


def _along_axes(basis: Floats, values: Floats, orders: Integers) -> Floats:
    return np.sum([(axis[orders] @ values) ** 2 for axis in basis.T], axis=0)


def _between_centroids(points: Floats, codes: Integers, orders: Integers) -> Floats:
    sizes, groupings = np.bincount(codes), codes[orders]
    squares = np.sum([group_sums(groupings, axis, len(sizes)) ** 2 for axis in points.T], axis=0)
    return (squares / sizes).sum(axis=1, keepdims=True)


def dense_parts(table: Table) -> Iterator[tuple[tuple[str, ...], Floats]]:
    """Yield a few columns at a time, so that a sparse table is never dense as a whole."""
    for start, stop in spans(len(table.columns), _DENSE_CELLS // len(table)):
        yield table.columns[start:stop], dense(table.values[:, start:stop])


def _own_columns(table: Table, own: Table | None) -> set[str]:
    """Name the variables that are among the map's features, in any unit and under any name."""
    if own is None:
        return set()
    if table is own:
        return {*table.columns, *table.metadata}
    found = {name for name, cells in table.metadata.items() if cells in own.metadata.values()}
    for names, values in dense_parts(table):
        for _, features in dense_parts(own):
            correlations = np.abs(_standardized(values).T @ _standardized(features))
            found.update(names[at] for at in np.flatnonzero(correlations.max(axis=1) > 1 - TIE))
    return found


def _standardized(values: Floats) -> Floats:
    known = ~np.isnan(values)
    means = np.nansum(values, axis=0) / np.maximum(1, known.sum(axis=0))
    centred = np.where(known, values - means, 0)
    lengths = np.hypot.reduce(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)


def _best_first(fits: list[Vector | Factor]) -> list[Vector | Factor]:
    return sorted(fits, key=lambda fit: (-round(fit.adjusted_r_squared, 9), fit.name))


def _notes(
    table: Table, found: FittedVariables, circular: set[str], nested: Mapping[str, Variable]
) -> Iterator[Note]:
    fitted = {fit.name for fit in found.ranked}
    if found.untestable:
        text = f"Fitted, but not testable under this design: {listed(found.untestable)}."
        yield Note("untestable-variables", text)
    if whole := [f"{name} by {units.name}" for name, units in nested.items() if name in fitted]:
        text = f"Variables that are constant within another were shuffled by it: {listed(whole)}."
        yield Note("units-of-variables", f"{text} `units` sets one design for all, or none.")
    if own := sorted(circular & fitted):
        text = f"The map was made from {listed(own)}: their r² describes it, and has no p-value."
        yield Note("own-features", text)
    if unfitted := [name for name in (*table.columns, *table.metadata) if name not in fitted]:
        text = f"Not fitted, for want of variation or of repeated values: {listed(unfitted)}."
        yield Note("unfitted-variables", text)
