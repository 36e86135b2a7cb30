"""Pitch, voicing and energy of one voice, from a low hum to a high whistle.

The paper's AMDF looks for the lag at which the wave repeats. Its squared form is the autocorrelation, which in
the spectrum is a comb of cosine teeth. This comb, after Camacho's SWIPE', keeps only the first and the prime
teeth, so that fractions of the pitch score low, and reads the root of the spectrum, so that no formant rules.
"""

from functools import cache

import numpy as np

from humdinger.shared.features.framing import HOP_SAMPLES, RATE_HZ, Floats, Framer, Records, hann, midi_to_hz

PITCH = np.dtype([("cents", "<u2"), ("voicing", "u1"), ("energy", "u1")])
"""Per 32 ms: the pitch in hundredths of a MIDI note, how clear it is (0 to 255), and the level."""

QUIETEST_DB = -127.5
"""The level, against full scale, that `energy` 0 stands for; each step is half a decibel."""
VOICED = 0.3
"""The voicing, on a scale to 1, from which a frame is taken for a note."""

_WINDOW_SAMPLES = 1024
_FFT_SAMPLES = 2048
_BINS = 512  # Up to 4 kHz, so that a phone call and a studio microphone give the same result.
_STEP_SEMITONES = 0.25
_MIDI = np.arange(37.0, 105.0, _STEP_SEMITONES)  # 69 Hz to 3.5 kHz
_TEETH = (1, 2, 3, 5, 7, 11, 13)
_COMPRESSION = 0.5
_MEMORY = 0.12
_ECHO = 0.0


def energy_db(frames: Records) -> Floats:
    """The level of `PITCH` records in decibels against full scale."""
    return np.asarray(frames["energy"] / np.float32(2) + QUIETEST_DB, np.float32)


class PitchExtractor:
    """Gives one `PITCH` record per hop, whatever the loudness."""

    def __init__(self) -> None:
        self._framer = Framer(_WINDOW_SAMPLES)
        self._window = hann(_WINDOW_SAMPLES)
        self._last_strengths = np.zeros((1, len(_MIDI)), np.float32)

    def push(self, samples: Floats) -> Records:
        frames = self._framer.push(samples)
        records = np.zeros(len(frames), PITCH)
        if not len(frames):
            return records
        frames = frames - frames.mean(axis=1, keepdims=True)
        spectra = np.abs(np.fft.rfft(frames * self._window, _FFT_SAMPLES)[:, :_BINS]) ** _COMPRESSION
        weights, comb = _comb()
        spectra *= weights
        strengths = spectra @ comb / (np.sqrt(np.vecdot(spectra, spectra))[:, None] + 1e-12)

        # A close call goes to the pitch that was also strong a frame ago.
        history = np.concatenate([self._last_strengths, strengths])
        self._last_strengths = history[-1:]
        best = (strengths + _MEMORY * history[:-1])[:, 1:-1].argmax(axis=1) + 1
        below, peak, above = np.take_along_axis(strengths, best[:, None] + [-1, 0, 1], axis=1).T
        vertex = (above - below) / np.maximum(2 * (2 * peak - below - above), 1e-6)
        records["cents"] = np.rint(100 * (_MIDI[best] + _STEP_SEMITONES * vertex.clip(-1, 1)))
        records["voicing"] = np.rint(255 * peak.clip(0, 1))

        middle = frames[:, HOP_SAMPLES // 2 : -HOP_SAMPLES // 2]
        level_db = 10 * np.log10(np.vecdot(middle, middle) / HOP_SAMPLES + 1e-20)
        records["energy"] = np.rint(2 * (level_db - QUIETEST_DB)).clip(0, 255)
        return records


@cache
def _comb() -> tuple[Floats, Floats]:
    """A weight per bin, and the (bins, pitches) comb, whose teeth have unit length."""
    bins_hz = np.arange(_BINS, dtype=np.float32) * RATE_HZ / _FFT_SAMPLES
    # Weigh as the ear's bands do, and leave out rumble.
    weights = (bins_hz / 80).clip(0, 1) ** 2 / np.sqrt(bins_hz + 229)
    harmonic = bins_hz[:, None] / midi_to_hz(_MIDI).astype(np.float32)
    nearest = np.rint(harmonic)
    is_tooth = np.zeros(128, np.float32)
    is_tooth[list(_TEETH)] = 1
    cosine = np.cos(2 * np.pi * harmonic)
    beside = (is_tooth[harmonic.astype(int)] + is_tooth[harmonic.astype(int) + 1]) / 2
    comb = cosine * np.where(cosine > 0, is_tooth[nearest.astype(int)], beside)
    comb *= weights[:, None] / np.sqrt(np.maximum(harmonic, 0.5))
    comb /= np.linalg.norm(np.maximum(comb, 0), axis=0)
    return weights.astype(np.float32), comb.astype(np.float32)
