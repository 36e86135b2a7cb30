"""A recording, or a MIDI melody, to the states that are stored."""

import numpy as np
import scipy  # It loads its parts on first use, so a server that only answers starts without them.

from humdinger.server.melody.tracker import LOWEST_MIDI, MelodyTracker
from humdinger.server.search.melody.embedding import with_embedding
from humdinger.server.search.melody.onsets import LATE_FRAMES, HarmonicRise
from humdinger.server.search.melody.parts import pool_repeats
from humdinger.server.search.melody.states import CLASSES, STATE_FRAMES, build_states, fold, pool, spread
from humdinger.server.search.segment import Arrays
from humdinger.shared.features.framing import HOP_S, Floats, Records

_STRETCH_FRAMES = round(600 / HOP_S)  # Repeats are sought within ten minutes, so a long file costs no more a minute.
_VIBRATO_FRAMES = 1.5
_PITCH_POWER = 2.0
_VOICING_POWER = 2.3
_RISE_WEIGHT = 2.5
_CHANGE_WEIGHT = 0.6


class MelodyAnalyser:
    def __init__(self) -> None:
        self._tracker = MelodyTracker()
        self._rise = HarmonicRise()
        self._frames = np.zeros((0, CLASSES), np.float32)
        self._rises = np.zeros(0, np.float32)
        self._stretches: list[Arrays] = []

    def push(self, samples: Floats) -> None:
        self._rise.hear(samples)
        self._keep(self._tracker.push(samples))
        while len(self._frames) > _STRETCH_FRAMES + LATE_FRAMES:
            self._analyse(_STRETCH_FRAMES)

    def finish(self) -> Arrays:
        self._rise.finish()
        self._keep(self._tracker.finish())
        self._rises = np.pad(self._rises, (0, LATE_FRAMES))
        self._analyse(len(self._frames))
        return with_embedding({"states": np.concatenate([each["states"] for each in self._stretches])})

    def _keep(self, posterior: Floats) -> None:
        if len(posterior):
            pitches, voicing = posterior[:, :-1], 1 - posterior[:, -1]
            midi = (LOWEST_MIDI + pitches.argmax(axis=1) / 2).astype(np.float32)
            self._frames = np.concatenate([self._frames, fold(pitches, LOWEST_MIDI)])
            self._rises = np.concatenate([self._rises, voicing * self._rise.along(midi)])

    def _analyse(self, count: int) -> None:
        self._stretches.append(analyse_frames(self._frames[:count], self._rises[LATE_FRAMES:][:count]))
        self._frames, self._rises = self._frames[count:], self._rises[count:]


def analyse_frames(frames: Floats, rises: Floats | None = None) -> Arrays:
    """From (frames, CLASSES), the probability every 32 ms that the melody is in each class, and its onsets."""
    voicing = pool(frames).sum(axis=1, keepdims=True)
    onsets = _CHANGE_WEIGHT * _changes(_sharpened(pool(frames), 1.0))
    if rises is not None:
        onsets += _RISE_WEIGHT * pool(rises)
    # People hum the notes, and not the singer's vibrato and scoops.
    smooth = pool(scipy.ndimage.gaussian_filter1d(frames, _VIBRATO_FRAMES, axis=0))
    melody, repeats = pool_repeats(smooth * voicing / (smooth.sum(axis=1, keepdims=True) + 1e-9))
    return build_states(_sharpened(melody, _VOICING_POWER), onsets, repeats, from_a_mix=True)


def analyse_notes(notes: Records) -> Arrays:
    """From notes that are known, which need no cleaning."""
    starts, ends = (np.rint(notes[name] / HOP_S).astype(int) for name in ("start_s", "end_s"))
    midi, sounding, onsets = np.zeros((3, ends.max() + STATE_FRAMES), np.float32)
    for start, end, note in zip(starts, np.maximum(ends, starts + 1), notes["midi"], strict=True):
        midi[start:end], sounding[start:end], onsets[start] = note, 1, STATE_FRAMES
    return with_embedding(build_states(pool(spread(midi, sounding)), pool(onsets)))


def _sharpened(melody: Floats, voicing_power: float) -> Floats:
    """The network doubts whole notes, but the matcher would pay for that doubt again in each of their states."""
    voicing, powers = melody.sum(axis=1, keepdims=True), melody**_PITCH_POWER
    return np.asarray(powers / (powers.sum(axis=1, keepdims=True) + 1e-12) * voicing**voicing_power, np.float32)


def _changes(melody: Floats) -> Floats:
    """How much probability arrives in each state that was not near there just before."""
    before = np.concatenate([np.zeros((2, CLASSES), np.float32), melody])[: len(melody)]
    near_before = before + np.roll(before, 1, axis=1) + np.roll(before, -1, axis=1)
    return np.asarray((melody - near_before).clip(0).sum(axis=1), np.float32)
