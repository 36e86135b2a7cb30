"""Music for the likeness benchmarks, and the ways it reaches a search."""

import numpy as np
import soxr

from humdinger.server.search.likeness import SEARCH
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.gaussians import GaussianExtractor

MUSLY_RATE_HZ = 22_050
_BLOCK_SAMPLES = 8 * RATE_HZ


def blocks(samples):
    return np.split(samples, range(_BLOCK_SAMPLES, len(samples), _BLOCK_SAMPLES))


def gaussians(samples):
    return np.concatenate(list(map(GaussianExtractor().push, blocks(samples))))


def at_8_khz(samples):
    return soxr.resample(soxr.resample(samples, RATE_HZ, 8000), 8000, RATE_HZ)


def analysed(samples):
    analyser = SEARCH.analyser()
    for block in blocks(samples):
        analyser.push(block)
    return analyser.finish()
