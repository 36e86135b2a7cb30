"""The classifier that tells a voice from music and from noise, on sounds that it was not fitted on."""

from collections import Counter

import numpy as np

from humdinger.server.training.sound_class import classifier_after, lone_instruments
from humdinger.shared.decoding import decode_whole
from tests.benchmarks import data as d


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


def main():
    options = d.arguments(__doc__).parse_args()
    for name, sounds in test_sounds(options.data, np.random.default_rng(1)):
        print(f"{name:36}", dict(Counter(classifier_after(sound).classify().name for sound in sounds).most_common()))


if __name__ == "__main__":
    main()
