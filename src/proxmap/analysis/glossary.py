"""What the columns of a table mean. A table's own `legend` comes first, then these shared words."""

from collections.abc import Mapping

from proxmap.analysis.section import TitledTable

#: A heading that ends in * stands for all that begin so.
GLOSSARY = {
    "label": "The object's name.",
    "label_*": "The object's name.",
    "object": "The object's name, without its period.",
    "period": "The period.",
    "feature": "The feature: a column of the input.",
    "variable": "The feature, or the outside variable.",
    "group": "The name of the group.",
    "size": "The number of objects in it.",
    "dim*": "Its coordinate on this axis of the map; for a vector, its direction.",
    "a": "One object of the pair.",
    "b": "The other.",
    "misfit": "The object's own stress.",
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
    "p_one_total": "The p on rows of one total, where the totals vary; for a pair, adjusted.",
    "silhouette": "The mean silhouette, from −1 (misplaced) to 1 (compact and far from the rest).",
    "certainty": "The share of resamples in which the object stays with its group.",
    "stability": "How well the group is found again in resamples: its mean Jaccard index, up to 1.",
    "marked by": "The features in which the group lies farthest from the average.",
    "medoid": "The member that is nearest the others on average.",
    "score": "The object's score: higher is better.",
    "rank": "Its place by score: 1 is the best, and equal scores share a rank.",
    "class": "The class of scores.",
    "direction": "Which values of it are better.",
    "weight": "Its weight.",
    "class_name": "The class in words.",
    "from": "The lower bound.",
    "to": "The upper bound, which is included.",
    "variance_share": "Its share of the scores' variance.",
    "method_best": "Its best rank under the methods that were compared.",
    "method_worst": "Its worst rank under them.",
    "weight_best": "The best end of its range of ranks when the weights are varied.",
    "weight_worst": "The worst end of that range.",
    "method": "The method.",
    "groups": "How many groups it makes.",
    "sizes": "The sizes of the largest.",
    "agreement": "Its adjusted Rand index with the chosen grouping: 1 is the same, 0 is chance.",
    "chosen": "Whether these are the groups that are reported.",
    "length": "The arc's length: the dissimilarity of its ends.",
    "stage": "The stage of the dendrite that joined them.",
    "ratio": "This arc over the next shorter one.",
    "kind": "What the row stands for.",
    "category": "One value of the variable.",
    "species": "The column of abundances.",
    "total": "Its sum over all objects.",
    "test": "What is compared.",
    "permuted": "What was permuted to test it.",
    "spearman": "The rank correlation of a person's answers with their distances to the items.",
}


def meaning(table: TitledTable, heading: str) -> str:
    """Explain a column; "" if neither the table's legend nor the glossary does."""
    return _looked_up(table.legend, heading) or _looked_up(GLOSSARY, heading)


def _looked_up(legend: Mapping[str, str], heading: str) -> str:
    if heading in legend:
        return legend[heading]
    starts = (key for key in legend if key.endswith("*") and heading.startswith(key[:-1]))
    return legend.get(next(starts, heading), "")
