"""The reverse check of an alignment: does the track have the most salient peaks that were heard?

Verification asks only whether the track's peaks were heard. That suits a noisy room, where most heard peaks are noise.
But clear notes come in bundles of partials, so a voice or another band agrees with any track by chance far more often
than the z-score allows for. Had it been the track that sounded so clearly, it would have those peaks.
"""

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.recording.fingerprint import Rows, has_peak
from humdinger.server.search.recording.landmarks import Integers
from humdinger.server.search.recording.query_map import MAP_FRAMES, STEP_FRAMES

_PER_STEP = 8
SALIENT_SHAPE = MAP_FRAMES // STEP_FRAMES * _PER_STEP, 3
SalientPeaks = NDArray[np.int64]
"""`SALIENT_SHAPE`, a ring buffer of each step's strongest peaks: frame, frequency and strength (0 for none)."""

_NOISY_STRENGTH = 100  # Music across a noisy room has about this; a hum has 140, and a synthesiser 190.
_STRENGTH_PER_HALVING = 35  # Less rejects more hums, and more true matches too. Chosen on the benchmark `room`.


def keep_salient(
    salient: SalientPeaks, start: int, end: int, frames: Integers, frequencies: Integers, strengths: Integers
) -> None:
    """Note the strongest of the peaks from frame `start` up to `end`, which are one step or the first part of one."""
    places = salient[start % MAP_FRAMES // STEP_FRAMES * _PER_STEP :][:_PER_STEP]
    places[:] = 0
    first, last = frames.searchsorted([start, end])
    best = first + (-strengths[first:last]).argsort(kind="stable")[: (end - start) * _PER_STEP // STEP_FRAMES]
    places[: len(best)].T[:] = frames[best], frequencies[best], strengths[best]


@kernel
def reverse_check(salient: SalientPeaks, start: int, end: int, rows: Rows, position: float, speed: float) -> float:
    """The factor, 0 to 1, on the z-score of an alignment whose track reaches frame `position` at `end`.

    It is 1 if the sound from `start` up to `end` was noisy, or if the track has all of its salient peaks.
    """
    count = strengths = explained = 0
    for peak in salient:
        if peak[2] and start <= peak[0] < end:
            count += 1
            strengths += peak[2]
            explained += has_peak(rows, round(position - (end - peak[0]) * speed), round(peak[1] / speed))
    if strengths <= _NOISY_STRENGTH * count:
        return 1.0
    # Cubed, since music on the same instruments can explain half of them.
    doubt = 1 - (explained / count) ** 3
    return float(0.5 ** (doubt * (strengths / count - _NOISY_STRENGTH) / _STRENGTH_PER_HALVING))
