"""Fit the model that tells a voice from music and from noise, and test it on sets that it was not fitted on."""

import subprocess
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

import mido
import numpy as np
import soxr
from scipy.signal import resample_poly
from sklearn.neural_network import MLPClassifier

from humdinger.agent.demo import synthesis, tunes
from humdinger.server.library.formats.midi import read_tune
from humdinger.server.session import sound_class
from humdinger.server.session.sound_class import SoundClass, SoundClassifier
from humdinger.shared.decoding import decode, decode_whole
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.stream import FeatureWriter
from tests.benchmarks import data as d

_SOLO_PROGRAMS = (0, 0, 0, 4, 11, 22, 24, 25, 27, 40, 42, 53, 56, 65, 68, 71, 73, 74, 78, 79)


def judged(samples):
    judge = SoundClassifier()
    judge.push(FeatureWriter("hum").push(samples))
    return judge


def at_home(samples, data, rng, worst_snr_db):
    if rng.random() < 0.15:
        return samples
    if rng.random() < 0.8:
        samples = d.through_room(samples, data, rng)
    if rng.random() < 0.4:
        samples = d.through_phone(samples, data, rng)
    return d.with_noise(samples, data, rng, rng.uniform(worst_snr_db, 35))


def lone_instruments(data, rng, count):
    """Folk tunes, 8 s each, played by one instrument of FluidSynth's default sound font."""
    track, last_tick = mido.MidiTrack(), 0
    for number, path in enumerate(rng.choice(sorted((data / "hum-midi/library").iterdir())[48:], count)):
        events = [(10 * number, mido.Message("program_change", program=int(rng.choice(_SOLO_PROGRAMS))))]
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
        subprocess.run(
            ["fluidsynth", "-niq", "-R0", "-C0", "-r16000", "-F", "solos.wav", "solos.mid"], cwd=folder, check=True
        )
        sound = decode_whole(Path(folder, "solos.wav"))
    return [sound[10 * number * RATE_HZ :][: 8 * RATE_HZ] for number in range(count)]


def training_sounds(data, music, rng):
    for path in sorted(path for path in music.rglob("*") if path.is_file()):
        sound = d.excerpt(np.concatenate(list(islice(decode(path), 5))), rng.uniform(3, 10), rng)
        yield SoundClass.MUSIC, at_home(sound, data, rng, 5)
    for take in d.training_takes(data):
        voice, backing = (decode_whole(data / "voices" / part / f"{take}.opus") for part in ("voice", "backing"))
        for _ in range(3):
            seconds = rng.uniform(3, 10)
            yield SoundClass.VOICE, at_home(d.excerpt(voice, seconds, rng), data, rng, 7)
            yield (
                SoundClass.VOICE,
                at_home(resample_poly(d.excerpt(voice, seconds, rng), rng.integers(17, 28), 20), data, rng, 7),
            )
            mix = backing + rng.choice([0.3, 0.6, 1.0]) * voice * backing.std() / voice.std()
            yield SoundClass.MUSIC, at_home(d.excerpt(mix, seconds, rng), data, rng, 3)
        yield SoundClass.VOICE, at_home(d.as_whistle(d.excerpt(voice, 8, rng), rng), data, rng, 7)
        yield SoundClass.NOISE, d.with_noise(1e-3 * rng.standard_normal(100_000), data, rng, -rng.uniform(5, 40))
        yield SoundClass.NOISE, at_home(d.speech(rng), data, rng, 10)
    for solo in lone_instruments(data, rng, 160):
        yield SoundClass.VOICE, at_home(solo, data, rng, 12)
    for seed, tune in enumerate(tunes.TUNES * 8):
        hum, band = synthesis.hum(tune, seed, octave=seed % 5 % 3 - 1), synthesis.arrange(tune, 100 + seed)
        for kind, sound in ((SoundClass.VOICE, hum), (SoundClass.MUSIC, band)):
            sound = d.excerpt(soxr.resample(sound, synthesis.RATE_HZ, RATE_HZ), rng.uniform(4, 10), rng)
            yield kind, sound
            yield kind, at_home(sound, data, rng, 10)


def test_sounds(data, rng):
    hums = [decode_whole(row["query"]) for row in d.labelled_queries(data / "hum-midi")[::4]]
    yield "hum-midi", hums
    yield (
        "hum-midi in a room, noise at 10 dB",
        [d.with_noise(d.through_room(hum, data, rng), data, rng, 10) for hum in hums],
    )
    yield "room", [decode_whole(row["query"]) for row in d.labelled_queries(data / "room")]
    for folder in ("genres/library", "hum-band/library"):
        yield (
            folder,
            [d.excerpt(decode_whole(path), 10, rng) for path in sorted((data / folder).rglob("*.opus"))],
        )
    yield "songs' simulated hums", [decode_whole(row["query"]) for row in d.labelled_queries(data / "songs")[::3]]
    yield "synthetic lone instruments", lone_instruments(data, rng, 40)
    yield "synthetic speech", [d.speech(rng) for _ in range(30)]


def fit(sounds):
    kinds, rows = zip(*((kind.value, judged(sound).describe()[:-1]) for kind, sound in sounds), strict=True)
    mean, spread = np.mean(rows, axis=0), np.std(rows, axis=0)
    model = MLPClassifier((16,), alpha=3.0, solver="lbfgs", max_iter=600, random_state=0).fit(
        (rows - mean) / spread, kinds
    )
    (inner, outer), (inner_bias, outer_bias) = model.coefs_, model.intercepts_
    inner = inner / spread[:, None]
    np.savez(
        sound_class.MODEL_FILE,
        inner=np.vstack([inner, inner_bias - mean @ inner]),
        outer=np.vstack([outer, outer_bias]),
    )


def main():
    parser = d.arguments(__doc__)
    parser.add_argument(
        "--fit", type=Path, metavar="MUSIC", help="rewrite the model, fitted with this folder of music too"
    )
    options, rng = parser.parse_args(), np.random.default_rng(0)
    if options.fit:
        fit(training_sounds(options.data, options.fit, rng))
    for name, sounds in test_sounds(options.data, np.random.default_rng(1)):
        print(f"{name:36}", dict(Counter(judged(sound).classify().name for sound in sounds).most_common()))


if __name__ == "__main__":
    main()
