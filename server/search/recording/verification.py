"""Verification of an alignment: how well a track's peaks agree with the query map, as a z-score against chance.

The map has zero mean over time and over frequency, so a track gains nothing from being in the same key or on the same
beat. A score takes one look-up for each of the track's peaks.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.recording.fingerprint import FREQUENCY_BITS, ROW_FRAMES, ROW_PEAKS, Rows
from humdinger.server.search.recording.landmarks import Integers
from humdinger.server.search.recording.prefetch import prefetch
from humdinger.server.search.recording.query_map import MAP_FRAMES, STEP_FRAMES, UNITS_PER_DEVIATION, QueryMap
from humdinger.shared.features.framing import Floats
from humdinger.shared.features.peaks import FREQUENCIES

MOST_OFF_SPEED = 0.045

Scores = NDArray[np.float64]
"""(steps, 2), oldest first: each step's score, and the variance that chance would give it."""

_SLICE_FRAMES = 4
_SLICES_PER_STEP = STEP_FRAMES // _SLICE_FRAMES
_MOST_PER_SLICE = 20.0  # A slice's score saturates here.
_FRACTION_BITS = 16
_ONE = 1 << _FRACTION_BITS
_FULL_WEIGHT = 2 * (ROW_PEAKS - 1)  # Less a peak's rank, so the weakest counts half.
_LEAST_VARIANCE = 12.0  # Keeps a few lucky peaks from counting for much.
_OFF_SPEED_COST = 8.0  # Twice the log odds against any one speed other than 1.
_MOST_MOVES = 6
_LOOK_AHEAD = 3
_PEAKS_PER_LINE = 32


def verify(query_map: QueryMap, start: int, end: int, rows: Rows, position: float, speed: float) -> Scores:
    """The `Scores` of the stream's frames from `start` up to `end`, if the track reaches frame `position` at `end`."""
    slices, scores = _workspace(start, end)
    _verify(query_map, start, end, rows, position, speed, slices, scores)
    return scores


def _workspace(start: int, end: int) -> tuple[Integers, Scores]:
    steps = (end - start + STEP_FRAMES - 1) // STEP_FRAMES
    return np.zeros(steps * _SLICES_PER_STEP, np.int64), np.empty((steps, 2))


