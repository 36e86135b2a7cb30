"""Wrong matches by the recording search on clear, tonal sound that shares notes, chords or instruments with a track.

Each query is ranked after every second, as a live one is, and none has its recording in the library.
"""

import numpy as np
import soxr

from humdinger.agent.demo import synthesis
from humdinger.agent.demo.tunes import TUNES
from humdinger.server.search.recording import SEARCH
from humdinger.server.training.recording_confidence import growing_query
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ
from tests.benchmarks import room_tools as tools
from tests.benchmarks.data import arguments, excerpt, labelled_queries


def report(name, library, queries):
    """`queries` are sounds, each with the tracks to leave out."""
    wrong = []
    for sound, without in queries:
        index = SEARCH.open_index([tools.view(*library, without)])
        wrong.append([bool(tools.match(query)) for query in growing_query(index, sound, range(1, 11))])
    wrong = np.array(wrong)
    print(f"{name}: of {len(wrong)}, wrong at some second {wrong.any(1).sum()}, after 10 s {wrong[:, -1].sum()}")


def packed(sounds):
    return tools.pack(map(tools.peaks_of, sounds.values())), list(sounds)


def demo(rng):
    def resampled(sound):
        return soxr.resample(sound, synthesis.RATE_HZ, RATE_HZ)

    sounds = {tune.title: resampled(synthesis.arrange(tune, seed)) for seed, tune in enumerate(TUNES)}
    library = packed(sounds)
    hums = ((resampled(synthesis.hum(tune, seed)), ()) for tune in TUNES for seed in range(6))
    report("synthetic hums against the demo", library, hums)
    others = (
        (excerpt(resampled(synthesis.arrange(tune, seed)), 10, rng), {tune.title})
        for number, tune in enumerate(TUNES)
        for seed in (number, 100 + number)
    )
    report("the demo's band against its other tunes", library, others)


def band(data, rng):
    sounds = {path.name: decode_whole(path) for path in sorted(data.glob("hum-band/library/*"))}
    library = packed(sounds)
    hums = ((decode_whole(row["query"]), ()) for row in labelled_queries(data / "hum-midi")[1::3])
    report("real hums against hum-band", library, hums)
    clean = [(excerpt(sound, 10, rng), {name}) for name, sound in sounds.items()]
    report("hum-band against its other tunes", library, clean)
    report("the same through a room", library, ((tools.at_home(sound, data, rng, 10), own) for sound, own in clean))


def main():
    data, rng = arguments(__doc__).parse_args().data, np.random.default_rng(7)
    demo(rng)
    band(data, rng)


if __name__ == "__main__":
    main()
