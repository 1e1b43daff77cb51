"""What all results share: a short summary, a main table, and notes."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import pandas
    import polars

_SHOWN_ROWS = 10
_SHOWN_COLUMNS = 12


class Note(str):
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
        note.code = code
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))


class Result(ABC):
    """A frozen record that prints as a summary and gives its main table as a data frame.

    Subclasses are ``@dataclass(frozen=True, eq=False, repr=False)``.
    """

    @abstractmethod
    def summary(self) -> str:
        """Describe the result in a few lines."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the main table as columns of equal length, the naming column first."""

    def to_polars(self) -> "polars.DataFrame":
        """Return the main table as a polars data frame."""
        import polars

        return polars.DataFrame(_plain(self.to_dict()))

    def to_pandas(self) -> "pandas.DataFrame":
        """Return the main table as a pandas data frame, indexed by its first column."""
        import pandas

        columns = _plain(self.to_dict())
        return pandas.DataFrame(columns).set_index(next(iter(columns)))

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *(f"Note: {n}" for n in getattr(self, "notes", ()))])

    def _repr_html_(self) -> str:
        columns = dict(list(self.to_dict().items())[:_SHOWN_COLUMNS])
        rows = zip(*(column[:_SHOWN_ROWS] for column in columns.values()), strict=True)
        head = "".join(f"<th>{escape(name)}</th>" for name in columns)
        body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
        hidden = len(next(iter(columns.values()))) - _SHOWN_ROWS
        more = f"<p>… and {hidden:,} more rows</p>" if hidden > 0 else ""
        # The classes keep notebooks from typesetting "$5 to $6" as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><pre>{escape(repr(self))}</pre>'
            f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}</div>"
        )


def _plain(columns: dict[str, Any]) -> dict[str, Any]:
    return {name: list(c) if isinstance(c, tuple) else c for name, c in columns.items()}


def _cell(value: object) -> str:
    return f"<td>{escape(f'{value:.5g}' if isinstance(value, float) else str(value))}</td>"
