"""The comparison of features in Schuller, Rigoll and Lang: top-1 / top-5 in percent, under one plain matcher.

Hum-to-hum is real hums against two other singers' takes of each of the 48 tunes. Hum-to-recording is the same
hums against `hum-band`. Every feature runs at 128 ms through the same left-right alignment, in every key.
"""

from dataclasses import dataclass
from functools import cached_property

import av
import numba
import numpy as np
from scipy.fft import dct
from scipy.linalg import solve_toeplitz
from scipy.ndimage import gaussian_filter1d

from humdinger.server.melody import tracker
from humdinger.server.search.melody.parts import pool_repeats
from humdinger.server.search.melody.states import CLASSES, fold, pool, spread
from humdinger.shared.features import harmonic_sum
from humdinger.shared.features.framing import RATE_HZ, Framer, hann
from humdinger.shared.features.pitch import VOICED, PitchExtractor, energy_db
from tests.benchmarks import data as d

STEP_SAMPLES = 2048


def standardised(rows):
    rows = rows.reshape(len(rows), -1)
    rows = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-6)
    return rows / np.sqrt((rows**2).sum(axis=1, keepdims=True) + 0.25)  # Or large rows would match everything.


def unit(rows):
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def blurred(classes):
    return unit(gaussian_filter1d(classes, 1.2, axis=1, mode="wrap"))


def difference(rows):
    return np.diff(rows, axis=0, prepend=rows[:1])


