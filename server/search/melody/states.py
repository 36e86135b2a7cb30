"""A track's melody as a left-right chain of HMM states, each a distribution over pitch class."""

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.segment import Arrays
from humdinger.shared.features.framing import HOP_S, Floats

CLASSES = 24
"""Half semitones, folded into one octave: people hum in their own octave, and trackers slip by one."""
STATE_FRAMES = 2
STATE_S = STATE_FRAMES * HOP_S
SCORE_PER_NAT = 16
"""Scores are integers, for the kernels' sake."""

# A state is stored in 15 bytes: half a byte for each class, and a byte for each cue.
ONSET_BYTE, REST_BYTE, PRIOR_BYTE = range(CLASSES // 2, CLASSES // 2 + 3)
LOWEST_SCORE, SCORE_GRAIN = -26, 4

# How a hummed pitch strays from the written one: mostly a little, sometimes more, and now and then anywhere.
_SPREAD_SEMITONES = 0.65
_STRAY_SPREAD_SEMITONES = 1.5
_STRAY_SHARE = 0.25
_ANYWHERE_SHARE = 0.2
# People hum through short rests, so those take their neighbours' pitch.
_HOLD_S = 0.8
_ANTICIPATION_S = 0.15
_LEAST_CONTEXT = 0.15
_NO_MELODY_RATIO = 0.4  # A hum is seldom of a passage that has no melody.

_ONSET_SHAPE = np.array([0.4, 1.0, 0.7])
_ONSET_FLOOR = 0.25
_ONSET_CONTEXT = np.ones(31)
_MOST_ONSET_NATS = 0.5  # Or tracks with sharp attacks would match every hum.
_NEIGHBOUR_SHARE = 0.6
REPEAT_SCALE = 3
"""`priors` holds so many times the log of how often a passage is heard in its track."""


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


def build_states(melody: Floats, onsets: Floats, repeats: Floats | float = 0.0, from_a_mix: bool = False) -> Arrays:
    """Turn a melody into what the matcher reads.

    `melody` is (states, CLASSES): the probability that the melody sounds, and in that class. `onsets` is how
    surely a note begins in each state, and `repeats` how often its passage recurs. A melody found in a mix is
    trusted less in its timing.

    Returns, `packed`, each state's log-likelihood ratios: `scores` for each hummed class against a random one,
    `onsets` for a hummed attack, `rests` for a hummed rest, and `priors` for being hummed at all.
    """
    resting = (1 - melody.sum(axis=1, keepdims=True)).clip(0)
    context = _decay(melody, np.exp(-STATE_S / _HOLD_S))
    context += _decay(melody[::-1].copy(), np.exp(-STATE_S / _ANTICIPATION_S))[::-1] / 2
    filled = melody + resting * context / (context.sum(axis=1, keepdims=True) + _LEAST_CONTEXT)
    ratios = CLASSES * filled @ hummed_as() + _NO_MELODY_RATIO * (1 - filled.sum(axis=1, keepdims=True)).clip(0)
    scores = np.log(_ANYWHERE_SHARE + (1 - _ANYWHERE_SHARE) * ratios)
    onset_nats = _onset_nats(onsets)
    if from_a_mix:
        scores[1:-1] += _NEIGHBOUR_SHARE * (np.maximum(scores[:-2], scores[2:]) - scores[1:-1]).clip(0)
        onset_nats = np.minimum(onset_nats, _MOST_ONSET_NATS)
    nats = {
        "scores": scores,
        "onsets": onset_nats,
        "rests": resting[:, 0],
        "priors": REPEAT_SCALE * np.log1p(np.broadcast_to(repeats, len(melody))),
    }
    return packed({name: np.rint(SCORE_PER_NAT * values).astype(np.int8) for name, values in nats.items()})


def packed(ratios: Arrays) -> Arrays:
    """As they are stored."""
    levels = ((ratios["scores"] - (LOWEST_SCORE - SCORE_GRAIN // 2)) // SCORE_GRAIN).clip(0, 15)
    pairs = levels[:, ::2] | levels[:, 1::2] << 4
    return {"states": np.column_stack([pairs, ratios["onsets"], ratios["rests"], ratios["priors"]])}


def unpacked(track: Arrays) -> Arrays:
    """The inverse of `packed`."""
    states = track["states"]
    pairs = states[:, :ONSET_BYTE]
    levels = np.stack([pairs, pairs >> 4], axis=2).reshape(-1, CLASSES) & 15
    return {
        "scores": LOWEST_SCORE + SCORE_GRAIN * levels,
        "onsets": states[:, ONSET_BYTE],
        "rests": states[:, REST_BYTE],
        "priors": states[:, PRIOR_BYTE],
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


def _onset_nats(onsets: Floats) -> NDArray[np.floating]:
    """Against the local rate of notes, so that a busy passage does not match every rhythm."""
    near = _smooth(onsets, _ONSET_SHAPE) + _ONSET_FLOOR
    usual = _smooth(near, _ONSET_CONTEXT) / _smooth(np.ones(len(near)), _ONSET_CONTEXT)
    return np.asarray(np.log(near / usual))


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
