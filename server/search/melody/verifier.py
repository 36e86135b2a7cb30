"""The last pass: a hum is laid on a passage in its exact key and timing, and a network judges the fit.

The embeddings know neither the key nor whether the tempo is steady. Here both are worked out along the Viterbi path.
The network reads how well each step then agrees, and gives the log odds that the hum is of this passage.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.melody.inference import load_network
from humdinger.server.search.melody.contour import Contour, Values
from humdinger.server.search.melody.embedding import STRIDE
from humdinger.server.search.melody.states import (
    CLASSES,
    LOWEST_SCORE,
    ONSET_BYTE,
    REST_BYTE,
    SCORE_GRAIN,
    SCORE_PER_NAT,
)
from humdinger.server.search.melody.viterbi import JUMP
from humdinger.shared.features.framing import Floats

Integers = NDArray[np.int64]

NETWORK_PATH = Path(__file__).with_name("verifier.onnx")

_KEY_OFFSETS = (-4, -2, -1, 0, 1, 2, 4)  # In classes.
_TIME_OFFSETS = (-5, -2, 2, 5)  # In states.
_AROUND_STEPS = (6, 24)
FEATURES = (
    "is_present", "weight", "onset", "similarity", "coarse_cost", "coarse_weight", "is_jump",
    *(f"fit_in_key{offset:+}" for offset in _KEY_OFFSETS), *(f"fit_at_state{offset:+}" for offset in _TIME_OFFSETS),
    "best_fit", "rest", "track_onset", "both_onsets", "skipped_sound", "track_change", "hum_change",
    "advance", "slip", "log_tempo", "tempo_error", "key_drift", "key_change",
    *(f"{name}_within_{steps}" for steps in _AROUND_STEPS for name in ("lag", "usual_fit")),
)  # fmt: skip

# These only have to give a plausible alignment; the network learns what a departure from it costs.
_LAGS = 7  # States to either side of the Viterbi path.
_LAG_NATS, _MOST_LAG_NATS = 1.7, 7.0
_KEY_STEP_NATS, _KEY_JUMP_NATS = 2.0, 9.0
_ONSET_WEIGHT = 3.0
_PADDING_STEPS = 16
# A tune gains at least this share of what its best 3 s do. With more, it would be found to begin late in a loose hum.
_TUNE_SHARE, _BEST_STRETCH_STEPS = 0.5, 48


class Alignment(NamedTuple):
    """How a hum lies on a passage."""

    states: Integers
    """The state under each step."""
    keys: Integers
    """How many pitch classes to add to the hum at each step."""
    tempo: float
    """States for each step."""


def aligned(contour: Contour, states: NDArray[np.int8], path: Integers, terms: Floats) -> tuple[Alignment, Floats]:
    """Refine a path of `viterbi.backtrace`, and describe it as (steps, `FEATURES`).

    `terms` has the similarity, the cost and the weight of each step of the path.
    """
    hum = np.stack([2 * contour.midi % CLASSES, contour.weights, contour.onsets], axis=1).astype(np.float32)
    on_states, keys, tempo, features = _align(hum, states, path, terms)
    return Alignment(on_states, keys, tempo), features


def log_odds(features: Floats) -> Values:
    """The network's judgement of each of (passages, steps, `FEATURES`)."""
    return load_network(NETWORK_PATH)(padded(features)).reshape(-1).astype(float)


def tune_starts(features: Floats) -> Integers:
    """For each passage, the step from which the hum is like it. Talk before that is laid on it too, but at random."""
    gains = features[..., FEATURES.index("similarity")] - features[..., FEATURES.index("coarse_cost")]
    sums = np.pad(gains.cumsum(axis=1), ((0, 0), (1, 0)))
    span, steps = min(_BEST_STRETCH_STEPS, features.shape[1]), np.arange(sums.shape[1])
    means = (sums[:, span:] - sums[:, :-span]) / span
    surplus = sums - _TUNE_SHARE * means.max(axis=1, keepdims=True) * steps
    return np.asarray(np.where(steps <= means.argmax(axis=1, keepdims=True), surplus, np.inf).argmin(axis=1))


def padded(features: Floats) -> Floats:
    """With steps of nothing at the end, up to a multiple of `STRIDE`."""
    return np.pad(features, ((0, 0), (0, _PADDING_STEPS + -features.shape[1] % STRIDE), (0, 0)))


