"""Fit the recording search's confidence, and measure it, in libraries of 50 to 20,000 tracks.

The fit sees only Debian's music through `acoustics`, with the right track removed half of the time. Libraries
are filled up with synthetic tracks: the same music's peaks, transposed and stretched beyond recognition.
"""

import time
import tracemalloc

import numpy as np
from scipy.optimize import minimize

from humdinger.server.recording import SEARCH
from humdinger.server.recording.confidence import WEIGHTS, confidence
from humdinger.server.recording.fingerprint import fingerprint
from humdinger.server.segment import Segment
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import HOP_S, RATE_HZ
from humdinger.shared.features.peaks import FREQUENCIES
from tests.benchmarks import room_tools as tools
from tests.benchmarks.data import labelled_queries

SEGMENT_TRACKS = 1000
TRACK_FRAMES = round(240 / HOP_S)
STEPS_PER_S = 1 / 0.512


def synthetic_track(sources, rng):
    parts, frames = [], 0
    while frames < TRACK_FRAMES:
        part = sources[rng.integers(len(sources))].copy()
        part["frame"] = frames + part["frame"] * rng.uniform(0.7, 1.3)
        part["frequency"] = np.rint(part["frequency"] * 2 ** (rng.choice([-4, -3, -2, 2, 3, 4]) / 12))
        parts.append(part)
        frames = part["frame"][-1]
    peaks = np.concatenate(parts)
    return peaks[(peaks["frame"] < TRACK_FRAMES) & (peaks["frequency"] < FREQUENCIES)]


def synthetic_shelves(peaks, cache, count):
    sources = [one[one["strength"] >= np.median(one["strength"])] for one in peaks.values()]
    for number in range(count):
        path, rng = cache / f"synthetic-{number}", np.random.default_rng(number)
        if not path.exists():
            tools.pack(synthetic_track(sources, rng) for _ in range(SEGMENT_TRACKS)).save(path)
        yield tools.shelf(Segment.open(path), [f"{number}/{slot}" for slot in range(SEGMENT_TRACKS)])


def trials(shelves, queries):
    """Rows of query, seconds, deviations, library frames, whether the leader is right, and whether it could be."""
    rows = []
    for number, (sound, right, present) in enumerate(queries):
        index = SEARCH.open_index(shelves(() if present else right))
        for seconds, query in zip(tools.SECONDS, tools.growing_query(index, sound), strict=True):
            for track_id, showing in query.showings()[:1]:
                rows.append((number, seconds, showing.deviations, index.library.frames, track_id in right, present))
    return np.array(rows)


def confidences(rows, weights=WEIGHTS):
    return np.array([confidence(z, frames, int(s * STEPS_PER_S), weights) for s, z, frames in rows[:, 1:4].tolist()])


def loss(weights, rows):
    # Some tracks share passages, so a few confident answers are "wrong" whatever the weights.
    chance = 0.995 * confidences(rows, weights.tolist()) + 1e-6
    return -np.log(np.where(rows[:, 4], chance, 1 - chance)).sum()


def fit(rows):
    return minimize(loss, WEIGHTS, (rows,), method="Nelder-Mead", tol=1e-3).x


def report(name, rows, sure=None):
    sure = confidences(rows) if sure is None else sure
    right, present = rows[:, 4] > 0, rows[:, 5] > 0
    found = [np.mean((right & (sure >= tools.MATCH))[present & (rows[:, 1] == s)]) for s in tools.SECONDS]
    wrong = tools.percents(~right & (sure >= tools.MATCH))
    print(f"{name}: right {tools.percents([found])}, wrong {wrong} %; said / true (answers):", end="")
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1.01)):
        if (band := (low <= sure) & (sure < high)).any():
            print(f"  {sure[band].mean():.2f} / {right[band].mean():.2f} ({band.sum()})", end="")
    print(flush=True)


def cost(shelves, sounds):
    start = time.process_time()
    index = SEARCH.open_index(shelves)
    print(f"opening {1000 * (time.process_time() - start):.2f} ms", end="")
    for name, group in sounds.items():
        start = time.process_time()
        for sound in group:
            next(tools.growing_query(index, sound, [10])).rank(10)
        print(f"; 10 s of {name} {1000 * (time.process_time() - start) / len(group):.0f} ms", end="")
    tracemalloc.start()
    next(tools.growing_query(index, group[0], [10]))
    print(f"; query memory {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB", end="")
    tracemalloc.stop()
    track = {"peaks": fingerprint(tools.peaks_of(np.concatenate(group)))}
    index.copies_of(track)
    start = time.process_time()
    index.copies_of(track)
    print(f"; copies {1000 * (time.process_time() - start):.1f} ms")


def main():
    options = tools.music_arguments(__doc__).parse_args()
    rng = np.random.default_rng(0)
    sounds = tools.music(options.music, options.cache)
    peaks = tools.music_peaks(sounds, options.cache)
    names = list(rng.permutation(list(sounds)))
    segment = tools.pack(peaks[name] for name in names)
    filling = list(synthetic_shelves(peaks, options.cache, 20))
    stored = (options.cache / "synthetic-0").stat().st_size
    print(f"{len(names)} real tracks; {stored / 1e6 / (SEGMENT_TRACKS * 240 / 3600):.2f} MB per hour")

    def queries(pool, count):
        for number in range(count):
            name = pool[number // 2 % len(pool)]
            start = rng.integers(len(sounds[name]) - 10 * RATE_HZ)
            sound = tools.at_home(sounds[name][start : start + 10 * RATE_HZ], options.data, rng, rng.uniform(-15, 5))
            yield sound, {name}, number % 2

    everything = []
    for tracks, segments, count in ((50, 0, 400), (len(names), 0, 400), (len(names), 2, 200), (len(names), 20, 120)):

        def shelves(without, tracks=tracks, segments=segments):
            return [tools.shelf(segment, names, {*without, *names[tracks:]}), *filling[:segments]]

        everything.append(trials(shelves, queries(names[:tracks], count)))
        report(f"Debian, {tracks + segments * SEGMENT_TRACKS} tracks", everything[-1])
    rows = np.concatenate(everything)
    print("fitted weights", fit(rows).round(3))
    for half in (0, 1):
        print("  on half of the queries", fit(rows[rows[:, 0] // 2 % 2 == half]).round(3))

    clips = sorted((options.data / "room/library").iterdir())
    room = tools.shelf(tools.pack(tools.peaks_of(decode_whole(clip)) for clip in clips), list(map(str, clips)))
    labelled = labelled_queries(options.data / "room")
    recorded = [(decode_whole(row["query"]), set(map(str, row["track"])), 1) for row in labelled[::3]]
    report("a third of room, 20,200 tracks", trials(lambda _: [room, *filling], recorded))
    some = [sound for sound, _, _ in recorded[::8]]
    cost([room, *filling], {"known music": some, "unknown music": [sound[::-1] for sound in some]})


if __name__ == "__main__":
    main()
