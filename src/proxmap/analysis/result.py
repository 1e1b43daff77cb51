"""Everything that one analysis found: before the map, and in all."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proxmap.core.arrays import Floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.core.panels import Panel
from proxmap.core.result import Note, Result
from proxmap.core.sources import Sources
from proxmap.core.table import Table
from proxmap.options import Settings
from proxmap.scaling.result import Map
from proxmap.scaling.unfolding.result import Unfolding

if TYPE_CHECKING:
    from proxmap.clustering.search import GroupFindings
    from proxmap.inference.anova import DepthCheck, Permanova
    from proxmap.inference.chance import ChanceTest
    from proxmap.inference.dbrda import RedundancyMap
    from proxmap.inference.design import Plan
    from proxmap.inference.diagnostics import Diagnostics, Neighbours
    from proxmap.inference.indicators import Indicators
    from proxmap.inference.influence import Outliers, Ties
    from proxmap.inference.resampling import Regions, Stability
    from proxmap.inference.species import WeightedAverages
    from proxmap.inference.variables import FittedVariables
    from proxmap.ranking.result import Ranking
    from proxmap.ranking.screening import Screening
    from proxmap.ranking.sensitivity import RankRanges
    from proxmap.scaling.dimensions import StressByDimension
    from proxmap.scaling.indscal import IndividualMap


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study:
    """The input, and what is found before the map. `Analysis` describes the parts."""

    name: str
    inputs: tuple[Path, ...]
    settings: Settings
    data: Table | Dissimilarities | Sources
    table: Table | None
    dissimilarities: Dissimilarities
    metadata: Table | None
    plan: "Plan"
    by: Grouping | None
    permanova: "Permanova | None" = None
    depth: "DepthCheck | None" = None
    dbrda: "RedundancyMap | None" = None
    ranking: "Ranking | None" = None
    rank_ranges: "RankRanges | None" = None
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Analysis(Study, Result):
    """A map, groups and a ranking, with the assessment of each and a verdict in words.

    A part that does not apply to the data is None. Rows are in the order of `labels` throughout.

    Attributes
    ----------
    name : str
        The name of the file, or "data".
    inputs : tuple of Path
        Every file that was read, metadata included.
    settings : Settings
        The options; ``settings.given()`` are those that reproduce the run.
    data : Table, Dissimilarities or Sources
        The input as it was read.
    table : Table or None
        The objects and features that were measured, in their original units.
    dissimilarities : Dissimilarities
        For an unfolding, the distances on its map.
    metadata : Table or None
        The outside variables in use: columns of `metadata`, and the input's own categories.
    map : Map
        For rankings or ratings, an `Unfolding`.
    diagnostics : Diagnostics or None
        Stress per object, the worst pairs, the Shepard diagram, and neighbours kept.
    neighbours : Neighbours or None
        Each object's nearest neighbours in the data.
    chance : ChanceTest or None
    ties : Ties or None
        Where an ordinal map was free to break many ties, the stress of one that keeps them.
    outliers : Outliers or None
        Where a few far objects hold much of the map, its stress and chance test without them.
    dimensions : StressByDimension or None
    stability : Stability or None
    eigenvalues : ndarray or None
        The spectrum of classical scaling, descending, where it is cheap to compute.
    features : FittedVariables or None
        The table's own features on the map. They made it, so they have no p-values.
    species : WeightedAverages or None
        Where each column of a table of abundances lies on the map.
    variables : FittedVariables or None
        The outside variables on the map.
    by : Grouping or None
        The groups of the model's first factor, whose `method` is the name of the column.
    permanova : Permanova or None
        The test of `by`.
    depth : DepthCheck or None
        For abundances whose totals vary with the model, its test on rows of one total.
    dbrda : RedundancyMap or None
        The map of a model that is more than one factor.
    groups : GroupFindings or None
    indicators, group_indicators : Indicators or None
        For abundances, the species that mark the groups of `by`, and those that were found.
    ranking : Ranking or None
    rank_ranges : RankRanges or None
    screening : Screening or None
        The features in use, where they are measurements, and up to 100.
    regions : Regions or None
        For several sources or a questionnaire, a bootstrap region around each point of `map`.
    individual : IndividualMap or None
        For several sources, their INDSCAL weights and stresses.
    failed : tuple of str
        The topics whose assessment failed, each of which has a note.
    verdict : tuple of Note
        Short paragraphs, each of whose `code` is its topic: "map", "constraint", "chance",
        "dimensions", "misfit", "features", "variables", "permanova", "sources", "groups",
        "indicators", "ranking", "periods" or "screening".
        An unfolding has the one topic "unfolding".
    notes : tuple of Note
        The notes of every stage, each once.
    """

    # Notes come in this order, so a study's findings are repeated in their places.
    map: Map
    metadata: Table | None
    diagnostics: "Diagnostics | None" = None
    neighbours: "Neighbours | None" = None
    chance: "ChanceTest | None" = None
    ties: "Ties | None" = None
    outliers: "Outliers | None" = None
    dimensions: "StressByDimension | None" = None
    stability: "Stability | None" = None
    eigenvalues: Floats | None = None
    features: "FittedVariables | None" = None
    species: "WeightedAverages | None" = None
    variables: "FittedVariables | None" = None
    by: Grouping | None
    permanova: "Permanova | None" = None
    depth: "DepthCheck | None" = None
    dbrda: "RedundancyMap | None" = None
    groups: "GroupFindings | None" = None
    indicators: "Indicators | None" = None
    group_indicators: "Indicators | None" = None
    ranking: "Ranking | None" = None
    rank_ranges: "RankRanges | None" = None
    screening: "Screening | None" = None
    regions: "Regions | None" = None
    individual: "IndividualMap | None" = None
    failed: tuple[str, ...] = ()
    verdict: tuple[Note, ...] = ()
    notes: tuple[Note, ...] = ()

    @property
    def labels(self) -> Labels:
        """The objects that were analysed, in the input's order."""
        return self.map.labels

    @property
    def unfolding(self) -> Unfolding | None:
        """The map, if it is one of people and items."""
        return self.map if isinstance(self.map, Unfolding) else None

    @property
    def panel(self) -> Panel | None:
        """Each row's object and period, if there are several periods."""
        return None if self.table is None else self.table.panel

    def summary(self) -> str:
        """Give the verdict."""
        return "\n".join(self.verdict)

    def to_dict(self) -> dict[str, Any]:
        """Return each object's label, its coordinates and, if there are groups, its group."""
        groups = {"group": self.groups.grouping.to_dict()["group"]} if self.groups else {}
        return self.map.to_dict() | groups
