"""Sound texture: any number of 1-second Gaussians pooled into log-covariances and a modulation spectrum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from humdinger.shared.features.framing import Floats, Records
from humdinger.shared.features.gaussians import (
    BAND_EDGES_HZ,
    BAND_REGIONS,
    BANDS,
    GAUSSIAN,
    REGIONS,
    expand,
    factors,
    means,
)

PARTS = ("covariance", "covariance_within_seconds", "change", "modulation")
TEXTURE_SIZE = sum(GAUSSIAN[name].itemsize for name in ("covariance", "covariance", "change", "modulation"))
"""The length of a texture's parts together."""

_MOST_SECONDS = 600
_DB_PER_NEPER = 20 / np.log(10)
_SILENCE_DB = -85.0  # Just over the dither of 16 bits.
_PAUSE_DB = -25.0
_MISSING_TREBLE_DB = -35.0
_VARIANCE_FLOOR = 1e-3

_NARROW_COARSE_DESCRIPTORS = np.tile(np.arange(REGIONS) < REGIONS - 1, 3)
_NARROW_DESCRIPTORS = np.concatenate([BAND_REGIONS < REGIONS - 1, _NARROW_COARSE_DESCRIPTORS[REGIONS:]])


class AudibleSeconds:
    """Collects in `records` the `GAUSSIAN` records that are not silent; of a long sound, an even sample."""

    def __init__(self) -> None:
        self.records = np.zeros(0, GAUSSIAN)
        self._count = 0
        self._stride = 1

    def push(self, records: Records) -> None:
        """Take the next records."""
        audible = records[_loudness_db(records) > _SILENCE_DB]
        kept = np.concatenate([self.records, audible[-self._count % self._stride :: self._stride]])
        self._count += len(audible)
        while len(kept) > _MOST_SECONDS:
            kept = kept[::2]
            self._stride *= 2
        self.records = kept


@dataclass(frozen=True)
class Texture:
    """The statistics of how a sound varies, which depend neither on its loudness nor on its mean spectrum."""

    parts: tuple[Floats, ...]
    """A vector for each of `PARTS`. `change` is the covariance of the steps from frame to frame."""
    narrow: bool
    """Whether all above 4 kHz was left out."""

    @property
    def flat(self) -> Floats:
        """The parts end to end: `TEXTURE_SIZE` numbers."""
        return np.concatenate(self.parts)


def describe(records: Records, *, narrow: bool = False) -> Texture:
    """The texture of one or more audible `GAUSSIAN` records. `narrow` leaves out the treble even if there is some."""
    loudness_db = _loudness_db(records)
    records = records[loudness_db > 10 * np.log10(np.mean(10 ** (loudness_db / 10))) + _PAUSE_DB]
    centres = means(records)
    narrow = narrow or _lacks_treble(centres.mean(axis=0))
    used, coarse_used = _NARROW_DESCRIPTORS | (not narrow), _NARROW_COARSE_DESCRIPTORS | (not narrow)

    spreads = factors(records["covariance"]) * used[:, None]
    centres = centres * used
    weights = _weights(spreads, centres)
    within = _pooled(spreads, weights)
    between = _pooled((centres - weights @ centres)[..., None], weights)
    change = _pooled(factors(records["change"]) * coarse_used[:, None], weights)
    power_by_rate = np.tensordot(weights, expand(records["modulation"]) ** 2, 1) * coarse_used
    modulation = np.log(power_by_rate + _VARIANCE_FLOOR / len(power_by_rate))
    parts = *map(_flat_logarithm, (within + between, within, change)), (modulation - modulation.mean(axis=0))
    return Texture(tuple(part.astype(np.float32).ravel() for part in parts), narrow)


def _loudness_db(records: Records) -> NDArray[np.float64]:
    amplitudes = np.exp(means(records)[:, :BANDS], dtype=np.float64)
    return np.asarray(_DB_PER_NEPER * np.log(amplitudes.mean(axis=1)))


def _lacks_treble(mean: Floats) -> bool:
    """Whether the spectrum falls off a cliff between 3 and 7 kHz, as that of a low sample rate does."""
    middle, top = BAND_EDGES_HZ[1:-1].searchsorted([3000, 6500])
    return bool(_DB_PER_NEPER * (mean[top] - mean[middle]) < _MISSING_TREBLE_DB)


def _weights(spreads: Floats, centres: Floats) -> Floats:
    """Each second's share, which falls fast past twice the usual variance, as at a cut to silence."""
    variances = (spreads**2).sum(axis=(1, 2)) + ((centres - np.median(centres, axis=0)) ** 2).sum(axis=1)
    weights = np.maximum(variances, 2 * np.median(variances) + _VARIANCE_FLOOR) ** -2
    return np.asarray(weights / weights.sum())


def _pooled(spreads: Floats, weights: Floats) -> Floats:
    """The weighted sum of `spread @ spread.T` over the seconds."""
    return np.asarray(np.tensordot(weights, spreads @ spreads.mT, 1))


def _flat_logarithm(covariance: Floats) -> NDArray[np.float64]:
    """The matrix logarithm's lower triangle, so that distances between vectors are log-Euclidean."""
    variances, axes = np.linalg.eigh(covariance.astype(np.float64))
    logarithm = axes * np.log(variances.clip(0) + _VARIANCE_FLOOR) @ axes.T
    size = len(logarithm)
    # What is off the diagonal stands for two elements.
    return np.asarray((logarithm * np.sqrt(2 - np.eye(size)))[np.tri(size, dtype=bool)])
