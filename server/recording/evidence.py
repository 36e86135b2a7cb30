"""The check: how far a track's peaks fall on what was heard, in standard deviations of chance.

Heard peaks are painted onto a canvas of time and frequency that sums to zero along both. So a track gains
nothing from being in the same key or on the same beat, and its score is one look-up for each of its peaks.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from humdinger.server.compiled import kernel
from humdinger.server.recording.fingerprint import FREQUENCY_BITS, ROW_FRAMES, ROW_PEAKS, Rows
from humdinger.server.recording.landmarks import Integers, standings
from humdinger.shared.features.framing import Floats
from humdinger.shared.features.peaks import FREQUENCIES

STEP_FRAMES = 16
CANVAS_FRAMES = 512
MOST_OFF_SPEED = 0.045

Canvas = NDArray[np.int8]
"""(`CANVAS_FRAMES`, `FREQUENCIES`), a ring: frame `i` of the stream is row `i % CANVAS_FRAMES`."""
Scores = NDArray[np.float64]
"""(steps, 2), oldest first: each step's score, and the variance that chance would give it."""

_UNITS_PER_DEVIATION = 8
_OVER_TIME = np.array([0.55, 1.0, 0.55], np.float32)
_OVER_FREQUENCY = np.array([0.3, 0.8, 1.0, 0.8, 0.3], np.float32)
_MOAT_STEPS = 64
_MOMENT_FRAMES = 4
_MOST_PER_MOMENT = 20.0
_POINT = 16
_ONE = 1 << _POINT
_RANK_WEIGHTS = np.linspace(1.0, 0.5, ROW_PEAKS, dtype=np.float32)
_LEAST_VARIANCE = 12.0  # Keeps a few lucky peaks from counting for much.
_OFF_SPEED_COST = 8.0  # Twice the log odds against any one speed other than the right one.
_MOST_MOVES = 6


@kernel
def paint(canvas: Canvas, start: int, end: int, frames: Integers, frequencies: Integers, strengths: Integers) -> None:
    """Fill the frames from `start` up to `end`, given their peaks and those of the seconds before, in order."""
    paints = np.zeros((end - start, FREQUENCIES + 2 * _MOAT_STEPS), np.float32)
    means = np.zeros(paints.shape[1], np.float32)
    variances = np.zeros(paints.shape[1], np.float32)
    dab = np.full(2 * _MOAT_STEPS + 1, -_OVER_FREQUENCY.sum() / (2 * _MOAT_STEPS + 1), np.float32)
    dab[_MOAT_STEPS - 2 : _MOAT_STEPS + 3] += _OVER_FREQUENCY
    squares = dab * dab
    weights = (1 + 1.5 * (1 - standings(strengths)) ** 3).astype(np.float32)
    for i in range(len(frames)):
        _add(means[frequencies[i] :], dab, weights[i])
        _add(variances[frequencies[i] :], squares, weights[i] * weights[i])
        for frame in range(max(start, frames[i] - 1), min(end, frames[i] + 2)):
            _add(paints[frame - start, frequencies[i] :], dab, weights[i] * _OVER_TIME[frame - frames[i] + 1])

    span = max(end - frames[0], STEP_FRAMES)
    means = means[_MOAT_STEPS:-_MOAT_STEPS] * np.float32(_OVER_TIME.sum() / span)
    variances = variances[_MOAT_STEPS:-_MOAT_STEPS] * np.float32((_OVER_TIME**2).sum() / span)
    # A few seconds say little about one frequency, so its variance is met halfway by the average.
    gains = (_UNITS_PER_DEVIATION / np.sqrt((variances + variances.mean()) / 2)).astype(np.float32)
    for frame in range(start, end):
        row, fresh = canvas[frame % CANVAS_FRAMES], paints[frame - start, _MOAT_STEPS:]
        for i in range(FREQUENCIES):
            # Shifted, so that dropping the fraction rounds to the nearest.
            level: Any = np.int32((fresh[i] - means[i]) * gains[i] + np.float32(128.5))
            row[i] = min(max(level, 0), 255) - 128


@kernel
def _add(target: Floats, shape: Floats, weight: float) -> None:
    for i in range(len(shape)):
        target[i] += shape[i] * weight


