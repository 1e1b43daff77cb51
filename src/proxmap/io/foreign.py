"""The tables of other programs: BIOM, SPSS and Stata through their libraries, and Orange's."""

import importlib
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from proxmap.core.result import Note
from proxmap.core.taxa import name_taxa
from proxmap.errors import InputError, counted, listed
from proxmap.io.cells import EMPTY, NUMBER, TEXT, Grid, grid_of_array, grid_of_values, tidy
from proxmap.io.options import check_shape

HDF5_MAGIC = b"\x89HDF"
# The library wants these fields, which not every program writes.
_BIOM_DEFAULTS = {"id": None, "type": None, "date": None, "generated_by": None}
# A type, or the values of a category; then a role, or attributes such as unit=cm.
_ORANGE_TYPE = re.compile(r"[cdst]|continuous|discrete|string|text|time")
_ORANGE_ROLE = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=\S+) ?)*")
_ORANGE_NO_FEATURE = {"class", "meta", "ignore", "weight", *"cmiw"}


@contextmanager
def _library(module: str, package: str, name: str) -> Iterator[Any]:
    """Yield a library, and make a refusal of its absence and of its failures."""
    try:
        yield importlib.import_module(module)
    except ImportError:
        raise InputError(f'This is {name} file. To read it, run: pip install "{package}"') from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library has errors of its own, and lets others through.
        raise InputError(
            f"This cannot be read as {name} file ({error!s:.100}). Save its table as CSV."
        ) from None


def biom_grid(data: bytes) -> Grid:
    """Return a BIOM table, in JSON or HDF5, with a row for each sample."""
    with _library("biom", "proxmap[biom]", "a BIOM") as biom:
        if data.startswith(HDF5_MAGIC):
            with importlib.import_module("h5py").File(io.BytesIO(data)) as file:
                _refuse_other_files(file)
                table = biom.Table.from_hdf5(file)
        else:
            table = biom.Table.from_json(_BIOM_DEFAULTS | json.loads(data))
    check_shape(table.shape[1], table.shape[0], bytes_per_cell=36)
    known = [
        {key: ";".join(map(str, x)) if isinstance(x, list) else str(x) for key, x in about.items()}
        for about in table.metadata(axis="observation") or ()
    ]
    texts = {key: [about.get(key, "") for about in known] for key in set().union(*known)}
    taxa, notes = name_taxa(list(map(str, table.ids("observation"))), dict(sorted(texts.items())))
    names = ["sample", *taxa]
    grid = grid_of_array(table.matrix_data.T.toarray(), names, list(map(str, table.ids())))
    grid.notes.append(Note("format", "Read as BIOM: the objects are its samples; see `transpose`."))
    grid.notes += notes
    return grid


def _refuse_other_files(file: Any) -> None:
    """HDF5 can name any file of this machine as the place of its numbers, and would read it."""
    import h5py

    def elsewhere(name: str, link: Any) -> str | None:
        part = file[name] if isinstance(link, h5py.HardLink) else None
        is_borrowed = isinstance(part, h5py.Dataset) and (part.external or part.is_virtual)
        return name if is_borrowed or isinstance(link, h5py.ExternalLink) else None

    if name := file.visititems_links(elsewhere):
        raise InputError(
            f"This BIOM file keeps {name!r:.100} in another file, which is not opened. Save the "
            "table as one file."
        )


def spss_grid(data: bytes) -> Grid:
    """Return the cases of an SPSS file."""
    return _cases(data, "read_sav", "an SPSS")


def stata_grid(data: bytes) -> Grid:
    """Return the observations of a Stata file."""
    return _cases(data, "read_dta", "a Stata")


def _cases(data: bytes, reader: str, name: str) -> Grid:
    with _library("pyreadstat", "pyreadstat", name) as library:
        read = getattr(library, reader)
        _, about = read(io.BytesIO(data), metadataonly=True, output_format="dict")
        check_shape(about.number_rows or 0, about.number_columns, bytes_per_cell=150)
        columns, about = read(io.BytesIO(data), output_format="dict")
    labelled = about.variable_value_labels
    # Labels that several variables share are those of a rating scale, whose numbers count.
    uses = Counter(map(repr, labelled.values()))
    worded = [
        variable
        for variable, words in labelled.items()
        if uses[repr(words)] == 1
        and about.variable_measure.get(variable) not in ("ordinal", "scale")
        and all(cell in words for cell in columns[variable] if cell is not None and cell == cell)
    ]
    for variable in worded:
        columns[variable] = [labelled[variable].get(cell) for cell in columns[variable]]
    grid = grid_of_values([list(columns), *zip(*columns.values(), strict=True)])
    grid.header, grid.usual_decimal, grid.nominal = 1, ".", worded
    grid.orders = {variable: _by_code(labelled[variable]) for variable in worded}
    if worded:
        text = f"Value labels stand for the codes of {counted(len(worded), 'variable')}: "
        grid.notes.append(Note("value-labels", f"{text}{listed(worded)}."))
    return grid


def _by_code(words: dict[Any, str]) -> list[str]:
    """List each value label once. Stata's codes for missing are letters, and come last."""
    codes = sorted(words, key=lambda code: (isinstance(code, str), code))
    return list(dict.fromkeys(tidy(words[code]) for code in codes))


def apply_orange_header(grid: Grid) -> None:
    """If Orange's lines of types and roles follow the header, obey them and pass over them."""
    if len(grid.kinds) < 4 or (grid.kinds[1:3] == NUMBER).any():
        return
    types, roles = grid.row(1), grid.row(2)
    known = [bool(_ORANGE_TYPE.fullmatch(cell)) for cell in types]
    if not all(is_known or " " in cell for is_known, cell in zip(known, types, strict=True)):
        return
    if not any(known) or not all(map(_ORANGE_ROLE.fullmatch, roles)):
        return
    grid.kinds[1:3], grid.values[1:3], grid.header = EMPTY, np.nan, 1
    for column, role in enumerate(roles):
        if _ORANGE_NO_FEATURE.intersection(role.split()):
            grid.kinds[:, column] = np.minimum(grid.kinds[:, column], TEXT)
            grid.values[:, column] = np.nan
    text = "Read as Orange's table: columns marked class, meta, weight or ignore are no features."
    grid.notes.append(Note("format", text))
