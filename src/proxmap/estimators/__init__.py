"""proxmap's methods as scikit-learn estimators. None of them standardises its input."""

from proxmap.estimators.clusterers import Balls, Cluster, Dendrite
from proxmap.estimators.embedders import MDS, ClassicalMDS

__all__ = ["MDS", "Balls", "ClassicalMDS", "Cluster", "Dendrite"]
