"""A recording, or a MIDI melody, to the states that are stored."""

import numpy as np

from humdinger.server.melody.parts import pool_repeats
from humdinger.server.melody.states import STATE_FRAMES, build_states, fold, pool, sharpened, spread
from humdinger.server.melody.tracker import LOWEST_MIDI, MelodyTracker
from humdinger.server.segment import Arrays
from humdinger.shared.features.framing import HOP_S, Floats, Records


class MelodyAnalyser:
    def __init__(self) -> None:
        self._tracker = MelodyTracker()
        self._frames: list[Floats] = []

    def push(self, samples: Floats) -> None:
        self._keep(self._tracker.push(samples))

    def finish(self) -> Arrays:
        self._keep(self._tracker.finish())
        return analyse_frames(np.concatenate(self._frames))

    def _keep(self, posterior: Floats) -> None:
        self._frames.append(fold(posterior[:, :-1], LOWEST_MIDI))


def analyse_frames(frames: Floats) -> Arrays:
    """From (frames, CLASSES): the probability, every 32 ms, that the melody is in each pitch class."""
    melody, _ = pool_repeats(pool(frames))
    return build_states(sharpened(melody))


def analyse_notes(notes: Records) -> Arrays:
    """From notes that are known, which need no cleaning."""
    starts, ends = (np.rint(notes[name] / HOP_S).astype(int) for name in ("start_s", "end_s"))
    midi, sounding, onsets = np.zeros((3, ends.max() + STATE_FRAMES), np.float32)
    for start, end, note in zip(starts, np.maximum(ends, starts + 1), notes["midi"], strict=True):
        midi[start:end], sounding[start:end], onsets[start] = note, 1, STATE_FRAMES
    return build_states(pool(spread(midi, sounding)), pool(onsets))