@kernel
def check(canvas: Canvas, start: int, end: int, rows: Rows, position: float, speed: float) -> Scores:
    """Score the frames from `start` up to `end`, if the track reaches frame `position` at `end`."""
    steps = (end - start + STEP_FRAMES - 1) // STEP_FRAMES
    moments = np.zeros((steps * STEP_FRAMES // _MOMENT_FRAMES, 2), np.float32)
    # In fixed point; the added halves round to the nearest.
    pace, rise = int(_ONE / speed), int(_ONE * speed)
    first_row = max(int(position - (end - start) * speed) // ROW_FRAMES, 0)
    for row in range(first_row, min(int(position) // ROW_FRAMES + 1, len(rows))):
        row_start = int((end - start + (row * ROW_FRAMES - position) / speed + 0.5) * _ONE)
        for rank in range(ROW_PEAKS):
            peak: Any = np.int64(rows[row, rank])
            elapsed = (row_start + (peak >> FREQUENCY_BITS) * pace) >> _POINT
            frequency = ((peak & FREQUENCIES - 1) * rise + _ONE // 2) >> _POINT
            if (peak > 0) & (elapsed >= 0) & (elapsed < end - start) & (frequency < FREQUENCIES):
                weight, moment = _RANK_WEIGHTS[rank], elapsed // _MOMENT_FRAMES
                moments[moment, 0] += weight * canvas[(start + elapsed) & CANVAS_FRAMES - 1, frequency]
                moments[moment, 1] += weight * weight

    scores = np.zeros((steps, 2))
    for moment in range(len(moments)):
        step, score = moment * _MOMENT_FRAMES // STEP_FRAMES, moments[moment, 0] / _UNITS_PER_DEVIATION
        # One chord in common is a single coincidence, however many partials it has.
        scores[step, 0] += score / (1 + max(score, 0) / _MOST_PER_MOMENT)
        scores[step, 1] += moments[moment, 1]
    return scores


@kernel
def deviations(score: float, variance: float, speed: float) -> float:
    """A score in standard deviations, less what the freedom to choose a speed is worth."""
    square = max(score, 0.0) ** 2 / (variance + _LEAST_VARIANCE)
    return math.sqrt(square if speed == 1 else max(square - _OFF_SPEED_COST, square / 4))


@kernel
def best_run(scores: Scores, speed: float) -> tuple[float, int]:
    """The most deviations of any run of steps that reaches the present, and that run's first step."""
    best, first, score, variance = 0.0, len(scores) - 1, 0.0, 0.0
    for step in range(len(scores) - 1, -1, -1):
        score += scores[step, 0]
        variance += scores[step, 1]
        run = deviations(score, variance, speed)
        if run > best:
            best, first = run, step
    return best, first


@kernel
def glance(canvas: Canvas, start: int, end: int, rows: Rows, positions: Integers, speed: float) -> Floats:
    """The deviations of many positions at once."""
    found = np.empty(len(positions), np.float32)
    for i, position in enumerate(positions):
        found[i] = best_run(check(canvas, start, end, rows, float(position), speed), speed)[0]
    return found


@kernel
def refine(canvas: Canvas, start: int, end: int, rows: Rows, position: float, speed: float) -> tuple[float, float]:
    """Climb to the position and speed that fit best, as clocks drift and turntables wander."""
    best, first = best_run(check(canvas, start, end, rows, position, speed), speed)
    to_middle = (end - start - first * STEP_FRAMES) / 2
    for _ in range(_MOST_MOVES):
        was_position, was_speed = position, speed
        for shift, change in ((-0.6, 0.0), (0.6, 0.0), (0.0, -0.0012), (0.0, 0.0012)):
            tried_speed = 1.0 if abs(was_speed + change - 1) < 0.0008 else was_speed + change
            tried_position = was_position + shift + (tried_speed - was_speed) * to_middle
            tried = best_run(check(canvas, start, end, rows, tried_position, tried_speed), tried_speed)[0]
            if tried > best and abs(tried_speed - 1) <= MOST_OFF_SPEED:
                best, position, speed = tried, tried_position, tried_speed
        if position == was_position:
            break
    return position, speed
