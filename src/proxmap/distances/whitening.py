"""The linear map that turns Mahalanobis distances into Euclidean ones."""

from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.threads import one_blas_thread, spans
from proxmap.distances.columns import ROUNDING

# A direction with a smaller share of the widest sd is rounding, even of float32 cells.
_NEGLIGIBLE = 1e-6
_PIECE_CELLS = 2**17


@one_blas_thread()
def fit_whitening(values: Any, centres: Floats, divisors: Floats) -> tuple[Floats, list[Note]]:
    """Return the symmetric root of the pseudo-inverse of the z-scores' covariance, with notes.

    A QR factor keeps the digits that forming the covariance would lose.
    """
    n, p = values.shape
    require_memory(48 * p * p, f"The covariance of {p:,} features", "Choose another `measure`.")
    # The centres are rounded, and a column of ones takes up what they leave of the means.
    factor: Any = np.empty((0, p + 1))
    for start, stop in spans(n, max(2 * p, _PIECE_CELLS // p)):
        piece = (
            values[start:stop] if isinstance(values, np.ndarray) else values[start:stop].toarray()
        )
        scores = np.column_stack([np.ones(stop - start), (piece - centres) / divisors])
        factor = np.linalg.qr(np.vstack([factor, scores]), mode="r")
    _, sds, axes = np.linalg.svd(factor[1:, 1:] / np.sqrt(n), full_matrices=False)
    noise = ROUNDING * np.abs(centres / divisors).max()
    kept = sds > max(_NEGLIGIBLE * sds.max(initial=0), min(noise, 0.1))
    whitening = (axes[kept].T / sds[kept]) @ axes[kept]
    return np.ascontiguousarray(whitening), _rank_notes(int(kept.sum()), n, p)


def _rank_notes(rank: int, objects: int, features: int) -> list[Note]:
    notes = []
    if 0 < rank < features:
        text = (
            f"The covariance of the {features:,} features has rank {rank:,}: some are combinations "
            "of others. The distances are those of the table without them."
        )
        notes.append(Note("covariance-rank", text))
    if rank == objects - 1 > 1:
        text = (
            f"With {objects:,} objects and so many features, all Mahalanobis distances are equal. "
            "Use fewer features, or another `measure`."
        )
        notes.append(Note("equal-distances", text))
    return notes
