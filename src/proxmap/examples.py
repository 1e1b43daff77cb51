"""The bundled data sets by name. Listing them loads no numerical library."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from proxmap.errors import InputError

if TYPE_CHECKING:
    from proxmap.core.dissimilarities import Dissimilarities
    from proxmap.core.sources import Sources
    from proxmap.core.table import Table


class Example(NamedTuple):
    """A bundled file, and where its numbers come from."""

    file: str
    description: str


EXAMPLES = {
    "textbook-table": Example("textbook-table.csv", "Textbook: table T, 10 objects by 3 features"),
    "textbook-matrix": Example("textbook-matrix.csv", "Textbook: matrix V, 9 objects"),
    "textbook-binary": Example(
        "textbook-binary.csv", "Textbook: 2 objects by 5 features of 0 and 1"
    ),
    "cities": Example("cities.csv", "Textbook: road kilometres between 5 German cities"),
    "cities-start": Example("cities-start.csv", "Textbook: a rough first map of those cities"),
    "wine": Example(
        "wine.csv",
        "Real: 178 Italian wines by 13 measurements, and their cultivar. Aeberhard and Forina, "
        "UCI Machine Learning Repository, doi:10.24432/C5PC7J, CC BY 4.0",
    ),
    "meadows": Example("meadows.csv", "Synthetic: counts of 24 invented species at 30 sites"),
    "meadows-sites": Example("meadows-sites.csv", "Synthetic: management and soil of those sites"),
    "drinks": Example(
        "drinks.csv",
        "Synthetic: 24 respondents' similarity ratings (1 to 9) of 10 drinks, with gaps",
    ),
    "regions": Example(
        "regions.xlsx",
        "Synthetic: a workbook of 24 regions; less is better in unemployment and emissions",
    ),
    "regions-years": Example(
        "regions-years.xlsx", "Synthetic: such regions by 9 indicators, with a sheet for each year"
    ),
}


def example_path(name: str) -> Path:
    """Return the file of a bundled data set."""
    found = EXAMPLES.get(str(name).casefold())
    if found is None:
        raise InputError(f"There is no example {name!r}. Choose from: {', '.join(EXAMPLES)}.")
    return Path(__file__).with_name("example_data") / found.file


def example(name: str) -> "Table | Dissimilarities | Sources":
    """Read a bundled data set.

    Parameters
    ----------
    name : str
        From the textbook: "textbook-table" (T), "textbook-matrix" (V) and "cities". Real: "wine"
        (Aeberhard and Forina, UCI Machine Learning Repository, CC BY 4.0). Synthetic, with
        invented names: "meadows" and its metadata "meadows-sites", "drinks", "regions" and the
        panel "regions-years".

    Returns
    -------
    Table, Dissimilarities or Sources
        What `read` makes of the file. The similarities of "drinks" are subtracted from 9.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.example("cities").labels
    ('Berlin', 'Frankfurt', 'Hamburg', 'Köln', 'München')
    """
    from proxmap.io.read import read

    return read(example_path(name), **reading_options(name))


def reading_options(name: str) -> dict[str, Any]:
    """Return what `read` must be told about a bundled data set."""
    return {"similarity": "subtract", "top": 9} if name.casefold() == "drinks" else {}
