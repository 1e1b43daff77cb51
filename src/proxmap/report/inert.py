"""Text that a terminal shows and does not obey."""

import re

# Control characters, line separators and changes of direction.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    r"""Spell out control characters, such as \n and \x1b."""
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
