"""Where species lie on a map of their sites, and whether the sites' totals follow a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, axis_columns
from proxmap.core.labels import Labels
from proxmap.core.result import Note, Result
from proxmap.core.table import Table, as_table
from proxmap.distances.columns import stored_cells
from proxmap.distances.transforms import row_totals
from proxmap.errors import InputError, counted, listed
from proxmap.inference.model import Model
from proxmap.inference.permutations import SIGNIFICANT
from proxmap.inference.procrustes import as_points, measured_data


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeightedAverages(Result):
    """Each species at the centre of its abundance. ``averages[name]`` gives one position.

    Attributes
    ----------
    columns : sequence of str
        The species that occur.
    coordinates : ndarray of shape (species, dims)
    totals : ndarray of shape (species,)
        Their summed abundances.
    notes : tuple of Note
    """

    columns: Labels
    coordinates: Floats
    totals: Floats
    notes: tuple[Note, ...]

    def __getitem__(self, name: str) -> Floats:
        return self.coordinates[self.columns.positions[name]]

    def summary(self) -> str:
        """Count the species."""
        return f"Weighted averages of {counted(len(self.columns), 'species', 'species')}"

    def to_dict(self) -> dict[str, Any]:
        """Return each species' position and total."""
        return {"species": self.columns, **axis_columns(self.coordinates), "total": self.totals}


def weighted_averages(map: Any, abundances: Any = None) -> WeightedAverages:
    """Put each species at the mean of the sites' positions, weighted by its abundance in them.

    Species j lies at Σᵢ aᵢⱼ xᵢ / Σᵢ aᵢⱼ. Costs O(cells × dims).

    Parameters
    ----------
    map : Map, Table, array or data frame of shape (n, dims)
    abundances : Table, array, sparse matrix or data frame of shape (n, species), optional
        Joined to the map by label; a missing cell counts as 0. By default, the table behind it,
        after its `transform`.

    Returns
    -------
    WeightedAverages

    Examples
    --------
    >>> import proxmap as pm
    >>> counts = pm.Table([[3, 0], [1, 2]], columns=["sedge", "rush"])
    >>> pm.weighted_averages([[0, 0], [4, 8]], counts)["sedge"]
    array([1., 2.])
    """
    labels, points = as_points(map)
    if abundances is None:
        if (measured := measured_data(map)) is None:
            raise InputError("This map was not made from a table, so it needs `abundances`.")
        abundances = measured.amounts(measured.table)
    table = as_table(abundances)
    values = table.values
    if table.labels != labels:
        values = values[labels.rows_in(table.labels, "`abundances`")]
    if np.isnan(values.data if table.is_sparse else values).any():
        values = values.copy()
        np.nan_to_num(values.data if table.is_sparse else values, copy=False)
    rows, columns = (values < 0).nonzero()
    if len(rows):
        raise InputError(
            f"Row {labels[rows[0]]!r}, column {table.columns[columns[0]]!r} is negative, and no "
            "abundance can be. Fit other variables with `fit_variables`."
        )
    totals = values.sum(axis=0)
    present = np.flatnonzero(totals)
    absent = table.columns.take(np.flatnonzero(totals == 0))
    text = f"Species that occur nowhere have no place on the map: {listed(absent)}."
    return WeightedAverages(
        columns=table.columns.take(present),
        coordinates=(values.T @ points)[present] / totals[present, None],
        totals=totals[present],
        notes=(Note("absent-species", text),) if absent else (),
    )


def totals_notes(counts: Table, model: Model) -> list[Note]:
    """Warn if the logarithms of the totals of counts follow a model, by the usual F test."""
    from scipy.special import fdtrc

    cells, totals = np.nan_to_num(stored_cells(counts.values)), row_totals(counts.values)
    if cells.min(initial=0) < 0 or cells.max(initial=0) <= 1 or (cells % 1).any():
        return []
    sizes, basis = np.log1p(totals), model.basis(range(len(model.terms)))
    df, left = basis.shape[1], len(sizes) - 1 - basis.shape[1]
    if not (np.ptp(totals) and df and left > 0):
        return []
    share = ((basis.T @ (sizes - sizes.mean())) ** 2).sum() / (len(sizes) * sizes.var())
    if share < 1 and fdtrc(df, left, share / df / ((1 - share) / left)) > SIGNIFICANT:
        return []
    text = (
        f"The rows' totals ({totals.min():,.0f} to {totals.max():,.0f}) vary with what is tested, "
        "which alone can make p small. If they show only how much was sampled, rarefy the counts "
        "first, or use `analyze`, which tells the two apart."
    )
    return [Note("unequal-totals", text)]
