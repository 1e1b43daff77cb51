"""What all results share: they are frozen, and have a summary, a main table and notes."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import FrozenInstanceError
from html import escape
from typing import TYPE_CHECKING, Any, NoReturn, Self

from proxmap.core.arrays import sealed

if TYPE_CHECKING:
    import pandas
    import polars

# As much of a table as a notebook shows without scrolling.
SHOWN_ROWS, _SHOWN_COLUMNS = 10, 12


class Frozen:
    """A record whose attributes cannot be assigned or deleted, nor its arrays written to."""

    def _fix(self, **attributes: Any) -> None:
        """Set attributes, while the record is being made."""
        vars(self).update({name: sealed(value) for name, value in attributes.items()})

    def _with(self, **attributes: Any) -> Self:
        """Return a copy with some attributes changed, which are not checked."""
        changed = copy.copy(self)
        changed._fix(**attributes)
        return changed

    def _refuse_change(self, *_: Any, **__: Any) -> NoReturn:
        raise FrozenInstanceError(f"A {type(self).__name__} cannot be changed. Make a new one.")

    __setattr__ = __delattr__ = _refuse_change

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Arrays come out of a pickle writeable.
        self._fix(**state)


class FrozenDict(Frozen, dict[str, Any]):
    """A dictionary that cannot be changed. Unlike a mapping proxy, it pickles and is JSON."""

    __setitem__ = __delitem__ = __ior__ = Frozen._refuse_change
    clear = pop = popitem = setdefault = update = Frozen._refuse_change

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, Any]]]:
        return type(self), (dict(self),)


class Note(Frozen, str):
    """A sentence on a result, which names in backticks the option that overrides a guess.

    Parameters
    ----------
    code : str
        The kind of note, for programs. Wording may change between releases; codes do not.
    text : str
        The sentence, for people.

    Examples
    --------
    >>> note = Note("standardized", "Features became z-scores; see `standardize`.")
    >>> note.code, "z-scores" in note
    ('standardized', True)
    """

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        """Make the note."""
        note = super().__new__(cls, text)
        note._fix(code=code)
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))


def withdrawn(notes: Iterable[Note], *codes: str) -> list[Note]:
    """Return the notes without those of some kinds, which a later step has made untrue or idle."""
    return [note for note in notes if note.code not in codes]


def quoted(notes: Iterable[Note], *codes: str) -> list[Note]:
    """Return the notes of some kinds, for a verdict, a warning or a refusal to repeat."""
    return [note for note in notes if note.code in codes]


class Result(ABC):
    """A frozen record that prints as a summary and gives its main table as a data frame.

    Subclasses are `Frozen`, or ``@dataclass(frozen=True, eq=False, repr=False)``.
    """

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Arrays also come out of a pickle writeable.
        vars(self).update({name: sealed(value) for name, value in state.items()})

    @abstractmethod
    def summary(self) -> str:
        """Describe the result in a few lines."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the main table as columns of equal length, the naming column first."""

    def to_polars(self) -> "polars.DataFrame":
        """Return the main table as a polars data frame."""
        import polars

        return polars.DataFrame(as_lists(self.to_dict()))

    def to_pandas(self) -> "pandas.DataFrame":
        """Return the main table as a pandas data frame, indexed by its first column.

        A table of objects that came from a pandas frame has that frame's own index, so the two
        join. Labels that are not the index are then a column.
        """
        import pandas

        columns = self.to_dict()
        heading, labels = next(iter(columns.items()))
        if (index := getattr(labels, "frame_index", None)) is None:
            return pandas.DataFrame(as_lists(columns)).set_index(heading)
        kept = {name: x for name, x in columns.items() if name != heading or not labels.spell_index}
        return pandas.DataFrame(as_lists(kept), index=index.copy())

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *(f"Note: {n}" for n in getattr(self, "notes", ()))])

    def _repr_html_(self) -> str:
        columns = dict(list(self.to_dict().items())[:_SHOWN_COLUMNS])
        rows = zip(*(column[:SHOWN_ROWS] for column in columns.values()), strict=True)
        head = "".join(f"<th>{escape(name)}</th>" for name in columns)
        body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
        hidden = len(next(iter(columns.values()))) - SHOWN_ROWS
        more = f"<p>… and {hidden:,} more rows</p>" if hidden > 0 else ""
        # The classes keep notebooks from typesetting "$5 to $6" as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><pre>{escape(repr(self))}</pre>'
            f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}</div>"
        )


def as_lists(columns: dict[str, Any]) -> dict[str, Any]:
    """Return columns as a data frame takes them, with lists for tuples."""
    return {name: list(c) if isinstance(c, tuple) else c for name, c in columns.items()}


def _cell(value: object) -> str:
    return f"<td>{escape(f'{value:.5g}' if isinstance(value, float) else str(value))}</td>"
