"""Random mixes of the stems, with their melody."""

from typing import NamedTuple

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.fft import irfft, rfft, rfftfreq
from scipy.ndimage import maximum_filter1d

from humdinger.server.melody.salience import LOWEST_MIDI, PITCHES, STEPS_PER_SEMITONE
from humdinger.server.training.augmentation import pick
from humdinger.server.training.networks.singers import harmony, played, restyled, resung
from humdinger.server.training.networks.stems import LABEL_SAMPLES, Stem, Stems
from humdinger.shared.features.framing import HOP_SAMPLES, RATE_HZ, Floats, midi_to_hz

_Spectrum = NDArray[np.complex64]

MIX_FRAMES = 120
_MIX_SAMPLES = MIX_FRAMES * HOP_SAMPLES
_MIX_LABELS = _MIX_SAMPLES // LABEL_SAMPLES
# Reverberation wraps round, which makes the mix begin in the tail of some sound, as a real excerpt does.
_BIN_HZ = rfftfreq(_MIX_SAMPLES, 1 / RATE_HZ)
_BIN_OCTAVES = np.log2(np.maximum(_BIN_HZ, 31.25) / 31.25)
_TONAL_BINS = np.flatnonzero((_BIN_HZ > 130) & (_BIN_HZ < 1500))
_BIN_CLASSES = np.rint(69 + 12 * np.log2(_BIN_HZ[_TONAL_BINS] / 440)).astype(int) % 12


class Mix(NamedTuple):
    """One training example: mono sound, and the labels that `melody_loss` takes, with one value per frame."""

    samples: Floats
    steps: Floats
    voiced: Floats
    rests: Floats


