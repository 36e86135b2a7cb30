"""New voices and instruments from a recorded voice and its pitch."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, median_filter

from humdinger.server.kernels.compiled import kernel
from humdinger.server.training.augmentation import pick
from humdinger.server.training.networks.stems import LABEL_SAMPLES
from humdinger.shared.features.framing import RATE_HZ, Floats, midi_to_hz

_LABEL_S = LABEL_SAMPLES / RATE_HZ
_UNVOICED_PERIOD_SAMPLES = 100.0
_WAVE_SAMPLES = 2048


def resung(voice: Floats, midi: Floats, new_midi: Floats, formant_ratio: float) -> Floats:
    """The same words at another pitch and with shifted formants, by PSOLA (Moulines and Charpentier, 1990).

    Both contours are MIDI notes, with a value every `LABEL_SAMPLES`, and 0 where unvoiced.
    """
    old, new = (
        np.where(midi > 0, RATE_HZ / midi_to_hz(contour), _UNVOICED_PERIOD_SAMPLES).astype(np.float32)
        for contour in (midi, new_midi)
    )
    return _overlap_add(voice, old, new, formant_ratio)


def restyled(midi: Floats, rng: Generator) -> Floats:
    """The contour as it is, or as steady as a studio makes it, or with a trained singer's vibrato."""
    contour = _bridged(midi)
    style = rng.random()
    if style < 0.35:
        notes = gaussian_filter1d(np.rint(median_filter(contour, 15)), 1.5)
        contour += rng.uniform(0.4, 0.95) * (notes - contour)
    elif style < 0.6:
        rate_hz = rng.uniform(4.5, 7) + gaussian_filter1d(rng.normal(0, 2, len(midi)), 20)
        contour += rng.uniform(0.2, 1.2) * np.sin(2 * np.pi * _LABEL_S * rate_hz.cumsum())
    return np.where(midi > 0, contour, 0).astype(np.float32)


def harmony(midi: Floats, rng: Generator) -> Floats:
    """A second singer's contour: in unison, an octave, fourth or fifth away, or on the third that suits the key."""
    contour = _bridged(midi)
    interval = pick(rng, [0, 0, -12, 12, 3.5, 3.5, -3.5, -3.5, -5, 7])
    if interval % 1:
        notes = np.rint(median_filter(contour, 15)).astype(int)
        used = np.bincount(notes[midi > 0] % 12, minlength=12)
        narrow, wide = int(interval), int(interval + np.sign(interval))
        contour += np.where(used[(notes + narrow) % 12] >= used[(notes + wide) % 12], narrow, wide)
    else:
        contour += interval
    contour += gaussian_filter1d(rng.normal(0, 0.8, len(midi)), 8)
    return np.where(midi > 0, contour, 0).astype(np.float32)


def played(voice: Floats, midi: Floats, rng: Generator) -> Floats:
    """A whistle, a hum or a synthesiser that follows `midi` with the loudness of `voice`."""
    phase = (_per_sample(midi_to_hz(_bridged(midi))) / RATE_HZ).cumsum()
    harmonics = np.arange(1, max(2, RATE_HZ // 2 // midi_to_hz(midi.max())))[: _WAVE_SAMPLES // 2]
    amplitudes = harmonics ** -pick(rng, [0.5, 1, 1.5, 2.5, 4, 8]) * rng.lognormal(0, 0.6, len(harmonics))
    amplitudes[1::2] *= pick(rng, [1, 1, 1, 0.1])
    wave = np.fft.irfft([0, *(amplitudes * np.exp(2j * np.pi * rng.random(len(harmonics))))], _WAVE_SAMPLES)
    loudness = voice.reshape(-1, LABEL_SAMPLES).std(axis=1) ** rng.uniform(0.2, 1) * (midi > 0)
    tone = wave[(phase * _WAVE_SAMPLES).astype(int) % _WAVE_SAMPLES]
    return np.asarray(tone * _per_sample(gaussian_filter1d(loudness, 1)), np.float32)


def _bridged(midi: Floats) -> Floats:
    voiced = np.flatnonzero(midi)
    return np.asarray(np.interp(np.arange(len(midi)), voiced, midi[voiced]), np.float32)


def _per_sample(values: Floats) -> NDArray[np.float64]:
    slopes = np.diff(values, append=values[-1:])[:, None] / LABEL_SAMPLES
    return np.asarray(values[:, None] + slopes * np.arange(LABEL_SAMPLES)).ravel()


@kernel
def _overlap_add(voice: Floats, old_periods: Floats, new_periods: Floats, formant_ratio: float) -> Floats:
    sound = np.zeros_like(voice)
    source, place = 0.0, 0.0
    while place < len(voice) - LABEL_SAMPLES:
        period = old_periods[int(source / LABEL_SAMPLES + 0.5)]
        if source + period / 2 < place and source + period < len(voice) - LABEL_SAMPLES:
            source += period
            continue
        reach = period / formant_ratio
        for sample in range(max(0, int(place - reach) + 1), min(len(voice), int(place + reach) + 1)):
            read = source + (sample - place) * formant_ratio
            if 0 <= read < len(voice) - 1:
                below, distance = int(read), abs(sample - place) / reach
                value = voice[below] + (read - below) * (voice[below + 1] - voice[below])
                sound[sample] += value * (1 - distance**2 * (3 - 2 * distance))
        place += new_periods[int(place / LABEL_SAMPLES + 0.5)]
    return sound
