"""Fills the reference's list of options from their declaration."""

from proxmap.options import TOPICS, declared

MARK = "<!-- options -->"


def on_page_markdown(markdown, **_):
    """Put a table for each topic of options in the place of the mark."""
    lines = []
    for topic, heading in TOPICS.items():
        lines += ["", f"**{heading}.** {topic.__doc__}", "", "| Option | Meaning |", "|---|---|"]
        lines += [f"| `{name}` | {each.description} |" for name, each in declared(topic).items()]
    return markdown.replace(MARK, "\n".join([*lines, ""]))
