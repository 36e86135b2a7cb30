"""A query's pitch frames, as the steps that the matcher takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from humdinger.server.search.melody.states import STATE_FRAMES
from humdinger.shared.features.framing import Records
from humdinger.shared.features.pitch import energy_db

Values = NDArray[np.float64]

UNSETTLED_STEPS = 2
"""The last steps of a contour may still change as more frames arrive."""
CONTEXT_STEPS = 260
"""A step depends on no more than these before it."""

# Each pair is where a ramp is 0 and where it is 1.
_VOICING = (0.17, 0.52)
_BELOW_LOUDEST_DB = (-30.0, -15.0)
_ONSET_RISE_DB = (1.0, 7.0)
_LOUDEST_FRAMES = 512
_GLIDE_SEMITONES = 1.0  # Per frame; a pitch that moves this fast counts half.


@dataclass(frozen=True)
class Contour:
    """Per step: the pitch, how far to trust it, and how surely a note begins; the last two from 0 to 1."""

    midi: Values
    weights: Values
    onsets: Values

    def __len__(self) -> int:
        return len(self.midi)

    def __getitem__(self, steps: slice | NDArray[Any]) -> "Contour":
        return Contour(self.midi[steps], self.weights[steps], self.onsets[steps])

    def is_same_as(self, other: "Contour") -> bool:
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))

    def pooled(self, count: int) -> "Contour":
        """Each `count` steps as one. Where they hold two notes, the weightier wins, not their mean."""
        whole = self[: len(self) // count * count]
        midi, weights, onsets = (values.reshape(-1, count) for values in (whole.midi, whole.weights, whole.onsets))
        leader = midi[np.arange(len(midi)), weights.argmax(axis=1)]
        offsets = interval(midi - leader[:, None])
        agreeing = weights * (np.abs(offsets) < 1)
        mean = leader + (agreeing * offsets).sum(axis=1) / (agreeing.sum(axis=1) + 1e-9)
        return Contour(mean, weights.mean(axis=1), onsets.max(axis=1))

    def at_speed(self, speed: float) -> "Contour":
        """The same hum, so many times as fast. Every attack is kept, once."""
        steps = np.arange(0, len(self), speed).astype(int)
        onsets = np.maximum.reduceat(self.onsets, steps) * (np.diff(steps, append=len(self)) > 0)
        return Contour(self.midi[steps], self.weights[steps], onsets)

    def notes(self) -> list[float]:
        """The pitches that are held for a moment, each further than half a semitone from the one before."""
        held = (np.abs(interval(np.diff(self.midi))) < 0.4) & (np.minimum(self.weights[1:], self.weights[:-1]) > 0.5)
        notes: list[float] = []
        for midi in self.midi[1:][held].tolist():
            if not notes or abs(interval(midi - notes[-1])) > 0.8:
                notes.append(midi)
        return notes


def joined(contours: Sequence[Contour]) -> Contour:
    """One after the other."""
    return Contour(*map(np.concatenate, zip(*(vars(each).values() for each in contours), strict=True)))


def trace(frames: Records) -> Contour:
    """The contour of at least one `PITCH` record, in steps as long as the library's states."""
    midi, level_db = frames["cents"] / 100, energy_db(frames).astype(float)
    clarity = _ramp(frames["voicing"] / 255, *_VOICING)
    clear_db = np.pad(np.where(clarity > 0.5, level_db, -200), (_LOUDEST_FRAMES - 1, 0), constant_values=-200)
    loudest_db = sliding_window_view(clear_db, _LOUDEST_FRAMES).max(axis=1)
    moves = np.abs(interval(np.diff(midi, prepend=midi[:1], append=midi[-1:])))
    # A frame beside a leap is still a good frame of its own note; one between two moves is a glide.
    glide = (np.minimum(moves[1:], moves[:-1]) + np.minimum(np.maximum(moves[1:], moves[:-1]), 1)) / 2
    weights = clarity * _ramp(level_db - loudest_db, *_BELOW_LOUDEST_DB) / (1 + (glide / _GLIDE_SEMITONES) ** 2)
    onsets = _rises(np.maximum(level_db, loudest_db + _BELOW_LOUDEST_DB[0])) * np.pad(weights, (0, 2), "edge")[2:]
    return Contour(midi, weights, onsets).pooled(STATE_FRAMES)


def interval(semitones: Any) -> Any:
    """Folded to the nearest octave, from -6 to 6."""
    return (semitones + 6) % 12 - 6


def _rises(level_db: Values) -> Values:
    """At each frame where the level climbs fastest, how surely that is a new note."""
    padded = np.pad(level_db, 2, "edge")
    slope = np.pad(padded[3:-1] - padded[1:-3], 1)
    steepest = (slope[1:-1] >= slope[:-2]) & (slope[1:-1] > slope[2:])
    return np.asarray(steepest * _ramp(padded[4:] - np.minimum(padded[:-4], padded[1:-3]), *_ONSET_RISE_DB))


def _ramp(values: Values, zero_at: float, one_at: float) -> Values:
    return ((values - zero_at) / (one_at - zero_at)).clip(0, 1)
