"""Sound classification: whether a query is one voice, music, noise or silence, so that auto mode can route it."""

from enum import Enum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from humdinger.server.search.melody.contour import interval
from humdinger.server.search.weights import load_weights
from humdinger.shared.features.activity import ActivityDetector
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.harmonic_sum import HARMONIC_SUM, LOWEST_MIDI, PITCHES
from humdinger.shared.features.pitch import PITCH, VOICED, energy_db


class SoundClass(Enum):
    """The kinds of sound. The first three are numbered as the model's outputs."""

    NOISE = 0
    """Also speech."""
    VOICE = 1
    """One voice or instrument."""
    MUSIC = 2
    SILENCE = 3


WEIGHTS_FILE = Path(__file__).with_name("sound_class.json")
FEATURES = (
    "voicing", "held_pitch", "pitch_steps", "pitch_leaps", "clear_voicing", "mean_other_salience", "level_change",
    "mean_salience", "peak_other_salience", "high_pitch", "root_persistence", "log_ripple", "log_semitone_grid",
    "log_steps", "top_octave_salience", "bias",
)  # fmt: skip
"""The elements of `SoundClassifier.describe`."""

_SILENT_DB = -60.0  # Only if nothing stands out from the noise either: a hum may be quieter.
_LEAST_SOUND_S = 0.25
_STEADY_PERSISTENCE = 0.02  # Under this nothing moves: it is a hiss or a buzz.
_ONE_TONE_SHARE = 0.97  # Of the steps that keep their pitch.
_HARMONIC_STEPS = np.rint(24 * np.log2([1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1, 4 / 3, 3 / 2, 2, 3, 4]))


class SoundClassifier:
    """Classifies all of a stream so far, by a few rules and then a perceptron with one hidden layer.

    Its features are running means in which loud frames count more, so that pauses do not dilute them.
    """

    def __init__(self) -> None:
        self._activity = ActivityDetector()
        self._pitch = np.zeros(0, PITCH)
        self._sums = np.zeros(0, HARMONIC_SUM)
        self._totals = np.zeros(11)
        self._profile = np.zeros(PITCHES)
        self._steps = 0
        self._has_pitch = False

    def push(self, features: FeatureBatch) -> None:
        """Take the next pitch and harmonic sums."""
        self._activity.push(features)
        self._has_pitch |= bool(features.pitch["voicing"].any())
        # A client that sends one kind and not the other must not fill the memory.
        pitch, sums = (
            np.concatenate([self._pitch[-64:], features.pitch]),
            np.concatenate([self._sums[-32:], features.harmonic_sums]),
        )
        steps = max(0, min((len(pitch) - 1) // 2, len(sums)))
        self._pitch, self._sums = pitch[2 * steps :], sums[steps:]
        if steps:
            salience = sums["salience"][:steps] / 255
            self._totals += _weighted_totals(pitch[: 2 * steps + 1], salience)
            self._profile += salience.sum(axis=0)
            self._steps += steps

    @property
    def _persistence(self) -> float:
        return self._activity.persistence_total / max(1, self._activity.steps)

    def describe(self) -> NDArray[np.float64]:
        """The value of each of `FEATURES`, once at least one 64 ms step has been heard."""
        # Instruments keep returning to the same exact pitches, and to a grid of semitones; voices do not.
        profile = self._profile / self._steps
        ripple = profile[1:-1] - (profile[:-2] + profile[2:]) / 2
        on_grid = ripple[1::2].mean() - ripple[::2].mean()
        tuning = [
            np.log(ripple.std() + 0.003),
            np.log(max(0, on_grid) + 0.003),
            np.log(min(self._steps, 160)),
            profile[-24:].mean(),
        ]
        return np.array([*(self._totals[1:] / self._totals[0]), np.sqrt(max(0, self._persistence)), *tuning, 1])

    def classify(self) -> SoundClass:
        """The likeliest class of all that has been heard."""
        if not self._steps:  # Too little has been heard, or the client sends nothing but pitch.
            return SoundClass.VOICE if self._has_pitch else SoundClass.SILENCE
        one_tone = self._totals[2] > _ONE_TONE_SHARE * self._totals[0]
        if one_tone or self._activity.sound_s < _LEAST_SOUND_S or self._persistence < _STEADY_PERSISTENCE:
            return SoundClass.SILENCE if 20 * np.log10(self._totals[0] / self._steps) < _SILENT_DB else SoundClass.NOISE
        layers = load_weights(WEIGHTS_FILE, FEATURES)
        hidden = np.maximum(self.describe() @ layers["inner"], 0)
        return SoundClass(int((np.append(hidden, 1) @ layers["outer"]).argmax()))


def _weighted_totals(pitch: NDArray[np.void], salience: NDArray[np.float64]) -> NDArray[np.float64]:
    """Sums over the steps, weighted by amplitude: of 1, and then of the first ten `FEATURES`."""
    level_db, voicing, midi = energy_db(pitch).astype(float), pitch["voicing"] / 255, pitch["cents"] / 100
    moves = np.abs(midi[2::2] - midi[:-2:2])
    voiced = np.minimum(voicing[2::2], voicing[:-2:2]) > VOICED
    # One voice also raises the sums at simple ratios of its pitch; what sounds elsewhere is someone else.
    offsets = np.arange(PITCHES) - 2 * (midi[:-2:2, None] - LOWEST_MIDI)
    elsewhere = np.abs(offsets[:, :, None] - _HARMONIC_STEPS).min(axis=2) > 1.5
    columns = [
        np.ones(len(moves)),
        voicing[:-2:2],
        voiced & (np.abs(interval(moves)) < 0.3),
        voiced & (moves > 0.5) & (moves < 2.5),
        moves > 5,
        voicing[:-2:2] > 0.65,
        (salience * elsewhere).mean(axis=1),
        np.minimum(np.abs(level_db[2::2] - level_db[:-2:2]), 10) / 10,
        salience.mean(axis=1),
        (salience * elsewhere).max(axis=1),
        np.clip((midi[:-2:2] - 70) / 12, 0, 1),
    ]
    return np.asarray(np.stack(columns) @ 10 ** (level_db[:-2:2] / 20))
