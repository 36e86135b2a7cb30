"""Activity detection: whether there is a voice or music to be heard, whatever the loudness.

A voice holds a clear pitch, but not for ever, as a fridge or the mains does. Music may have no one pitch; its harmonic
sums stay for a while and then move on, where those of noise are new in every frame.
"""

from collections import deque

import numpy as np

from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import HOP_S, Floats
from humdinger.shared.features.harmonic_sum import PITCHES
from humdinger.shared.features.pitch import QUIETEST_DB, VOICED, energy_db

_STEP_S = 2 * HOP_S
_BACKGROUND_S = 2.0
_SMOOTHING_S = 2.0
_MUSIC_PERSISTENCE = 0.06
_LEAST_CHANGE = PITCHES * 4.0**2  # Squared salience; less than this is rounding.
_LONGEST_NOTE_S = 4.0
_VOICE_FADED_DB = 25.0
_MUSIC_FADED_DB = 12.0
_LOUDEST_FALLS_DB_PER_S = 1.0


class ActivityDetector:
    """Measures a stream's sound and its trailing silence, in steps of 64 ms."""

    def __init__(self) -> None:
        self.sound_s = 0.0
        """How much of the stream was sound."""
        self.silent_for_s = 0.0
        self.steps = 0
        self.persistence_total = 0.0
        """Summed over the steps: the correlation between frames that share no samples, less the background."""
        self._persistence = 0.0
        self._background = np.zeros(PITCHES, np.float32)
        self._changes = deque([np.zeros(PITCHES, np.float32)] * 2, 2)
        self._frames: deque[tuple[int, int, float]] = deque(maxlen=2048)
        self._note_cents, self._note_s = 0, 0.0
        self._loudest_db = QUIETEST_DB

    def push(self, features: FeatureBatch) -> None:
        """Take the next `pitch` and `harmonic_sums`."""
        if len(pitch := features.pitch):
            self._frames.extend(
                zip(pitch["cents"].tolist(), pitch["voicing"].tolist(), energy_db(pitch).tolist(), strict=True)
            )
        for salience in features.harmonic_sums["salience"].astype(np.float32) if len(features.harmonic_sums) else ():
            if len(self._frames) >= 2:
                self._step(salience, self._frames.popleft(), self._frames.popleft())

    def _step(self, salience: Floats, first: tuple[int, int, float], second: tuple[int, int, float]) -> None:
        self.steps += 1
        self._loudest_db -= _LOUDEST_FALLS_DB_PER_S * _STEP_S
        # What is far quieter than what came before is the room, or the television next door.
        faded_db = self._loudest_db - max(first[2], second[2])
        is_voice = self._is_note(first[0], second[0], min(first[1], second[1])) and faded_db < _VOICE_FADED_DB
        is_music = self._persists(salience) and faded_db < _MUSIC_FADED_DB
        if is_voice or is_music:
            self._loudest_db += 0.3 * max(0, -faded_db)  # A drum beat is not the level.
            self.sound_s += _STEP_S
            self.silent_for_s = 0.0
        else:
            self.silent_for_s += _STEP_S

    def _is_note(self, cents: int, next_cents: int, voicing: int) -> bool:
        if voicing < 255 * VOICED or abs(cents - next_cents) > 60:
            return False
        if abs((cents - self._note_cents + 600) % 1200 - 600) > 70:
            self._note_cents, self._note_s = cents, 0.0
        self._note_s += _STEP_S
        return self._note_s < _LONGEST_NOTE_S

    def _persists(self, salience: Floats) -> bool:
        self._background += (salience - self._background) * max(1 / self.steps, _STEP_S / _BACKGROUND_S)
        change = salience - self._background
        change -= change.mean()
        earlier = self._changes[0]
        self._changes.append(change)
        correlation = float(2 * (change @ earlier) / (change @ change + earlier @ earlier + _LEAST_CHANGE))
        self.persistence_total += correlation
        self._persistence += (correlation - self._persistence) * _STEP_S / _SMOOTHING_S
        return self._persistence > _MUSIC_PERSISTENCE
