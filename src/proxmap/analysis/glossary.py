"""What the columns of a table mean. A table's own `legend` comes first, then these shared words."""

from collections.abc import Mapping

from proxmap.analysis.section import TitledTable

#: A heading that ends in * stands for all that begin so.
GLOSSARY = {
    "label": "The object's name.",
    "label_*": "The object's name.",
    "feature": "The feature: a column of the input.",
    "variable": "The feature, or the outside variable.",
    "group": "The name of the group.",
    "size": "The number of objects in it.",
    "dim*": "The coordinate on this axis of the map.",
    "mean *": "This feature's mean among them, in its own unit.",
    "stress1": "Kruskal's stress-1, √(Σ (d − d̂)² / Σ d²): 0 is a perfect fit.",
    "r_squared": "R², the share of the variation that it accounts for.",
    "adjusted_r_squared": "R², less what chance would give.",
    "term": "The term of the model.",
    "df": "Its degrees of freedom.",
    "sum_of_squares": "The sum of squares that it accounts for.",
    "f": "F: its mean square over that of the residual.",
    "p_value": "The chance of so large a figure if there were no effect, by permutation.",
    "p_adjusted": "The p-value, adjusted for the number of tests.",
    "silhouette": "The mean silhouette, from −1 (misplaced) to 1 (compact and far from the rest).",
    "medoid": "The member that is nearest the others on average.",
    "score": "The object's score: higher is better.",
    "rank": "Its place by score: 1 is the best, and equal scores share a rank.",
    "class": "The class of scores.",
    "direction": "Which values of it are better.",
    "weight": "Its weight.",
}


def meaning(table: TitledTable, heading: str) -> str:
    """Explain a column; "" if neither the table's legend nor the glossary does."""
    return _looked_up(table.legend, heading) or _looked_up(GLOSSARY, heading)


def _looked_up(legend: Mapping[str, str], heading: str) -> str:
    if heading in legend:
        return legend[heading]
    starts = (key for key in legend if key.endswith("*") and heading.startswith(key[:-1]))
    return legend.get(next(starts, heading), "")
