"""Pitch tracking: the fundamental frequency, voicing and energy of one voice, from a low hum to a high whistle.

Schuller, Rigoll and Lang use the average magnitude difference function (AMDF), which looks for the lag at which the
wave repeats. Its squared form is the autocorrelation, which in the spectrum is a harmonic comb. Here the comb's teeth
shrink with their number, so that fractions of the pitch score less, and its gaps count against, so that multiples do
too.
"""

from functools import cache

import numpy as np

from humdinger.shared.features.framing import HOP_SAMPLES, RATE_HZ, Floats, Framer, Records, hann, midi_to_hz

PITCH = np.dtype([("cents", "<u2"), ("voicing", "u1"), ("energy", "u1")])
"""Per 32 ms: the pitch in hundredths of a MIDI note, how clear it is (0 to 255), and the level."""

QUIETEST_DB = -127.5
"""The level, against full scale, that `energy` 0 stands for; each step is half a decibel."""
VOICED = 0.4
"""The voicing, on a scale to 1, from which a frame is taken for a note."""

_WINDOW_SAMPLES = 1024
_FFT_SAMPLES = 2048
_BINS = 512  # Up to 4 kHz, so that a phone call and a studio microphone give the same result.
_STEP_SEMITONES = 0.25
_MIDI = np.arange(37.0, 105.0, _STEP_SEMITONES)  # 69 Hz to 3.5 kHz
_COMPRESSION = 0.8
_TOOTH_DECAY = 0.4
_TOOTH_HZ = 20.0
_KNEE_HZ = 1500
_RUMBLE_HZ = 70
_MEMORY = 0.5
_ECHO = 0.15
_ECHO_FRAMES = (2, 3, 5)
_NEIGHBOURS = np.array([[-1], [0], [1]])


def energy_db(frames: Records) -> Floats:
    """The level of `PITCH` records in decibels against full scale."""
    return np.asarray(frames["energy"] / np.float32(2) + QUIETEST_DB, np.float32)


class PitchExtractor:
    """Gives one `PITCH` record per hop, whatever the loudness."""

    def __init__(self) -> None:
        self._framer = Framer(_WINDOW_SAMPLES)
        self._window = hann(_WINDOW_SAMPLES)
        self._last_spectra = np.zeros((max(_ECHO_FRAMES), _BINS), np.float32)
        self._last_strengths = np.zeros((1, len(_MIDI)), np.float32)

    def push(self, samples: Floats) -> Records:
        """Return the records that `samples` complete."""
        frames = self._framer.push(samples)
        records = np.zeros(len(frames), PITCH)
        if not len(frames):
            return records
        frames = frames - frames.mean(axis=1, keepdims=True)
        weights, comb = _comb()
        magnitudes: Floats = np.abs(np.fft.rfft(frames * self._window, _FFT_SAMPLES, norm="ortho")[:, :_BINS])
        spectra = self._without_echo(magnitudes**_COMPRESSION * weights)
        strengths = spectra @ comb / (np.sqrt(np.vecdot(spectra, spectra))[:, None] + 1e-12)

        # A close call goes to the pitch that was also strong a frame ago.
        history = np.concatenate([self._last_strengths, strengths])
        self._last_strengths = history[-1:]
        best = (strengths + _MEMORY * history[:-1])[:, 1:-1].argmax(axis=1) + 1
        below, peak, above = strengths[np.arange(len(best)), best + _NEIGHBOURS]
        vertex = (above - below) / np.maximum(2 * (2 * peak - below - above), 1e-6)
        records["cents"] = np.rint(100 * (_MIDI[best] + _STEP_SEMITONES * vertex.clip(-2, 2)))
        records["voicing"] = np.rint(255 * peak.clip(0, 1))

        middle = frames[:, HOP_SAMPLES // 2 : -HOP_SAMPLES // 2]
        level_db = 10 * np.log10(np.vecdot(middle, middle) / HOP_SAMPLES + 1e-20)
        records["energy"] = np.rint(2 * (level_db - QUIETEST_DB)).clip(0, 255)
        return records

    def _without_echo(self, spectra: Floats) -> Floats:
        """In a room the last note rings on under the next, so take off some of what came just before."""
        kept = len(self._last_spectra)
        history = np.concatenate([self._last_spectra, spectra])
        self._last_spectra = history[-kept:]
        echo = sum(history[kept - frames : -frames] for frames in _ECHO_FRAMES)
        return np.asarray(np.maximum(spectra - _ECHO * echo, 0.1 * spectra))


@cache
def _comb() -> tuple[Floats, Floats]:
    """A weight per bin, and the (bins, pitches) comb, whose teeth have unit length."""
    bins_hz = np.arange(_BINS, dtype=np.float32)[:, None] * RATE_HZ / _FFT_SAMPLES
    pitches_hz = midi_to_hz(_MIDI).astype(np.float32)
    weights = (bins_hz / _RUMBLE_HZ).clip(0, 1) ** 2 / np.sqrt(bins_hz + _KNEE_HZ)
    numbers = np.maximum(np.rint(bins_hz / pitches_hz), 1)
    # A tooth is as wide as the window and a wavering voice make a partial, but never fills the gap.
    widths_hz = np.minimum(np.hypot(_TOOTH_HZ, 0.012 * bins_hz), 0.2 * pitches_hz)
    teeth = np.exp(-0.5 * np.minimum(np.abs(bins_hz - numbers * pitches_hz) / widths_hz, 6) ** 2)
    comb = (teeth - np.sqrt(2 * np.pi) * widths_hz / pitches_hz) * weights / numbers**_TOOTH_DECAY
    comb /= np.linalg.norm(np.maximum(comb, 0), axis=0)
    return weights[:, 0].astype(np.float32), comb.astype(np.float32)