@kernel
def _align(
    hum: Floats, packed: NDArray[np.int8], path: Integers, terms: Floats
) -> tuple[Integers, Integers, float, Floats]:
    centres = np.interp(np.arange(len(hum)), STRIDE * np.arange(len(path)) + 1.5, STRIDE * path[:, 0] + 1.5)
    coarse = np.rint(centres).astype(np.int64)
    for step in range(len(hum)):
        here, beside = step // STRIDE, min(max((step + (2 if step % STRIDE > 1 else -2)) // STRIDE, 0), len(path) - 1)
        if (
            here == beside or not 0 <= (path[here, 0] - path[beside, 0]) * (here - beside) <= 3
        ):  # No gliding over a gap.
            coarse[step] = STRIDE * path[here, 0] + step % STRIDE
    # A margin of silence, so that no index needs checking.
    margin = _LAGS + _AROUND_STEPS[-1] + 1
    first = coarse.min() - margin
    track = np.zeros((coarse.max() + margin + 1 - first, CLASSES + 3), np.float32)
    for state in range(len(track)):
        row = track[state]
        row[:CLASSES], row[CLASSES + 1] = -0.7, 1
        if 0 <= first + state < len(packed):
            source = packed[first + state]
            for pitch in range(CLASSES):
                level = source[pitch // 2] >> 4 * (pitch % 2) & 15
                row[pitch] = (LOWEST_SCORE + SCORE_GRAIN * level) / SCORE_PER_NAT
            row[CLASSES + 1], row[CLASSES + 2] = source[REST_BYTE] / SCORE_PER_NAT, source[ONSET_BYTE] / SCORE_PER_NAT
        row[CLASSES] = row[0]
    coarse -= first
    keys, tempo = _keys(hum, track, coarse), _tempo(path, terms)
    gains = _gains(hum, track, coarse, keys)
    tempo = _refitted_tempo(_timing(hum, gains, coarse, tempo), hum[:, 1], tempo)
    states = _timing(hum, gains, coarse, tempo)
    return states + first, keys, tempo, _features(hum, track, states, keys, tempo, path, terms)


@kernel
def _fit(track: Floats, state: int, pitch: float) -> float:
    """A state's log-likelihood ratio for a pitch class from 0 to 2 * `CLASSES`, which may lie between two."""
    below = int(pitch)
    index = np.uint64(below - CLASSES if below >= CLASSES else below)
    return float(track[state, index] + (pitch - below) * (track[state, index + np.uint64(1)] - track[state, index]))


@kernel
def _tempo(path: Integers, terms: Floats) -> float:
    """The mean slope of the path over its seconds that are sung, and have no jump or long skip."""
    moved, steps = 1.0, 1.0
    for step in range(4, len(path)):
        advance = path[step, 0] - path[step - 4, 0]
        if 1 <= advance <= 9:
            weight = terms[step - 4 : step + 1, 2].min()
            moved, steps = moved + weight * advance, steps + weight * 4
    return moved / steps


@kernel
def _keys(hum: Floats, track: Floats, coarse: Integers) -> Integers:
    """The Viterbi path through the keys, which drift by a class at a time or jump."""
    totals, near = np.zeros((len(hum) + 1, CLASSES), np.float32), np.empty(2 * CLASSES, np.float32)
    for step in range(len(hum)):
        for pitch in range(CLASSES):
            state = coarse[step]
            near[pitch] = near[pitch + CLASSES] = max(
                track[state - 1, pitch], track[state, pitch], track[state + 1, pitch]
            )
        before, hummed = totals[step], int(hum[step, 0] + 0.5)
        jumped = before.max() - _KEY_JUMP_NATS
        for key in range(CLASSES):
            drifted = max(before[key - 1], before[key + 1 - CLASSES]) - _KEY_STEP_NATS
            totals[step + 1, key] = max(before[key], drifted, jumped) + hum[step, 1] * near[hummed + key]
    keys, key = np.empty(len(hum), np.int64), int(totals[-1].argmax())
    for step in range(len(hum) - 1, -1, -1):
        keys[step], before = key, totals[step]
        best = before[key]
        for other in range(CLASSES):
            cost = _KEY_STEP_NATS if abs(other - keys[step]) in (1, CLASSES - 1) else _KEY_JUMP_NATS
            if before[other] - cost > best:
                best, key = before[other] - cost, other
    return keys


@kernel
def _gains(hum: Floats, track: Floats, coarse: Integers, keys: Integers) -> Floats:
    """(steps, lags): how well each step fits each state near the coarse path, in pitch and in attack."""
    gains = np.empty((len(hum), 2 * _LAGS + 1), np.float32)
    for step in range(len(hum)):
        for lag in range(gains.shape[1]):
            state = coarse[step] + lag - _LAGS
            fit = _fit(track, state, hum[step, 0] + keys[step])
            gains[step, lag] = hum[step, 1] * fit + _ONSET_WEIGHT * hum[step, 2] * track[state, CLASSES + 2]
    return gains


@kernel
def _lags(states: Integers, tempo: float) -> Values:
    """How far the path has left its tempo in all, in states. A leap counts as no more than a stumble."""
    lags = np.zeros(len(states))
    for step in range(1, len(states)):
        steady = int(step * tempo) - int((step - 1) * tempo)
        lags[step] = lags[step - 1] + min(max(states[step] - states[step - 1] - steady, -4), 4)
    return lags


@kernel
def _refitted_tempo(states: Integers, weights: Floats, tempo: float) -> float:
    """The tempo that leaves the path's lags no trend, by weighted least squares."""
    steps = np.arange(len(states))
    centred = steps - (weights * steps).sum() / (weights.sum() + 1e-6)
    trend = (weights * centred * _lags(states, tempo)).sum() / ((weights * centred**2).sum() + 100)
    return max(tempo + float(trend), tempo / 2)


@kernel
def _timing(hum: Floats, gains: Floats, coarse: Integers, tempo: float) -> Integers:
    """The Viterbi path through the states near the coarse one. Leaving a steady tempo costs, but less in a rest."""
    width = 2 * _LAGS + 1
    totals, origins = np.zeros(width, np.float32), np.empty((len(hum), width), np.int64)
    spread, sources = np.empty(width, np.float32), np.empty(width, np.int64)
    for step in range(len(hum)):
        cost = np.float32(_LAG_NATS * (0.4 + 0.6 * hum[step, 1]))
        spread[:], best = totals, int(totals.argmax())
        for lag in range(width):
            sources[lag] = lag
            if lag and spread[lag - 1] - cost > spread[lag]:
                spread[lag], sources[lag] = spread[lag - 1] - cost, sources[lag - 1]
        for lag in range(width - 2, -1, -1):
            if spread[lag + 1] - cost > spread[lag]:
                spread[lag], sources[lag] = spread[lag + 1] - cost, sources[lag + 1]
        shift = coarse[step] - coarse[max(step - 1, 0)] - (int(step * tempo) - int((step - 1) * tempo))
        leapt = totals[best] - _MOST_LAG_NATS
        for lag in range(width):
            steady = min(max(lag + shift, 0), width - 1)
            total = spread[steady] - cost * abs(lag + shift - steady)
            origins[step, lag] = sources[steady] if total >= leapt else best
            totals[lag] = max(total, leapt) + gains[step, lag]
    states, lag = np.empty(len(hum), np.int64), int(totals.argmax())
    for step in range(len(hum) - 1, -1, -1):
        states[step], lag = coarse[step] + lag - _LAGS, origins[step, lag]
    return states


@kernel
def _features(
    hum: Floats, track: Floats, states: Integers, keys: Integers, tempo: float, path: Integers, terms: Floats
) -> Floats:
    steps = len(hum)
    features = np.zeros((steps, len(FEATURES)), np.float32)
    sums = np.zeros((len(track) + 1, CLASSES + 3), np.float32)
    for state in range(len(track)):
        for column in range(CLASSES + 3):
            sums[state + 1, column] = sums[state, column] + track[state, column]
    lags, drifts = _lags(states, tempo), np.zeros(steps)
    for step in range(1, steps):
        drifts[step] = drifts[step - 1] + (keys[step] - keys[step - 1] + CLASSES // 2) % CLASSES - CLASSES // 2
    mean_drift, lag_sums, octaves = drifts.mean(), np.cumsum(lags), np.log2(tempo)
    for step in range(steps):
        state, earlier, two_back = states[step], max(step - 1, 0), max(step - 2, 0)
        pitch, weight, onset, row = (hum[step, 0] + keys[step]) % CLASSES, hum[step, 1], hum[step, 2], features[step]
        row[0], row[1], row[2], row[6] = 1, weight, onset, path[step // STRIDE, 1] == JUMP
        row[3], row[4], row[5] = terms[step // STRIDE, 0], terms[step // STRIDE, 1], terms[step // STRIDE, 2]
        column = 7
        for offset in _KEY_OFFSETS:
            row[column] = weight * _fit(track, state, pitch + offset + (CLASSES if pitch + offset < 0 else 0))
            column += 1
        for offset in _TIME_OFFSETS:
            row[column] = weight * _fit(track, state + offset, pitch)
            column += 1
        best_fit = change = np.float32(0)
        for other in range(CLASSES):
            best_fit = max(best_fit, track[state, other])
            change = max(change, track[state, other] - track[states[two_back], other])
        skipped = min(states[earlier] + 1, state)
        hum_change = abs((hum[step, 0] - hum[two_back, 0] + CLASSES / 2) % CLASSES - CLASSES / 2)
        for value in (
            np.float64(best_fit),
            np.float64(track[state, CLASSES + 1]),
            np.float64(track[state, CLASSES + 2]),
            2.0 * onset * track[state, CLASSES + 2],
            np.log1p(max(0.0, state - skipped - sums[state, CLASSES + 1] + sums[skipped, CLASSES + 1])),
            change / 2.0,
            min(hum_change, 6.0) / 3 * min(weight, hum[two_back, 1]),
            (lags[step] - lags[earlier]) / 2,
            abs(lags[step] - lags[earlier]) * (0.4 + 0.6 * weight),
            2 * octaves,
            3 * abs(octaves),
            min(abs(drifts[step] - mean_drift), 6.0) / 2,
            min(abs(drifts[step] - drifts[earlier]), 3.0),
        ):
            row[column] = value
            column += 1
        for reach in _AROUND_STEPS:
            near = min(reach, step, steps - 1 - step)
            mean_lag = (lag_sums[step + near] - lag_sums[step - near] + lags[step - near]) / (2 * near + 1)
            row[column] = min(abs(lags[step] - mean_lag), 8.0) / 2
            usual = _fit(sums, state + reach + 1, pitch) - _fit(sums, state - reach, pitch)
            row[column + 1] = weight * usual / (2 * reach + 1)
            column += 2
    return features