@kernel
def _verify(
    query_map: QueryMap,
    start: int,
    end: int,
    rows: Rows,
    position: float,
    speed: float,
    slices: Integers,
    scores: Scores,
) -> None:
    """Fills `scores`, and leaves `slices` as empty as it found them. Each sums `score << 32 | variance`."""
    if end <= start:
        return
    # In fixed point; the added halves round to the nearest.
    time_scale, frequency_scale = int(_ONE / speed), int(_ONE * speed)
    first_row = max(int(position - (end - start) * speed) // ROW_FRAMES, 0)
    for row in range(first_row, min(int(position) // ROW_FRAMES + 1, len(rows))):
        row_start = int((end - start + (row * ROW_FRAMES - position) / speed + 0.5) * _ONE)
        for rank in range(ROW_PEAKS):
            peak: Any = np.int64(rows[row, rank])
            elapsed = (row_start + (peak >> FREQUENCY_BITS) * time_scale) >> _FRACTION_BITS
            frequency = ((peak & FREQUENCIES - 1) * frequency_scale + _ONE // 2) >> _FRACTION_BITS
            # One that is out of range gets no weight, since a branch here is a toss-up.
            counts = (peak > 0) & (elapsed >= 0) & (elapsed < end - start) & (frequency < FREQUENCIES)
            weight, time_slice = counts * (_FULL_WEIGHT - rank), counts * elapsed // _SLICE_FRAMES
            level = np.int64(query_map[(start + elapsed) & MAP_FRAMES - 1, frequency & FREQUENCIES - 1])
            slices[np.uint64(time_slice)] += weight * ((level << 32) + weight)

    for step in range(len(scores)):
        total = variance = 0.0
        for at in range(step * _SLICES_PER_STEP, (step + 1) * _SLICES_PER_STEP):
            score = (slices[at] >> 32) / (_FULL_WEIGHT * UNITS_PER_DEVIATION)
            # One chord in common is a single coincidence, however many partials it has.
            total += score / (1 + max(score, 0.0) / _MOST_PER_SLICE)
            variance += (slices[at] & 0xFFFFFFFF) / _FULL_WEIGHT**2
            slices[at] = 0
        scores[step, 0], scores[step, 1] = total, variance


@kernel
def z_score(score: float, variance: float, speed: float) -> float:
    """A summed score over its standard deviation by chance, less a penalty if the speed was free to differ from 1."""
    square = max(score, 0.0) ** 2 / (variance + _LEAST_VARIANCE)
    return math.sqrt(square if speed == 1 else max(square - _OFF_SPEED_COST, square / 4))


@kernel
def best_run(scores: Scores, speed: float) -> tuple[float, int]:
    """The highest z-score of any run of steps that ends with the last, and that run's first step."""
    best, first, score, variance = 0.0, len(scores) - 1, 0.0, 0.0
    for step in range(len(scores) - 1, -1, -1):
        score += scores[step, 0]
        variance += scores[step, 1]
        run = z_score(score, variance, speed)
        if run > best:
            best, first = run, step
    return best, first


def prescore(query_map: QueryMap, start: int, end: int, rows: Rows, positions: Integers, speed: float) -> Floats:
    """The `best_run` z-score of each of many `positions` in a segment's `rows`, to choose which ones to track."""
    found = np.empty(len(positions), np.float32)
    _prescore(query_map, start, end, rows, positions, speed, *_workspace(start, end), found)
    return found


@kernel
def _prescore(
    query_map: QueryMap,
    start: int,
    end: int,
    rows: Rows,
    positions: Integers,
    speed: float,
    slices: Integers,
    scores: Scores,
    found: Floats,
) -> None:
    for i in range(-_LOOK_AHEAD, len(positions)):
        if i + _LOOK_AHEAD < len(positions):
            last_row = positions[i + _LOOK_AHEAD] // ROW_FRAMES
            first_row = last_row - (end - start) // ROW_FRAMES - 1
            for peak in range(first_row * ROW_PEAKS, (last_row + 1) * ROW_PEAKS + _PEAKS_PER_LINE, _PEAKS_PER_LINE):
                prefetch(rows, peak)
        if i >= 0:
            _verify(query_map, start, end, rows, float(positions[i]), speed, slices, scores)
            found[i] = best_run(scores, speed)[0]


def refine(query_map: QueryMap, start: int, end: int, rows: Rows, position: float, speed: float) -> tuple[float, float]:
    """The position and speed nearby that score best, by hill climbing. Clocks drift, and turntables wander."""
    return _refine(query_map, start, end, rows, position, speed, *_workspace(start, end))


@kernel
def _refine(
    query_map: QueryMap,
    start: int,
    end: int,
    rows: Rows,
    position: float,
    speed: float,
    slices: Integers,
    scores: Scores,
) -> tuple[float, float]:
    _verify(query_map, start, end, rows, position, speed, slices, scores)
    best, first = best_run(scores, speed)
    to_middle = (end - start - first * STEP_FRAMES) / 2
    for _ in range(_MOST_MOVES):
        was_position, was_speed = position, speed
        for shift, change in ((-0.6, 0.0), (0.6, 0.0), (0.0, -0.0012), (0.0, 0.0012)):
            tried_speed = 1.0 if abs(was_speed + change - 1) < 0.0008 else was_speed + change
            tried_position = was_position + shift + (tried_speed - was_speed) * to_middle
            _verify(query_map, start, end, rows, tried_position, tried_speed, slices, scores)
            tried = best_run(scores, tried_speed)[0]
            if tried > best and abs(tried_speed - 1) <= MOST_OFF_SPEED:
                best, position, speed = tried, tried_position, tried_speed
        if position == was_position:
            break
    return position, speed
