"""Every figure of the report, on matplotlib axes.

Each function takes an `Analysis`, or the one result that it draws, and axes to draw on. Without
axes it makes a pyplot figure of a fitting size. It returns the axes. Figures follow
matplotlib's style, and `look` sets their palette and width.

Examples
--------
>>> import proxmap as pm
>>> ax = pm.plot.map(pm.mds(pm.Dissimilarities([3, 4, 5], labels="ABC")))
>>> ax.get_title("left")
'Ratio map of 3 objects'
"""

from proxmap.plot.dendrograms import draw_dendrogram as dendrogram
from proxmap.plot.fit import draw_dimensions as dimensions
from proxmap.plot.fit import draw_eigenvalues as eigenvalues
from proxmap.plot.fit import draw_object_stress as object_stress
from proxmap.plot.fit import draw_shepard as shepard
from proxmap.plot.fit import draw_source_stress as source_stress
from proxmap.plot.fit import draw_source_weights as source_weights
from proxmap.plot.group_maps import draw_balls as balls
from proxmap.plot.group_maps import draw_dendrite_map as dendrite_map
from proxmap.plot.looks import look
from proxmap.plot.maps import draw_map as map
from proxmap.plot.maps import draw_regions as regions
from proxmap.plot.maps import draw_species as species
from proxmap.plot.matrices import draw_czekanowski as czekanowski
from proxmap.plot.matrices import draw_profiles as profiles
from proxmap.plot.periods import draw_paths as paths
from proxmap.plot.periods import draw_ranks_over_time as ranks_over_time
from proxmap.plot.preferences import draw_unfolding as unfolding
from proxmap.plot.ranks import draw_ranking as ranking
from proxmap.plot.redundancy import draw_dbrda as dbrda
from proxmap.plot.screening import draw_correlations as correlations
from proxmap.plot.trees import draw_arcs as arcs
from proxmap.plot.trees import draw_dendrite as dendrite

__all__ = [
    "arcs",
    "balls",
    "correlations",
    "czekanowski",
    "dbrda",
    "dendrite",
    "dendrite_map",
    "dendrogram",
    "dimensions",
    "eigenvalues",
    "look",
    "map",
    "object_stress",
    "paths",
    "profiles",
    "ranking",
    "ranks_over_time",
    "regions",
    "shepard",
    "source_stress",
    "source_weights",
    "species",
    "unfolding",
]