@dataclass
class Sound:
    """Its features, a row per step. Those of CLASSES columns turn with the key; the others do not."""

    samples: np.ndarray
    centre: "Sound | None" = None

    @cached_property
    def frames(self):
        return PitchExtractor().push(self.samples)

    @cached_property
    def midi(self):
        """Rests keep the pitch of the note before."""
        voiced = self.frames["voicing"] > min(255 * VOICED, np.median(self.frames["voicing"]))
        held = np.maximum.accumulate(np.where(voiced, np.arange(len(voiced)), voiced.argmax()))
        return np.median(self.frames["cents"][held][: len(held) // 4 * 4].reshape(-1, 4), axis=1) / 100

    @cached_property
    def pitch(self):
        return blurred(spread(self.midi, np.ones(len(self.midi))))

    @cached_property
    def semitones(self):
        return blurred(spread(np.rint(self.midi), np.ones(len(self.midi))))

    @cached_property
    def derivatives(self):
        slope = ((difference(self.midi) + 6) % 12 - 6).clip(-4, 4)
        return standardised(np.column_stack([slope, difference(slope)]))

    @cached_property
    def energy(self):
        slope = difference(pool(energy_db(self.frames), 4))
        return standardised(np.column_stack([slope, difference(slope)]))

    @cached_property
    def sums(self):
        salience = harmonic_sum.HarmonicSumExtractor().push(self.samples)["salience"].astype(np.float32) / 255
        return blurred(fold(pool(salience**2), harmonic_sum.LOWEST_MIDI))

    @cached_property
    def sum_differences(self):
        return unit(difference(self.sums))

    @cached_property
    def centre_sums(self):
        return (self.centre or self).sums

    @cached_property
    def powers(self):
        return (
            np.abs(np.fft.rfft(Framer(STEP_SAMPLES, STEP_SAMPLES).push(self.samples) * hann(STEP_SAMPLES))) ** 2 + 1e-8
        )

    @cached_property
    def mfcc(self):
        mels = np.log1p(np.fft.rfftfreq(STEP_SAMPLES, 1 / RATE_HZ) / 700) / np.log1p(4000 / 700) * 25
        bands = (1 - np.abs(mels[:, None] - np.arange(1, 25))).clip(0)
        cepstra = dct(np.log(self.powers @ bands))[:, 1:13]
        return standardised(np.hstack([cepstra, difference(cepstra)]))

    @cached_property
    def lpcc(self):
        lags = np.fft.irfft(self.powers[:, : STEP_SAMPLES // 4 + 1])[:, :18]  # Of the band up to 4 kHz.
        filters = [np.append(1, -solve_toeplitz(row[:-1] + 1e-6 * row[0] * np.eye(17)[0], row[1:])) for row in lags]
        cepstra = np.fft.irfft(-np.log(np.abs(np.fft.rfft(filters, 256))))[:, 1:18]
        return standardised(np.hstack([cepstra, difference(cepstra)]))

    @cached_property
    def melody(self):
        network = tracker.MelodyTracker()
        return pool(fold(np.concatenate([network.push(self.samples), network.finish()])[:, :-1], tracker.LOWEST_MIDI))

    @cached_property
    def network(self):
        return blurred(pool(self.melody))

    @cached_property
    def parts(self):
        return blurred(pool(pool_repeats(self.melody)[0]))


# (the query's feature, the reference's, weight)
PITCH, SUMS = ("pitch", "pitch", 1), ("sums", "sums", 1)
ROWS = {
    "pitch": [PITCH],
    "pitch, quantised to semitones": [("semitones", "semitones", 1)],
    "its first and second derivatives": [("derivatives", "derivatives", 1)],
    "pitch and derivatives": [PITCH, ("derivatives", "derivatives", 0.2)],
    "pitch and energy": [PITCH, ("energy", "energy", 0.2)],
    "pitch, energy and MFCC": [PITCH, ("energy", "energy", 0.2), ("mfcc", "mfcc", 0.4)],
    "MFCC": [("mfcc", "mfcc", 1)],
    "LPCC": [("lpcc", "lpcc", 1)],
    "harmonic sum": [SUMS],
    "its differences": [("sum_differences", "sum_differences", 1)],
    "harmonic sum of the stereo centre": [("sums", "centre_sums", 1)],
    "pitch against the melody network": [("pitch", "network", 1)],
    "the same, with parts": [("pitch", "parts", 1)],
}


@numba.njit(fastmath=True)
def best_path(similarity):
    entered, either = np.zeros((2, similarity.shape[1] + 2), np.float32)
    for row in similarity:
        for state in range(len(row) - 1, -1, -1):
            moved = max(either[state + 1], either[state] - np.float32(0.25))
            either[state + 2] = max(moved, entered[state + 2] - np.float32(0.25)) + row[state]
            entered[state + 2] = moved + row[state]
        either[:2] = -1e9
    return either[2:]


def joined(sound, features, side, key=0):
    parts = [(getattr(sound, feature[side]), feature) for feature in features]
    steps = min(len(rows) for rows, _ in parts)
    turned = [
        np.roll(rows, key, axis=1) if name in ("pitch", "semitones", "sums", "sum_differences") else rows
        for rows, (name, *_) in parts
    ]
    return np.hstack(
        [rows[:steps] * np.sqrt(feature[2]) for rows, feature in zip(turned, features, strict=True)]
    ).astype(np.float32)


def accuracy(queries, references, features):
    tables = [joined(sound, features, 1) for *_, sound in references]
    table, starts = np.vstack(tables).T.copy(), np.cumsum([0, *map(len, tables)])[:-1]
    keys = range(CLASSES if features[0][0] in ("pitch", "semitones", "sums", "sum_differences") else 1)
    places = []
    for _, tune, sound in queries:
        ends = np.max([best_path(joined(sound, features, 0, key) @ table) for key in keys], axis=0)
        order = np.argsort(-np.maximum.reduceat(ends, starts))
        places.append([*dict.fromkeys(references[number][1] for number in order), tune].index(tune))
    return f"{100 * np.mean(np.array(places) < 1):3.0f} / {100 * np.mean(np.array(places) < 5):3.0f}"


def recording(path):
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("fltp", "stereo", RATE_HZ)
        left, right = np.hstack(
            [block.to_ndarray() for frame in container.decode(audio=0) for block in resampler.resample(frame)]
        )
    centre = np.sign(left + right) * np.maximum(np.abs(left + right) - np.abs(left - right), 0)  # The paper's (2).
    return Sound((left + right) / 2, Sound(centre))


def main():
    data = d.arguments(__doc__).parse_args().data
    hums = [(int(singer[-2:]), tune, Sound(hum)) for singer, tune, hum in d.real_hums(data)]
    records = [(0, path.stem, recording(path)) for path in sorted((data / "hum-band/library").iterdir())]
    takes = [take for _, tune, _ in records for take in [hum for hum in hums if hum[1] == tune and hum[0] % 3][:2]]
    queries = [hum for hum in hums if hum[0] % 3 == 0][::2]
    print(f"{len(queries)} queries{'':26} hum-to-hum  hum-to-recording")
    for name, features in ROWS.items():
        print(f"{name:36} {accuracy(queries, takes, features)}   {accuracy(queries, records, features)}", flush=True)


if __name__ == "__main__":
    main()