class Mixer:
    """Draws mixes of `MIX_FRAMES`. Each depends only on the stems and on the generator that it is given."""

    def __init__(self, stems: Stems) -> None:
        rng = np.random.default_rng(0)
        self._stems = stems
        self._reverbs = [_unit_response(room) for room in stems.rooms] + [_hall(rng) for _ in range(48)]
        self._equalisers = [_equaliser(rng) for _ in range(256)]

    def mix(self, rng: Generator) -> Mix:
        """A sung or played lead over some backing, a lead alone, or sound without a melody."""
        kind = rng.random()
        if kind < 0.64:
            return self._sung(rng)
        if kind < 0.97:
            return self._instrumental(rng)
        return self._tuneless(rng)

    def _sung(self, rng: Generator) -> Mix:
        tuning = rng.uniform(-0.5, 0.5)
        voice, backing, midi = _excerpt(pick(rng, self._stems.voices), rng.integers(-4, 5) + tuning, rng)
        setting = rng.random()
        own_backing = setting < 0.35
        lead = voice
        if (treatment := rng.random()) < 0.07:
            midi = _in_range(np.where(midi > 0, restyled(midi, rng) + pick(rng, [0, 12, 24, 24]), 0))
            lead = played(voice, midi, rng)
        else:
            sung = midi
            if treatment < 0.45:
                shift = 0 if own_backing else round(np.clip(rng.normal(64, 8) - midi[midi > 0].mean(), -5, 12))
                sung = np.where(midi > 0, restyled(midi - tuning, rng) + tuning + shift, 0).astype(np.float32)
                lead = resung(voice, midi, sung, rng.uniform(0.88, 1.12) + shift / 100)
            lead = _normalised(lead)
            for _ in range(pick(rng, [0] * 9 + [1, 1, 2, 4])):
                other = resung(voice, midi, harmony(sung, rng), rng.uniform(0.85, 1.15))
                lead = lead + np.roll(_normalised(other), rng.integers(-300, 600)) * _gain(rng.uniform(-14, -5))
            midi = sung
        if rng.random() < 0.5:
            lead = _compressed(lead, rng)

        rests = np.ones(_MIX_LABELS, np.float32)
        if not own_backing:
            real = setting < 0.72
            backing = _in_key(self._stems.music if real else self._stems.bands, midi, tuning, rng)
            if real:  # Its own tune is not labelled, and takes over where the singer stops for long.
                rests = 0.5 * maximum_filter1d(midi > 0, 100).astype(np.float32)
        if rng.random() < 0.25:
            drums = _excerpt(pick(rng, self._stems.drums), rng.uniform(-3, 3), rng).backing
            backing = _normalised(backing) + _normalised(drums) * _gain(rng.uniform(-10, 0))
        return self._produced(lead, backing, midi, rests, rng.normal(-2.5, 4), rng)

    def _instrumental(self, rng: Generator) -> Mix:
        shift = rng.uniform(-3, 3)
        lead, backing, midi = _excerpt(pick(rng, self._stems.bands), shift, rng)
        lead_db, rests = rng.normal(-1.5, 3.5), np.full(_MIX_LABELS, 0.5, np.float32)
        if rng.random() < 0.2:
            # Loud enough to be the melody, whatever tune the real music has.
            backing = _in_key(self._stems.music, midi, shift - round(shift), rng)
            lead_db, rests = rng.normal(1, 3), 0.3 * rests
        return self._produced(lead, backing, midi, rests, lead_db, rng)

    def _tuneless(self, rng: Generator) -> Mix:
        drums = _excerpt(pick(rng, self._stems.drums), rng.uniform(-4, 4), rng).backing
        sound = pick(rng, [drums, drums, self._noise(rng)])
        nothing = np.zeros(MIX_FRAMES, np.float32)
        return Mix(irfft(self._placed(sound, -10, rng)) * _gate(rng), nothing, nothing, nothing + 1)

    def _produced(
        self, lead: Floats, backing: Floats, midi: Floats, rests: Floats, lead_db: float, rng: Generator
    ) -> Mix:
        lead, backing = (_driven(sound, rng) if rng.random() < 0.1 else sound for sound in (lead, backing))
        if rng.random() < 0.1:
            lead = lead + np.roll(lead, rng.integers(1200, 7000)) * _gain(rng.uniform(-18, -8))
        if rng.random() < 0.06:
            backing, lead_db, rests = self._noise(rng), rng.uniform(5, 70), np.ones_like(rests)
        lead_gain = _gain(lead_db) * np.float32(np.sqrt((midi > 0).mean()))
        samples = irfft(self._placed(lead, -10, rng) * lead_gain + self._placed(backing, -12, rng))
        if rng.random() < 0.15:
            samples = _driven(samples, rng, most=1)
        at_frames = np.rint(np.arange(MIX_FRAMES) * HOP_SAMPLES / LABEL_SAMPLES).astype(int)
        midi = _in_range(midi)[at_frames]
        voiced = (midi > 0).astype(np.float32)
        return Mix(samples, (midi - LOWEST_MIDI) * STEPS_PER_SEMITONE, voiced, rests[at_frames] * (1 - voiced))

    def _placed(self, sound: Floats, reverb_db: float, rng: Generator) -> _Spectrum:
        """The spectrum of `sound`, equalised, perhaps in a room, and of unit power."""
        spectrum = rfft(sound) * pick(rng, self._equalisers)
        if rng.random() < 0.7:
            spectrum *= 1 + pick(rng, self._reverbs) * _gain(rng.normal(reverb_db, 5))
        return np.asarray(spectrum * np.float32(_MIX_SAMPLES / (np.linalg.norm(spectrum) + 1e-9)))

    def _noise(self, rng: Generator) -> Floats:
        if rng.random() < 0.5:
            return rng.standard_normal(_MIX_SAMPLES, np.float32)
        noise = pick(rng, self._stems.noises)
        return np.resize(np.roll(noise, rng.integers(len(noise))), _MIX_SAMPLES)


