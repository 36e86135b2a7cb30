"""Fit the classifier that tells one voice from music and from noise."""

import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import mido
import numpy as np
from numpy.random import Generator
from scipy.signal import resample_poly
from sklearn.neural_network import MLPClassifier

from humdinger.server.library.formats.midi import read_tune
from humdinger.server.search.segment import Arrays
from humdinger.server.session.sound_class import SoundClass, SoundClassifier
from humdinger.server.training.augmentation import as_whistle, excerpt, speech, through_phone, through_room, with_noise
from humdinger.server.training.corpora import training_takes, training_tunes
from humdinger.shared.decoding import decode, decode_whole
from humdinger.shared.features.framing import RATE_HZ, Floats
from humdinger.shared.features.stream import FeatureWriter

FITTED_ON = (
    "82 takes of MIR-1K, game music, Essen tunes on single instruments, and synthetic speech, hums and bands, "
    "mostly through the rooms, phones and noises of `acoustics`"
)

_SOLO_PROGRAMS = (0, 0, 0, 4, 11, 22, 24, 25, 27, 40, 42, 53, 56, 65, 68, 71, 73, 74, 78, 79)


def classifier_after(samples: Floats) -> SoundClassifier:
    """A classifier that has heard this sound."""
    classifier = SoundClassifier()
    classifier.push(FeatureWriter("hum").push(samples))
    return classifier


def lone_instruments(data: Path, rng: Generator, count: int) -> list[Floats]:
    """Folk tunes, 8 s each, played by one instrument of FluidSynth's default sound font."""
    track, last_tick = mido.MidiTrack(), 0
    for number, path in enumerate(rng.choice(np.array(training_tunes(data)), count)):
        events = [(10.0 * number, mido.Message("program_change", program=int(rng.choice(_SOLO_PROGRAMS))))]
        slowness, key = rng.uniform(1, 2), rng.integers(-12, 12)
        for start_s, end_s, midi in read_tune(path).notes.tolist():
            if start_s * slowness < 8:
                events.append((10 * number + start_s * slowness, mido.Message("note_on", note=midi + key, velocity=90)))
                events.append((10 * number + min(end_s * slowness, 8.5), mido.Message("note_off", note=midi + key)))
        for time_s, message in events:
            track.append(message.copy(time=max(0, tick := round(960 * time_s) - last_tick)))
            last_tick += max(0, tick)
    with tempfile.TemporaryDirectory() as folder:
        mido.MidiFile(tracks=[track]).save(f"{folder}/solos.mid")
        command = ["fluidsynth", "-niq", "-R0", "-C0", "-r16000", "-F", "solos.wav", "solos.mid"]
        subprocess.run(command, cwd=folder, check=True)
        sound = decode_whole(Path(folder, "solos.wav"))
    return [sound[10 * number * RATE_HZ :][: 8 * RATE_HZ] for number in range(count)]


def examples(data: Path, music: Path, labelled: Path, rng: Generator) -> Iterator[tuple[SoundClass, Floats]]:
    """Sounds of a few seconds with their class. The folder `labelled` adds files named like `007-voice.wav`."""

    def at_home(samples: Floats, worst_snr_db: float) -> Floats:
        if rng.random() < 0.15:
            return samples
        if rng.random() < 0.8:
            samples = through_room(samples, data, rng)
        if rng.random() < 0.4:
            samples = through_phone(samples, data, rng)
        return with_noise(samples, data, rng, rng.uniform(worst_snr_db, 35))

    for path in sorted(path for path in music.rglob("*") if path.is_file()):
        opening = np.concatenate(list(islice(decode(path), 5)))
        yield SoundClass.MUSIC, at_home(excerpt(opening, rng.uniform(3, 10), rng), 5)
    for _, voice, backing in training_takes(data):
        for seconds in (rng.uniform(3, 10) for _ in range(3)):
            yield SoundClass.VOICE, at_home(excerpt(voice, seconds, rng), 7)
            yield SoundClass.VOICE, at_home(resample_poly(excerpt(voice, seconds, rng), rng.integers(17, 28), 20), 7)
            mix = backing + rng.choice([0.3, 0.6, 1.0]) * voice * backing.std() / voice.std()
            yield SoundClass.MUSIC, at_home(excerpt(mix, seconds, rng), 3)
        yield SoundClass.VOICE, at_home(as_whistle(excerpt(voice, 8, rng), rng), 7)
        yield SoundClass.NOISE, with_noise(1e-3 * rng.standard_normal(100_000), data, rng, -rng.uniform(5, 40))
        yield SoundClass.NOISE, at_home(speech(rng), 10)
    for solo in lone_instruments(data, rng, 160):
        yield SoundClass.VOICE, at_home(solo, 12)
    for path in sorted(labelled.iterdir()):
        kind = SoundClass[path.stem.rpartition("-")[2].upper()]
        yield kind, (sound := excerpt(decode_whole(path), rng.uniform(4, 10), rng))
        yield kind, at_home(sound, 10)


def fit(sounds: Iterable[tuple[SoundClass, Floats]], seed: int) -> Arrays:
    """The two layers of a perceptron, each with its bias as the last row. `inner` also standardises the features."""
    kinds, rows = zip(*((kind.value, classifier_after(sound).describe()[:-1]) for kind, sound in sounds), strict=True)
    mean, spread = np.mean(rows, axis=0), np.std(rows, axis=0)
    model = MLPClassifier((16,), alpha=3.0, solver="lbfgs", max_iter=600, random_state=seed)
    model.fit((rows - mean) / spread, kinds)
    (inner, outer), (inner_bias, outer_bias) = model.coefs_, model.intercepts_
    inner = inner / spread[:, None]
    return {"inner": np.vstack([inner, inner_bias - mean @ inner]), "outer": np.vstack([outer, outer_bias])}
