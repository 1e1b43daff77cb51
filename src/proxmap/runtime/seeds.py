"""Random numbers that depend on a seed and a purpose, never on threads or on earlier draws."""

import numpy as np

from proxmap.errors import check_count


def generator(seed: int, *stream: int) -> np.random.Generator:
    """Return the generator of one numbered stream of a seed."""
    return np.random.default_rng(
        np.random.SeedSequence(check_count("seed", seed, lowest=0), spawn_key=stream)
    )
