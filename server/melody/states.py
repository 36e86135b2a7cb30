"""A track's melody as a left-right chain of HMM states, each a distribution over pitch class."""

import numpy as np
from numpy.typing import NDArray

from humdinger.server.compiled import kernel
from humdinger.server.segment import Arrays
from humdinger.shared.features.framing import HOP_S, Floats

CLASSES = 24
"""Half semitones, folded into one octave: people hum in their own octave, and trackers slip by one."""
STATE_FRAMES = 2
STATE_S = STATE_FRAMES * HOP_S
SCORE_PER_NAT = 16
"""Scores are integers, for the kernels' sake."""

_SPREAD_SEMITONES = 0.65
_STRAY_SPREAD_SEMITONES = 1.5
_STRAY_SHARE = 0.25
_FLOOR = 0.2
_HOLD_S = 0.8
_ANTICIPATION_S = 0.15
_FILL = 0.02
_EMPTY = 0.8
_SHARPENING = 2.0
_VOICING_POWER = 1.5


def fold(weights: Floats, lowest_midi: int) -> Floats:
    """Sum (frames, half semitones from `lowest_midi`) into (frames, CLASSES)."""
    classes = (2 * lowest_midi + np.arange(weights.shape[1])) % CLASSES
    return np.asarray(weights @ np.eye(CLASSES, dtype=np.float32)[classes])


def spread(midi: NDArray[np.floating], weights: NDArray[np.floating]) -> Floats:
    """Share each frame's weight between the two classes nearest its pitch: (frames, CLASSES)."""
    return np.asarray(weights[:, None] * (1 - _distances(2 * midi)).clip(0), np.float32)


def pool(frames: Floats, count: int = STATE_FRAMES) -> Floats:
    """The mean of each `count` rows; a remainder is left out."""
    whole = len(frames) // count
    return np.asarray(frames[: whole * count].reshape(whole, count, *frames.shape[1:]).mean(axis=1))


def sharpened(melody: Floats) -> Floats:
    """The network doubts whole notes, but the matcher would pay for that doubt again in each of their states."""
    voicing, powers = melody.sum(axis=1, keepdims=True), melody**_SHARPENING
    return np.asarray(powers / (powers.sum(axis=1, keepdims=True) + 1e-12) * voicing**_VOICING_POWER, np.float32)


def build_states(melody: Floats, onsets: Floats | None = None) -> Arrays:
    """Turn a melody into what the matcher reads.

    `melody` is (states, CLASSES): the probability that the melody sounds, and in that class. `onsets` is how
    surely a note begins in each state; without it, that is read from the melody's changes.

    Returns `scores` (states, CLASSES), the log-likelihood ratio of a hummed class against a random one, and
    `onsets` (states,), which is positive around the beginnings of notes and negative between them.
    """
    voicing = melody.sum(axis=1, keepdims=True)
    # People hum through short rests, so those take their neighbours' pitch.
    context = _decay(melody, np.exp(-STATE_S / _HOLD_S))
    context += _decay(melody[::-1].copy(), np.exp(-STATE_S / _ANTICIPATION_S))[::-1] * 0.5
    filled = melody + (1 - voicing).clip(0) * context / (context.sum(axis=1, keepdims=True) + _FILL)
    unexplained = (1 - filled.sum(axis=1, keepdims=True)).clip(0)
    ratios = CLASSES * filled @ hummed_as() + _EMPTY * unexplained
    scores = np.log(_FLOOR + (1 - _FLOOR) * ratios)
    return {
        "scores": np.rint(SCORE_PER_NAT * scores).astype(np.int8),
        "onsets": _onset_scores(_changes(melody) if onsets is None else onsets),
    }


def _distances(classes: NDArray[np.floating]) -> NDArray[np.floating]:
    """(len(classes), CLASSES) distances around the octave."""
    return np.abs((np.arange(CLASSES) - classes[:, None] + CLASSES / 2) % CLASSES - CLASSES / 2)


def hummed_as() -> Floats:
    """The probability of each hummed class, given the written one."""
    semitones = _distances(np.arange(CLASSES, dtype=np.float32)) / 2
    near, stray = (np.exp(-0.5 * (semitones / s) ** 2) for s in (_SPREAD_SEMITONES, _STRAY_SPREAD_SEMITONES))
    mixture = (1 - _STRAY_SHARE) * near / near[0].sum() + _STRAY_SHARE * stray / stray[0].sum()
    return np.asarray(mixture, np.float32)


def _changes(melody: Floats) -> Floats:
    """How much probability arrives in each state that was not near there just before."""
    before = np.concatenate([np.zeros((2, CLASSES), np.float32), melody])[: len(melody)]
    near_before = before + np.roll(before, 1, axis=1) + np.roll(before, -1, axis=1)
    arrived = (melody - near_before).clip(0).sum(axis=1)
    return np.asarray(np.minimum(arrived, 1) * 0.6, np.float32)


_ONSET_SHAPE = [0.4, 1.0, 0.7]
_ONSET_FLOOR = 0.25


def _onset_scores(onsets: Floats) -> NDArray[np.int8]:
    """Ratios against the local rate of notes, so that a busy passage does not match every rhythm."""
    near = _smooth(onsets, np.array(_ONSET_SHAPE)) + _ONSET_FLOOR
    usual = _smooth(near, np.ones(31)) / _smooth(np.ones(len(near)), np.ones(31))
    return np.asarray(np.rint(SCORE_PER_NAT * np.log(near / usual)), np.int8)


def _smooth(values: NDArray[np.floating], window: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.convolve(np.append(values, 0), window)[len(window) // 2 :][: len(values)]


@kernel
def _decay(melody: Floats, keep: float) -> Floats:
    """What last sounded, fading by `keep` per state of rest."""
    held = np.zeros_like(melody)
    for state in range(1, len(melody)):
        rest = max(0.0, 1 - melody[state - 1].sum())
        for pitch_class in range(melody.shape[1]):
            held[state, pitch_class] = melody[state - 1, pitch_class] + keep * rest * held[state - 1, pitch_class]
    return held
