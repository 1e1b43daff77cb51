"""What proxmap guessed, repaired or wants its user to know."""

from typing import Self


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
