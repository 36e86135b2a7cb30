"""Three hours beside a hi-fi: Debian's music through `acoustics`, with a third of the tracks unknown.

Tracks are played whole or cut off, entered midway, paused, repeated, talked over and played off speed. A
second report of one play counts as a false play.
"""

import time
from dataclasses import dataclass

import numpy as np

from humdinger.server.search.recording import SEARCH
from humdinger.server.search.recording.plays import PlayFollower
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import HOP_S, RATE_HZ
from humdinger.shared.features.peaks import PeakExtractor
from tests.benchmarks import room_tools as tools

HOURS = 3
PUSH_S = 0.5


@dataclass
class Truth:
    track_id: str
    start_s: float
    end_s: float
    position_s: float


def silence(seconds):
    return np.zeros(round(seconds * RATE_HZ), np.float32)


def playing(track, talks, rng):
    """One play as it leaves the loudspeaker, and the position at which it began."""
    first = rng.integers(len(track) // 2) if rng.random() < 0.15 else 0
    length = round(rng.uniform(30, 120) * RATE_HZ) if rng.random() < 0.6 else len(track)
    sound = track[first : first + length].astype(np.float32)
    if rng.random() < 0.15:
        sound = tools.at_speed(sound, rng.uniform(0.96, 1.04))
    if rng.random() < 0.2:
        sound = np.insert(sound, round(len(sound) * rng.uniform(0.2, 0.8)), silence(rng.uniform(3, 60)))
    if rng.random() < 0.4:
        talk, at = talks[rng.integers(len(talks))], rng.integers(len(sound))
        sound[at : at + len(talk)] += (talk * 2 * sound.std() / talk.std())[: len(sound) - at]
    return sound, first / RATE_HZ


def evening(sounds, data, rng):
    """The peaks that an agent would send, and what was played."""
    talks = [decode_whole(path) for path in sorted(data.glob("acoustics/noise/speech*"))]
    extractor, peaks, truths, clock_s = PeakExtractor(), [], [], 0.0
    for name in rng.permutation(list(sounds)):
        for _ in range(2 if rng.random() < 0.08 else 1):
            sound, position_s = playing(sounds[name], talks, rng)
            if truths and truths[-1].track_id == name and position_s:
                continue  # No listener could tell this from a skip within one play.
            truths.append(Truth(name, clock_s, clock_s + len(sound) / RATE_HZ, position_s))
            sound = np.concatenate([sound, silence(rng.choice([0, 2, rng.uniform(2, 30)]))])
            peaks.append(extractor.push(tools.at_home(sound, data, rng, rng.uniform(0, 20))))
            clock_s += len(sound) / RATE_HZ
        if clock_s > HOURS * 3600:
            break
    return np.concatenate(peaks), truths


def follow(index, peaks):
    """The last report of each play, and when it was first shown."""
    follower, plays, shown_s = PlayFollower(), {}, {}
    times_s = np.arange(PUSH_S, peaks["frame"][-1] * HOP_S, PUSH_S)
    edges = np.searchsorted(peaks["frame"], times_s / HOP_S - 3)  # The extractor looks three frames ahead.
    for heard_s, batch in zip(times_s, np.split(peaks, edges), strict=False):
        for play in follower.push(index, batch, heard_s):
            plays[play.number] = play
            shown_s.setdefault(play.number, heard_s)
    return plays | {play.number: play for play in follower.finish()}, shown_s


def report(plays, shown_s, truths, known):
    left, errors = dict(plays), []
    for truth in (truth for truth in truths if truth.track_id in known):
        for play in left.values():
            if play.track_id == truth.track_id and truth.start_s < (play.start_s + play.end_s) / 2 < truth.end_s:
                late_s = play.start_s - truth.start_s
                position_s = play.position_s - late_s - truth.position_s
                errors.append((shown_s[play.number] - truth.start_s, late_s, play.end_s - truth.end_s, position_s))
                del left[play.number]
                break
        else:
            print("  missed", truth)
    for play in left.values():
        during = [truth for truth in truths if truth.start_s < play.end_s and play.start_s < truth.end_s]
        print(f"  false {play.track_id} {play.start_s:.0f} to {play.end_s:.0f} s during", during)
    due = sum(truth.track_id in known for truth in truths)
    print(f"found {len(errors)} of {due} plays, among {len(truths)}; {len(left)} false")
    for name, column in zip(("shown after", "start", "end", "position"), np.abs(errors).T, strict=True):
        print(f"  {name}: median {np.median(column):.1f} s, nine in ten {np.quantile(column, 0.9):.1f} s")


def main():
    parser = tools.music_arguments(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2], help="one evening for each")
    options = parser.parse_args()
    sounds = tools.music(options.music, options.cache)
    segment = tools.pack(tools.music_peaks(sounds, options.cache).values())
    for seed in options.seeds:
        rng = np.random.default_rng(seed)
        unknown = set(rng.permutation(list(sounds))[::3])
        index = SEARCH.open_index([tools.view(segment, sounds, unknown)])
        peaks, truths = evening(sounds, options.data, rng)
        start = time.process_time()
        plays, shown_s = follow(index, peaks)
        print(f"evening {seed}: {100 * (time.process_time() - start) / truths[-1].end_s:.2f} % of a core")
        report(plays, shown_s, truths, set(sounds) - unknown)


if __name__ == "__main__":
    main()
