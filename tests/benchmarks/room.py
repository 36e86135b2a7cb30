"""The recording search on real microphone recordings, beside audfprint2 (`pip install audfprint2`)."""

import time

import numpy as np
import soxr

from humdinger.server.search.recording import SEARCH
from humdinger.server.search.recording.fingerprint import fingerprint
from humdinger.server.training.recording_confidence import SECONDS, growing_query
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import HOP_S, RATE_HZ
from humdinger.shared.features.peaks import PeakExtractor
from tests.benchmarks import room_tools as tools
from tests.benchmarks.data import arguments, labelled_queries

PEER_RATE_HZ = 11_025


def matches(index, sound, seconds=SECONDS):
    return [tools.match(query) for query in growing_query(index, sound, seconds)]


def right(found, row):
    return [bool(one and one.track_id in row["right"]) for one in found]


def accuracy(segment, library, rows):
    index = SEARCH.open_index([tools.view(segment, library)])
    found = [matches(index, row["sound"]) for row in rows]
    good = np.array([right(ones, row) for ones, row in zip(found, rows, strict=True)])
    print("right match after 2 / 3 / 5 / 10 s:", tools.percents(good))
    print("wrong match:", tools.percents(np.array(found).astype(bool) & ~good))

    absent = []
    for row in rows:
        absent.append(matches(SEARCH.open_index([tools.view(segment, library, row["right"])]), row["sound"]))
        if wrong := absent[-1][-1]:
            likeness = repeat_likeness(library, row, wrong)
            print(f"  {row['query'].name} -> {wrong.track_id}, clean likeness to the right passage {likeness:.2f}")
    print("wrong match, right tracks removed:", tools.percents(np.array(absent).astype(bool)))

    for speed in (0.96, 0.979, 1.013, 1.04):
        off = [right(matches(index, tools.at_speed(row["sound"], speed), [10]), row) for row in rows]
        print(f"right at 10 s, played at {speed}: {tools.percents(off)}")

    exact, repeats = [], []
    for row, ones, goods in zip(rows, found, good, strict=True):
        for one in (one for one, is_good in zip(ones, goods, strict=True) if is_good and row["offset_s"]):
            exact.append(one.track_id == row["first"] and abs(one.position_s - float(row["offset_s"])) <= 0.2)
            repeats.append(exact[-1] or repeat_likeness(library, row, one) > 0.3)
    print(f"position within 0.2 s of {len(exact)}: {tools.percents(exact)}; with repeats {tools.percents(repeats)}")
    return index


def repeat_likeness(library, row, found):
    """How alike the clean sound is at the labelled and at the found place: the best correlation of their whitened
    waves within 0.2 s, over the 10 s. Unrelated passages have about 0.03."""
    if not row["offset_s"]:
        return np.nan
    places = (row["first"], float(row["offset_s"])), (found.track_id, found.position_s)
    pad = 40 * RATE_HZ
    cuts = [np.pad(library[name], pad)[pad + round(at_s * RATE_HZ) :][: 10 * RATE_HZ] for name, at_s in places]
    shared = (cuts[0] != 0) & (cuts[1] != 0)
    first, second = (np.fft.rfft(cut * shared)[1000:40_000] for cut in cuts)  # 100 Hz to 4 kHz
    product = first * second.conj()
    correlation = np.abs(np.fft.ifft(product / (np.abs(product) + 1e-12), 10 * RATE_HZ)) * 10 * RATE_HZ / len(product)
    reach = RATE_HZ // 5
    return max(correlation[:reach].max(), correlation[-reach:].max())


def other_sounds(index, data):
    time_s = np.arange(10 * RATE_HZ) / RATE_HZ
    rng = np.random.default_rng(0)
    hiss = rng.normal(0, 1e-3, len(time_s))
    # The library is cut from the classical and pop parts of the same collection as `genres`.
    clips = [p for p in sorted(data.glob("genres/library/*/*")) if p.parent.name not in ("classical", "pop")]
    groups = {
        "hums": [decode_whole(row["query"]) for row in labelled_queries(data / "hum-midi")[::4]],
        "speech and noise": [decode_whole(path) for path in sorted((data / "acoustics/noise").iterdir())],
        "steady tones": [np.sign(np.sin(2 * np.pi * 55 * 2 ** (n / 12) * time_s)) + hiss for n in range(0, 60, 2)],
        "other music": [decode_whole(path) for path in clips],
    }
    for name, sounds in groups.items():
        leaders = [next(growing_query(index, sound, [30])).rank(1) for sound in sounds]
        sure = np.array([leader[0].confidence if leader else 0 for leader in leaders])
        print(f"{name}: {(sure >= tools.MATCH).sum()} matches in {len(sure)}, mean confidence {sure.mean():.3f}")