def _excerpt(stem: Stem, semitones: float, rng: Generator) -> Stem:
    """A random stretch with some of the lead in it, played faster or slower like a tape."""
    speed = 2 ** (semitones / 12)
    labels = int(_MIX_LABELS * speed) + 2
    for _ in range(20):
        first = rng.integers(len(stem.backing) // LABEL_SAMPLES - labels)
        if not stem.midi.any() or np.count_nonzero(stem.midi[first : first + labels]) > labels / 5:
            break
    lead, backing = (
        soxr.resample(stretch.astype(np.float32), speed * RATE_HZ, RATE_HZ, "QQ")[:_MIX_SAMPLES]
        for stretch in (sound[first * LABEL_SAMPLES : (first + labels) * LABEL_SAMPLES] for sound in stem[:2])
    )
    if not len(stem.midi):
        return Stem(lead, backing, stem.midi)
    midi = stem.midi.take(first + np.rint(np.arange(_MIX_LABELS) * speed).astype(int), mode="clip")
    return Stem(lead, backing, np.where(midi > 0, midi.astype(np.float32) + np.float32(semitones), 0))


def _in_key(stems: list[Stem], midi: Floats, tuning: float, rng: Generator) -> Floats:
    """Unrelated backing in the key that suits `midi` best, lest the lead stand out by clashing."""
    stem = pick(rng, stems)
    length = int(1.45 * _MIX_SAMPLES)
    start = rng.integers(len(stem.backing) - length)
    backing = stem.backing[start : start + length].astype(np.float32)
    chroma = np.bincount(_BIN_CLASSES, np.abs(rfft(backing[:_MIX_SAMPLES])[_TONAL_BINS]) ** 1.5)
    sung = np.bincount(np.rint(midi[midi > 0] - tuning).astype(int) % 12, minlength=12)
    shift = max(range(-5, 6), key=lambda semitones: np.roll(chroma, semitones) @ sung)
    return np.asarray(soxr.resample(backing, 2 ** ((shift + tuning) / 12) * RATE_HZ, RATE_HZ, "QQ")[:_MIX_SAMPLES])


def _in_range(midi: Floats) -> Floats:
    """Notes beyond the network's range, moved in by an octave."""
    highest = LOWEST_MIDI + (PITCHES - 1) / STEPS_PER_SEMITONE
    return np.asarray(midi - 12 * (midi > highest) + 12 * ((midi > 0) & (midi < LOWEST_MIDI)), np.float32)


def _gain(db: float) -> np.float32:
    return np.float32(10 ** (db / 20))


def _normalised(sound: Floats) -> Floats:
    return np.asarray(sound / (sound.std() + np.float32(1e-9)))


def _driven(sound: Floats, rng: Generator, most: float = 3) -> Floats:
    return np.asarray(np.tanh(_normalised(sound) * np.float32(rng.uniform(0.3, most))))


def _compressed(sound: Floats, rng: Generator) -> Floats:
    loudness = maximum_filter1d(_normalised(sound).reshape(-1, LABEL_SAMPLES).std(axis=1), 7)
    gains = np.maximum(loudness, 0.3) ** -rng.uniform(0.3, 0.8)
    smooth = np.interp(np.arange(len(sound)) / LABEL_SAMPLES - 0.5, np.arange(len(gains)), gains)
    return np.asarray(sound * smooth, np.float32)


def _gate(rng: Generator) -> Floats:
    """Now and then, silence for part of the mix."""
    return (np.arange(_MIX_SAMPLES) >= rng.integers(-_MIX_SAMPLES, _MIX_SAMPLES)).astype(np.float32)


def _unit_response(response: Floats) -> _Spectrum:
    return np.asarray(rfft(response / np.linalg.norm(response), _MIX_SAMPLES), np.complex64)


def _hall(rng: Generator) -> _Spectrum:
    time_s = np.arange(_MIX_SAMPLES) / RATE_HZ
    decay = 10 ** (-3 * time_s / rng.uniform(0.5, 2.8)) * (time_s > rng.uniform(0.005, 0.06))
    dulling = (1 / (1 + _BIN_HZ / rng.uniform(3000, 10_000))).astype(np.float32)
    return np.asarray(_unit_response((rng.normal(size=_MIX_SAMPLES) * decay).astype(np.float32)) * dulling)


def _equaliser(rng: Generator) -> Floats:
    octaves = np.arange(9)
    db = np.interp(_BIN_OCTAVES, octaves, rng.normal(0, 3, 9) + rng.normal(0.5, 1.5) * octaves)
    low_hz = midi_to_hz(rng.uniform(20, 60)) if rng.random() < 0.4 else 20
    high_hz = rng.uniform(3000, 7000) if rng.random() < 0.15 else 20_000
    band = _BIN_HZ**2 / np.hypot(_BIN_HZ**2, low_hz**2) / np.hypot(1, (_BIN_HZ / high_hz) ** 10)
    return np.asarray(10 ** (db / 20) * band, np.float32)
