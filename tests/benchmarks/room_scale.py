"""The recording search's accuracy, confidence and cost, in libraries of up to 20,000 tracks.

How the confidence should fall with the library's size is estimated on simulated queries: Debian's music through
`acoustics`, with the right track removed half of the time. The distractors of `collection` are made from that music,
but only ever faster. So the queried tracks are excerpts of it played two semitones slow, which neither their originals
nor any distractor can line up with. `room` then checks the result.
"""

import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.store import Store
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.recording import SEARCH
from humdinger.server.search.recording.confidence import Calibration, shipped_calibration
from humdinger.server.search.recording.fingerprint import fingerprint
from humdinger.server.search.recording.plays import PlayFollower
from humdinger.server.search.recording.query_map import STEP_FRAMES
from humdinger.server.search.segment import Segment
from humdinger.server.training.recording_confidence import SECONDS, confidences, growing_query, loss, trials, without
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import HOP_S, RATE_HZ
from tests.benchmarks import room_tools as tools
from tests.benchmarks.collection import collection, collection_arguments
from tests.benchmarks.data import labelled_queries

STEPS_PER_S = 1 / (STEP_FRAMES * HOP_S)
EXCERPT_S = 45
SLOW = 2 ** (-2 / 12)


def fit_all(rows):
    found = minimize(
        lambda x: loss(rows, Calibration(*x.tolist())), shipped_calibration(), method="Nelder-Mead", tol=1e-3
    )
    return found.x


def fitted_power(rows):
    powers = (np.arange(0, 60) / 1000).tolist()
    return min(powers, key=lambda power: loss(rows, shipped_calibration()._replace(hours_power=power)))


def report(name, rows, sure=None):
    sure = confidences(rows, shipped_calibration()) if sure is None else sure
    right, present = rows["right"], rows["present"]
    found = [np.mean((right & (sure >= tools.MATCH))[present & (rows["seconds"] == s)]) for s in SECONDS]
    wrong = ~right & (sure >= tools.MATCH)
    print(f"{name}: right {tools.percents([found])} %, wrong {wrong.sum()} of {len(rows)}", end="")
    print("; said / true (answers):", end="")
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1.01)):
        if (band := (low <= sure) & (sure < high)).any():
            print(f"  {sure[band].mean():.2f} / {right[band].mean():.2f} ({band.sum()})", end="")
    print(flush=True)


def with_tracks(view, tracks):
    """The view with these fingerprints added. In a segment of their own they would become candidates too easily."""
    others = map(view.segment.track, range(len(view.track_ids)))
    return SegmentView(Segment.pack([*tracks.values(), *others], SEARCH.build_tables), [*tracks, *view.track_ids])


def simulated(options, views, _):
    rng, excerpts = np.random.default_rng(0), {}
    for name, sound in tools.music(options.music, options.sounds).items():
        middle = sound[max(len(sound) - EXCERPT_S * RATE_HZ, 0) // 2 :][: EXCERPT_S * RATE_HZ]
        excerpts[name] = tools.at_speed(middle.astype(np.float32), SLOW)
    tracks = {name: {"peaks": fingerprint(tools.peaks_of(sound))} for name, sound in excerpts.items()}
    queries = []
    for number, name in enumerate(np.repeat(rng.permutation(list(excerpts)), 2).tolist()):
        sound = excerpts[name][rng.integers(len(excerpts[name]) - 10 * RATE_HZ) :][: 10 * RATE_HZ]
        queries.append((tools.at_home(sound, options.data, rng, rng.uniform(-15, 5)), {name}, number % 2))

    alone = SegmentView(Segment.pack(list(tracks.values()), SEARCH.build_tables), list(tracks))
    largest, *others = sorted(views, key=lambda view: -len(view.track_ids))
    mixed, everything = with_tracks(largest, tracks), []
    for library in ([alone], [mixed, others[0]], [mixed, *others]):
        everything.append(trials(library, queries))
        report(f"simulated, {everything[-1]['frames'].max() * HOP_S / 3600:.0f} hours", everything[-1])
    rows = np.concatenate(everything)
    print("all weights fitted", fit_all(rows).round(3))
    # With the level fitted on real recordings, a lower power suits these. The product's lies between.
    rows = np.concatenate(everything[1:])
    halves = (rows[rows["query"] // 2 % 2 == half] for half in (0, 1))
    print("the power of the hours alone, then on each half of the tracks:", *map(fitted_power, (rows, *halves)))


def room(options, views, recorded):
    report("room", trials(views, [(*query, present) for query in recorded for present in (0, 1)]))


def off_speed(options, views, recorded):
    index = SEARCH.open_index(views)
    for speed in (0.96, 0.979, 1.013, 1.04):
        outcomes = []
        for sound, right in recorded:
            found = tools.match(next(growing_query(index, tools.at_speed(sound, speed), [10])))
            outcomes.append([bool(found) and (found.track_id in right) == is_right for is_right in (True, False)])
        print(f"room at {speed} times the speed, after 10 s: right / wrong {tools.percents(outcomes)} %", flush=True)


def cost(options, views, recorded):
    """A monitor that hears `room`'s recordings one after another, none of which is in the library."""
    queried = set().union(*(right for _, right in recorded))
    index = SEARCH.open_index([without(view, queried) for view in views])
    peaks = tools.peaks_of(np.concatenate([sound[: 10 * RATE_HZ] for sound, _ in recorded[::2]]))
    steps = np.split(peaks, np.flatnonzero(np.diff(peaks["frame"] // STEP_FRAMES)) + 1)

    def times_ms(steps):
        follower = PlayFollower()
        for step in steps:
            start = time.process_time()
            follower.push(index, step, step["frame"][-1] * HOP_S)
            yield 1000 * (time.process_time() - start)

    list(times_ms(steps))  # Maps the pages.
    spent = np.array(list(times_ms(steps)))
    tracemalloc.start()
    list(times_ms(steps[:40]))
    print(
        f"unknown music: {spent.mean() * STEPS_PER_S / 10:.1f} % of a core, in the first 20 s "
        f"{spent[:39].mean() * STEPS_PER_S / 10:.1f} %; a step: 99th percentile {np.quantile(spent, 0.99):.0f} ms, "
        f"most {spent.max():.0f} ms; memory {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB"
    )
    tracemalloc.stop()


PARTS = {part.__name__: part for part in (simulated, room, off_speed, cost)}


def main():
    parser = collection_arguments(__doc__)
    parser.add_argument("--sounds", type=Path, help="a folder for decoded music, a few gigabytes (CACHE/sounds)")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    options.sounds = options.sounds or options.cache / "sounds"
    store = Store(collection(options, 20_000))
    tracks = Listing(store.catalogue).tracks
    views = store.views(SEARCH, {track_id: track_id for track_id in tracks}.get)
    ids = {path: track.id for track in tracks.values() for path in (track.path, *track.copies)}
    labelled = labelled_queries(options.data.resolve() / "room")
    recorded = [(decode_whole(row["query"]), {ids[str(path)] for path in row["track"]}) for row in labelled]
    for name in options.only:
        PARTS[name](options, views, recorded)


if __name__ == "__main__":
    main()
