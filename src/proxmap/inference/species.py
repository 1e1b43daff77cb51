"""Where species lie on a map of their sites."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, axis_columns
from proxmap.core.labels import Labels
from proxmap.core.result import Note, Result
from proxmap.core.table import as_table
from proxmap.errors import InputError, counted, listed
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
