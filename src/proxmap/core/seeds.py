"""Random numbers that depend on a seed and a purpose, never on threads or on earlier draws."""

from enum import IntEnum

import numpy as np

from proxmap.errors import check_count


class Stream(IntEnum):
    """What random numbers are drawn for. Changing a number changes users' seeded results."""

    BORDERS = 1
    GROUP_SAMPLE = 2
    RAREFYING = 40
    GROUP_STARTS = 3
    GROUP_RESAMPLES = 4
    LAYOUT = 99
    STARTS = 100
    PARENTS = 101
    UNFOLDING_SAMPLE = 150
    UNFOLDING_SHUFFLES = 151
    SIMPLE_SAMPLE = 500
    SCORED_GROUPS = 501
    PERMUTATIONS = 510
    DISPERSION = 511
    SHEPARD_PAIRS = 520
    JACKKNIFE = 530
    NULL_MODEL = 540
    BATCH_STARTS = 550
    LANDMARKS = 700
    BOOTSTRAP = 700  # always followed by a task's number, unlike the landmarks
    PART_SURVEY = 710
    PART_REPRESENTATIVES = 711


def generator(seed: int, *stream: int) -> np.random.Generator:
    """Return the generator of one numbered stream of a seed."""
    return np.random.default_rng(
        np.random.SeedSequence(check_count("seed", seed, lowest=0), spawn_key=stream)
    )
