"""The textbook's examples and the small hard cases that many tests share."""

import numpy as np
from scipy.spatial.distance import pdist

import proxmap as pm

T = pm.Table(
    np.transpose(
        [
            [8, 3, 2, 1, 6, 2, 1, 5, 6, 1],
            [7, 5, 15, 9, 20, 9, 18, 1, 15, 9],
            [62, 53, 78, 95, 62, 46, 84, 72, 40, 43],
        ]
    )
)
CITIES = pm.Dissimilarities(
    [548, 289, 576, 586, 493, 195, 392, 427, 776, 577],
    labels=["Berlin", "Frankfurt", "Hamburg", "Köln", "München"],
)
# The textbook's first map of the cities.
START = [
    (0.9961, -1.5759),
    (-1.1453, 0.784),
    (-0.7835, 0.9408),
    (-0.1025, -0.0208),
    (1.0352, -0.1281),
]
_V_ROWS = [
    [6, 11, 14, 18, 23, 26, 32, 38],
    [5, 8, 12, 17, 20, 26, 32],
    [3, 9, 12, 15, 21, 27],
    [4, 9, 12, 18, 24],
    [5, 8, 14, 20],
    [3, 9, 15],
    [7, 12],
    [8],
]
V = pm.Dissimilarities(np.concatenate(_V_ROWS), labels=[f"V{i}" for i in range(1, 10)])
P = pm.Table([[0, 0], [5, 0], [6, 4], [1, 3], [2, 1], [9, 8]], labels="ABCDEF")
DP = pm.Dissimilarities(pdist(P.values), labels=P.labels)
TRI = pm.Dissimilarities([1, 5, 1])
STAR = pm.Dissimilarities([1, 1, 1, 2, 2, 2])


def codes(result):
    return {note.code for note in result.notes}
