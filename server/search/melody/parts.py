"""Dominant repetitions, after Schuller, Rigoll and Lang.

A melody found in a mix is noisy, but its errors differ from verse to verse. So the track is cut at changes into
passages of 5 to 12 s, each passage's repeats are found in any key, and its left-right model is trained on all of
them: one round of Viterbi training. The model takes the passage's place in the track, so a hum can still run
from one part into the next, and a passage heard once stays as it is.
"""

from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.melody.states import CLASSES, STATE_S
from humdinger.shared.features.framing import Floats

_SHORTEST = round(5 / STATE_S)
_LONGEST = round(12 / STATE_S)
_CONTEXT = round(1.5 / STATE_S)
_KEYS = CLASSES // 2
_MOST_REPEATS = 5
_LEAST_SIMILARITY = 0.45
_FULL_SIMILARITY = 0.65
_OTHER_KEY_HANDICAP = 0.1
_SLACK = 6  # States by which a repeat may run ahead or behind.
_SLIP_COST = 0.3
_OWN_WEIGHT = 3.0  # Verses differ in more than their errors.


def pool_repeats(melody: Floats) -> tuple[Floats, Floats]:
    """Take (states, CLASSES) probabilities; return them cleaned, and how often each state's passage recurs."""
    pooled, repeats = melody.copy(), np.zeros(len(melody), np.float32)
    if len(melody) < 2 * _SHORTEST:
        return pooled, repeats
    # Without its own long-term mean, a drone or a held chord would be a repeat of everything.
    shape = np.sqrt(melody + 0.5 * (np.roll(melody, 1, axis=1) + np.roll(melody, -1, axis=1)))
    shape -= shape.mean(axis=0)
    shape -= shape.mean(axis=1, keepdims=True)
    size = scipy.fft.next_fast_len(len(shape), real=True)
    spectrum = scipy.fft.rfft2(shape.T, (CLASSES, size))
    energy = np.concatenate([[0], np.cumsum((shape**2).sum(axis=1), dtype=float)])
    for start, end in pairwise(_boundaries(shape)):
        length = end - start
        cross = spectrum * scipy.fft.rfft2(shape[start:end].T, (CLASSES, size)).conj()
        # Keys lie whole semitones apart, and folding the spectrum in two keeps just every second shift.
        by_key = scipy.fft.irfft2(cross[:_KEYS] + cross[_KEYS:], (_KEYS, size))
        products = np.ascontiguousarray(by_key.T[: len(shape) - length + 1]) / 2
        energies = energy[length:] - energy[:-length] + 0.02 * length
        similarity = products / np.sqrt(energies * energies[start])[:, None]
        similarity[:, 1:] -= _OTHER_KEY_HANDICAP
        total, total_weight = _OWN_WEIGHT * melody[start:end], _OWN_WEIGHT
        place = start
        for _ in range(_MOST_REPEATS):
            similarity[max(0, place - length // 2) : place + length // 2 + 1] = 0
            place, semitones = divmod(int(similarity.argmax()), _KEYS)
            weight = min(1, (similarity[place, semitones] - _LEAST_SIMILARITY) / (_FULL_SIMILARITY - _LEAST_SIMILARITY))
            if weight <= 0:
                break
            path = _follow(np.roll(shape[start:end], 2 * semitones, axis=1), shape, place, _SLIP_COST)
            total += weight * np.roll(melody[path], -2 * semitones, axis=1)
            total_weight += weight
        pooled[start:end], repeats[start:end] = total / total_weight, total_weight - _OWN_WEIGHT
    return pooled, repeats


def _boundaries(shape: Floats) -> list[int]:
    """Each cut is at the greatest change between 5 and 12 s after the last."""
    sums = np.cumsum(np.pad(shape, ((_CONTEXT + 1, _CONTEXT), (0, 0))), axis=0)
    change = np.abs(sums[2 * _CONTEXT :] - 2 * sums[_CONTEXT:-_CONTEXT] + sums[: -2 * _CONTEXT]).sum(axis=1)
    cuts = [0]
    while len(shape) - cuts[-1] > _LONGEST:
        earliest, latest = cuts[-1] + _SHORTEST, min(cuts[-1] + _LONGEST, len(shape) - _SHORTEST)
        cuts.append(earliest + int(change[earliest:latest].argmax()))
    return [*cuts, len(shape)]


@kernel
def _follow(passage: Floats, shape: Floats, place: int, slip_cost: float) -> NDArray[np.int64]:
    """The Viterbi path: for each state of the passage, the state of its repeat near `place`."""
    lags = 2 * _SLACK + 1
    scores = np.zeros((len(passage) + 1, lags))
    came_from = np.zeros((len(passage), lags), np.int64)
    for state in range(len(passage)):
        for lag in range(lags):
            best, origin = scores[state, lag], lag
            for neighbour in (max(lag - 1, 0), min(lag + 1, lags - 1)):
                if scores[state, neighbour] - slip_cost > best:
                    best, origin = scores[state, neighbour] - slip_cost, neighbour
            there = min(max(place + state + lag - _SLACK, 0), len(shape) - 1)
            for pitch_class in range(CLASSES):
                best += passage[state, pitch_class] * shape[there, pitch_class]
            scores[state + 1, lag], came_from[state, lag] = best, origin
    path = np.empty(len(passage), np.int64)
    lag = int(scores[-1].argmax())
    for state in range(len(passage) - 1, -1, -1):
        path[state] = min(max(place + state + lag - _SLACK, 0), len(shape) - 1)
        lag = came_from[state, lag]
    return path
