"""Where the melody's notes begin, which is all that tells repeated notes from one long one."""

import numpy as np
import scipy

from humdinger.shared.features.framing import RATE_HZ, Floats, Framer, hann, midi_to_hz

LATE_FRAMES = 2
"""An onset is reported this much after it happens, once its note's pitch has settled."""

_WINDOW_SAMPLES = 768
_FFT_SAMPLES = 1024
_HARMONICS = np.arange(1, 9)
_SPAN = 2 * LATE_FRAMES


class HarmonicRise:
    """How much the level at the melody's own harmonics has just risen. Drums and chords count for little."""

    def __init__(self) -> None:
        self._framer = Framer(_WINDOW_SAMPLES)
        self._window = hann(_WINDOW_SAMPLES) / _FFT_SAMPLES**0.5
        self._spectra = [np.zeros((_SPAN, _FFT_SAMPLES // 2 + 1), np.float32)]

    def hear(self, samples: Floats) -> None:
        self._spectra.append(np.abs(scipy.fft.rfft(self._framer.push(samples) * self._window, _FFT_SAMPLES)))

    def finish(self) -> None:
        self.hear(np.zeros(_WINDOW_SAMPLES, np.float32))

    def along(self, midi: Floats) -> Floats:
        """The rise, in nepers of root magnitude, for the next frames of what was heard, given their pitches."""
        spectra = np.concatenate(self._spectra)
        self._spectra = [spectra[len(midi) :]]
        bins = (midi_to_hz(midi)[:, None] * _HARMONICS * _FFT_SAMPLES / RATE_HZ).astype(int)
        frames = np.arange(len(midi))[:, None, None] + np.arange(_SPAN + 1)[:, None]
        places = frames * spectra.shape[1] + bins.clip(0, spectra.shape[1] - 2)[:, None]
        partials = np.maximum(spectra.take(places), spectra.take(places + 1))  # Each lies between two bins.
        levels = np.log(np.sqrt(partials).sum(axis=2) + 1e-4)
        return np.asarray((levels[:, -2:].max(axis=1) - levels[:, :2].min(axis=1)).clip(0))