def our_cost(index, rows):
    for name, block in (("whole", 10 * RATE_HZ), ("live (64 ms blocks, each ranked)", 1024)):
        agent_s = server_s = 0
        sent = 0
        for row in rows:
            start, extractor, sound = time.process_time(), PeakExtractor(), row["sound"][: 10 * RATE_HZ]
            batches = [extractor.push(sound[at : at + block]) for at in range(0, len(sound), block)]
            middle, query = time.process_time(), index.query()
            for peaks in batches:
                query.push(FeatureBatch(peaks=peaks))
                query.rank(10)
            agent_s, server_s = agent_s + middle - start, server_s + time.process_time() - middle
            sent += sum(peaks.nbytes for peaks in batches)
        agent_ms, server_ms = 1000 * agent_s / len(rows), 1000 * server_s / len(rows)
        print(f"CPU per 10 s, {name}: {agent_ms:.1f} + {server_ms:.1f} ms; {sent / len(rows) / 10:.0f} B/s")


def peer(name, library, rows, density, fanout, index_shifts, query_shifts):
    """audfprint2 on decoded sound, as we are. Its command line has 4 shifts in a query unless told."""
    from audfprint2.core import analyzer, hash_table, matcher

    ear, table, judge = analyzer.Analyzer(density), hash_table.HashTable(hashbits=20, depth=100), matcher.Matcher()
    ear.maxpairsperpeak, judge.window = fanout, 2

    def hashes(sound, shifts):
        peaks = (ear.find_peaks(sound[shift * ear.n_hop // shifts :], PEER_RATE_HZ) for shift in range(shifts))
        return np.unique(np.concatenate([analyzer.landmarks2hashes(ear.peaks2landmarks(p)) for p in peaks]), axis=0)

    for track_id, sound in library.items():
        table.store(track_id, hashes(soxr.resample(sound, RATE_HZ, PEER_RATE_HZ), index_shifts))
    sounds = [soxr.resample(row["sound"][: 10 * RATE_HZ], RATE_HZ, PEER_RATE_HZ) for row in rows]
    for shifts in query_shifts:
        start = time.process_time()
        found = [judge.match_hashes(table, hashes(sound, shifts)) for sound in sounds]
        cost_ms = 1000 * (time.process_time() - start) / len(rows)
        good = [len(f) > 0 and table.names[f[0, 0]] in row["right"] for f, row in zip(found, rows, strict=True)]
        print(f"audfprint2 {name}, {shifts} shifts: {cost_ms:.1f} ms, right at 10 s {tools.percents(good)}")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--without-peer", action="store_true")
    options = parser.parse_args()
    folder = options.data / "room"
    library = {path.name: decode_whole(path) for path in sorted((folder / "library").iterdir())}
    rows = labelled_queries(folder)
    for row, line in zip(rows, (folder / "queries.csv").read_text().splitlines()[1:], strict=True):
        first = line.split(",")[1].split("|")[0].removeprefix("library/")
        row |= {"sound": decode_whole(row["query"]), "right": {path.name for path in row["track"]}, "first": first}

    start = time.process_time()
    peaks = [tools.peaks_of(sound) for sound in library.values()]
    segment = tools.pack(peaks)
    hours = sum(one["frame"][-1] for one in peaks) * HOP_S / 3600
    print(f"indexing: {(time.process_time() - start) / hours:.1f} CPU s per hour")
    index = accuracy(segment, library, rows)
    copies = {tuple(index.copies_of({"peaks": fingerprint(one)})) for one in peaks}
    print("copies among the clips:", *sorted("=".join(group) for group in copies if len(group) > 1))
    other_sounds(index, options.data)
    our_cost(index, rows)
    if not options.without_peer:
        peer("default", library, rows, 20, 3, 1, (4, 1))
        peer("dense", library, rows, 100, 8, 4, (4,))


if __name__ == "__main__":
    main()
