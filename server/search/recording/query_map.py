"""The query map: a grid of time and frequency that says how much a track gains by having a peak there.

Each heard peak adds a centre-surround kernel, which sums to zero over frequency. Each frequency is then standardised
over the last seconds, so the map has zero mean along both axes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.recording.landmarks import Integers
from humdinger.shared.features.framing import Floats
from humdinger.shared.features.peaks import FREQUENCIES

STEP_FRAMES = 16
"""The search advances in steps of this many frames: 0.512 s."""
MAP_FRAMES = 512

QueryMap = NDArray[np.int8]
"""(`MAP_FRAMES`, `FREQUENCIES`), a ring buffer: frame `i` of the stream is row `i % MAP_FRAMES`."""

UNITS_PER_DEVIATION = 8
_TIME_KERNEL = np.array([0.55, 1.0, 0.55], np.float32)
_CENTRE = np.array([0.3, 0.8, 1.0, 0.8, 0.3], np.float32)
_SURROUND_STEPS = 64
_FREQUENCY_KERNEL = np.pad(_CENTRE, _SURROUND_STEPS - 2) - _CENTRE.sum() / (2 * _SURROUND_STEPS + 1)
_FREQUENCY_KERNEL_SQUARED = _FREQUENCY_KERNEL * _FREQUENCY_KERNEL
_TIME_SUM, _TIME_SQUARES = float(_TIME_KERNEL.sum()), float((_TIME_KERNEL**2).sum())


def render(
    query_map: QueryMap, start: int, end: int, frames: Integers, frequencies: Integers, strengths: Integers
) -> None:
    """Fill the map's frames from `start` up to `end`, given their peaks and those of the seconds before, in order."""
    no_stronger = np.bincount(strengths).cumsum()[strengths] / len(strengths)
    weights = (1 + 1.5 * no_stronger**3).astype(np.float32)
    rendered = np.zeros((end - start, FREQUENCIES + 2 * _SURROUND_STEPS), np.float32)
    totals = np.zeros((2, rendered.shape[1]), np.float32)
    _add_kernels(rendered, totals, frames - start, frequencies, weights)

    span = max(end - int(frames[0]), STEP_FRAMES)
    sums, squares = totals[:, _SURROUND_STEPS:-_SURROUND_STEPS]
    means, variances = sums * (_TIME_SUM / span), squares * (_TIME_SQUARES / span)
    # A few seconds say little about one frequency, so its variance is met halfway by the average.
    gains = UNITS_PER_DEVIATION / np.sqrt((variances + variances.sum() / FREQUENCIES) / 2)
    _standardise(query_map, start, end, rendered, means, gains)


@kernel
def _add_kernels(rendered: Floats, totals: Floats, frames: Integers, frequencies: Integers, weights: Floats) -> None:
    """Add the peaks that fall on `rendered` to it, and all of them, and their squares, to the `totals`."""
    for i in range(len(frames)):
        _add(totals[0, frequencies[i] :], _FREQUENCY_KERNEL, weights[i])
        _add(totals[1, frequencies[i] :], _FREQUENCY_KERNEL_SQUARED, weights[i] * weights[i])
        for frame in range(max(0, frames[i] - 1), min(len(rendered), frames[i] + 2)):
            _add(rendered[frame, frequencies[i] :], _FREQUENCY_KERNEL, weights[i] * _TIME_KERNEL[frame - frames[i] + 1])


@kernel
def _standardise(query_map: QueryMap, start: int, end: int, rendered: Floats, means: Floats, gains: Floats) -> None:
    for frame in range(start, end):
        row, fresh = query_map[frame % MAP_FRAMES], rendered[frame - start, _SURROUND_STEPS:]
        for i in range(FREQUENCIES):
            # Shifted, so that dropping the fraction rounds to the nearest.
            level: Any = np.int32((fresh[i] - means[i]) * gains[i] + np.float32(128.5))
            row[i] = min(max(level, 0), 255) - 128


@kernel
def _add(target: Floats, shape: Floats, weight: float) -> None:
    for i in range(len(shape)):
        target[i] += shape[i] * weight
