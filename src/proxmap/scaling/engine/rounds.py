"""The search."""

import numpy as np

from proxmap.runtime.seeds import generator
from proxmap.scaling.engine.classical_start import classical_start
from proxmap.scaling.engine.descent import descend, work_for
from proxmap.scaling.engine.lbfgs import Limits
from proxmap.scaling.engine.starts import annealed


def search(problem, dims, first, starts, seed, max_iter, tol, executor):
    random = generator(seed, 100)
    work = work_for(problem, dims)
    limits = Limits(max_iter, tol or 1e-6, 1e-13)
    if isinstance(first, str):
        first = classical_start(problem, dims, random)
    else:
        starts = starts or 1
        first = np.ascontiguousarray(first - first.mean(axis=1, keepdims=True))
        first /= np.abs(first).max()
        first *= (problem.moments[3] / problem.moments[0] / 2 / first.var(axis=1).sum()) ** 0.5
    found = [descend(problem, work, first, limits)]
    for _ in range((starts or (20 if len(problem.degrees) < 200 else 2)) - 1):
        found.append(descend(problem, work, annealed(problem, work, dims, random), limits))
    best = min(found, key=lambda m: m.loss)
    return best, len(found), sum(m.loss <= best.loss * 1.002 + 1e-12 for m in found)
