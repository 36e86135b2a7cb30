"""Fit the model that tells a voice from music and from noise, and test it on sets that it was not fitted on."""

from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly
from sklearn.linear_model import LogisticRegression

from humdinger.agent.demo import synthesis, tunes
from humdinger.server import texture
from humdinger.server.texture import Texture, TextureJudge
from humdinger.shared.decoding import decode, decode_whole
from humdinger.shared.features.stream import FeatureWriter
from tests.benchmarks import data as d


def judged(samples):
    judge = TextureJudge()
    judge.push(FeatureWriter("hum").push(samples))
    return judge


def at_home(samples, data, rng, worst_snr_db):
    if rng.random() < 0.7:
        samples = d.through_room(samples, data, rng)
    if rng.random() < 0.4:
        samples = d.through_phone(samples, data, rng)
    return d.with_noise(samples, data, rng, rng.uniform(worst_snr_db, 35))


def training_sounds(data, music, rng):
    for path in sorted(path for path in music.rglob("*") if path.is_file()):
        sound = d.excerpt(np.concatenate(list(islice(decode(path), 5))), rng.uniform(3, 10), rng)
        yield Texture.MUSIC, at_home(sound, data, rng, 5)
    for take in d.training_takes(data):
        voice, backing = (decode_whole(data / "voices" / part / f"{take}.opus") for part in ("voice", "backing"))
        for _ in range(3):
            seconds = rng.uniform(3, 10)
            yield Texture.VOICE, at_home(d.excerpt(voice, seconds, rng), data, rng, 7)
            yield (
                Texture.VOICE,
                at_home(resample_poly(d.excerpt(voice, seconds, rng), rng.integers(17, 28), 20), data, rng, 7),
            )
            mix = backing + rng.choice([0.3, 0.6, 1.0]) * voice * backing.std() / voice.std()
            yield Texture.MUSIC, at_home(d.excerpt(mix, seconds, rng), data, rng, 3)
        yield Texture.VOICE, at_home(d.as_whistle(d.excerpt(voice, 8, rng), rng), data, rng, 7)
        yield Texture.NOISE, d.with_noise(1e-3 * rng.standard_normal(100_000), data, rng, -rng.uniform(5, 40))
        yield Texture.NOISE, at_home(d.speech(rng), data, rng, 10)
    for seed, tune in enumerate(tunes.TUNES * 3):
        yield Texture.VOICE, at_home(synthesis.hum(tune, seed, octave=seed % 3 - 1), data, rng, 7)
        yield Texture.MUSIC, at_home(d.excerpt(synthesis.arrange(tune, seed), 8, rng), data, rng, 10)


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
    yield "synthetic speech", [d.speech(rng) for _ in range(30)]


def main():
    parser = d.arguments(__doc__)
    parser.add_argument(
        "--fit", type=Path, metavar="MUSIC", help="print new weights, fitted with this folder of music too"
    )
    options, rng = parser.parse_args(), np.random.default_rng(0)
    if options.fit:
        kinds, rows = zip(
            *(
                (kind.value, judged(sound).describe())
                for kind, sound in training_sounds(options.data, options.fit, rng)
            ),
            strict=True,
        )
        texture.WEIGHTS = LogisticRegression(C=30, fit_intercept=False, max_iter=5000).fit(rows, kinds).coef_
        print((texture.WEIGHTS - texture.WEIGHTS[0]).round(2).tolist())
    for name, sounds in test_sounds(options.data, np.random.default_rng(1)):
        print(f"{name:36}", dict(Counter(judged(sound).judge().name for sound in sounds).most_common()))


if __name__ == "__main__":
    main()
