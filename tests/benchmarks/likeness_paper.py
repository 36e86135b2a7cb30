"""Harb and Chen, "A Query by Example Music Retrieval Algorithm" (2003), as published."""

from typing import NamedTuple

import numpy as np

from humdinger.shared.features.gaussians import BAND_EDGES_HZ, BANDS, factors, means

EXCERPT_S = 20
CENTRES_HZ = BAND_EDGES_HZ[1:-1]
LOW = CENTRES_HZ < 1000
HIGH = (CENTRES_HZ >= 1000) & (CENTRES_HZ <= 4000)


class Piece(NamedTuple):
    """The mel bands' statistics, each as (seconds, bands)."""

    mean: np.ndarray
    variance: np.ndarray

    def bands(self, chosen):
        return Piece(self.mean[:, chosen], self.variance[:, chosen])


class Distances(NamedTuple):
    """Their plain average is the paper's final measure."""

    md: float
    mdhf: float
    mdlf: float
    sd: float


def piece(records):
    records = records[:EXCERPT_S]
    variance = (factors(records["covariance"]).astype(float) ** 2).sum(axis=2)
    return Piece(means(records)[:, :BANDS].astype(float), variance[:, :BANDS] + 1e-6)


def local_similarity_matrix(a, b):
    """KL2 (equation 1), summed over the bands, between each second of `a` and each of `b`.

    With its square multiplied out, each term is something of `a` times something of `b`.
    """

    def halves(x):
        moments = np.hstack([x.variance + x.mean**2, x.mean, np.ones_like(x.mean)])
        precisions = np.hstack([np.ones_like(x.mean), -2 * x.mean, x.mean**2]) / np.tile(x.variance, 3)
        return moments, precisions

    return np.hstack(halves(a)) @ np.hstack(halves(b)[::-1]).T


def distances(a, b):
    def min_distance(matrix):
        return np.sort(matrix, axis=None)[:3].mean()

    whole = local_similarity_matrix(a, b)
    high, low = (local_similarity_matrix(a.bands(chosen), b.bands(chosen)) for chosen in (HIGH, LOW))
    return Distances(min_distance(whole), min_distance(high), min_distance(low), whole.mean())
