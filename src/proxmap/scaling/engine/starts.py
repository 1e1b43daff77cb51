"""The kinds of start, and how many of them a problem gets."""

import numpy as np

from proxmap.model.arrays import Floats
from proxmap.scaling.engine.annealing import anneal
from proxmap.scaling.engine.descent import Work
from proxmap.scaling.engine.problem import Problem

_STREAM = 100


def random_points(problem: Problem, dims: int, random: np.random.Generator) -> Floats:
    """Return Gaussian points whose distances are about as long as the dissimilarities."""
    mass, _, _, squares = problem.moments
    return random.normal(
        scale=(squares / mass / 2 / dims) ** 0.5, size=(dims, len(problem.degrees))
    )


def annealed(problem: Problem, work: Work, dims: int, random: np.random.Generator) -> Floats:
    """Return points annealed from a random cloud."""
    points = random_points(problem, dims, random)
    anneal(
        problem, work, points, problem.cells, random, min(8 * points.shape[1], 15000), (0.3, 0.005)
    )
    return points
