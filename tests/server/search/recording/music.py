"""Made-up tracks, and libraries of them."""

from functools import cache

import numpy as np

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.recording import SEARCH
from humdinger.server.search.segment import Segment
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import RATE_HZ, midi_to_hz
from humdinger.shared.features.peaks import PeakExtractor


@cache
def track(seed, seconds=30):
    """Plucked notes at random."""
    rng = np.random.default_rng(seed)
    sound = rng.normal(0, 1e-3, (seconds + 1) * RATE_HZ).astype(np.float32)
    time_s = np.arange(RATE_HZ // 3, dtype=np.float32) / RATE_HZ
    for start in rng.integers(seconds * RATE_HZ, size=10 * seconds):
        phase = 2 * np.pi * float(midi_to_hz(rng.integers(50, 82))) * time_s
        sound[start : start + len(time_s)] += np.exp(-15 * time_s) * sum(np.sin(n * phase) / n for n in range(1, 5))
    return sound[: seconds * RATE_HZ]


def cut(sound, start_s, end_s):
    return sound[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)]


def silence(seconds):
    return np.zeros(round(seconds * RATE_HZ), np.float32)


def heard(*sounds, noise=0.5):
    """The peaks of these sounds, one after another, in noise."""
    sound = np.concatenate(sounds)
    return PeakExtractor().push((sound + np.random.default_rng(0).normal(0, noise, len(sound))).astype(np.float32))


def analysed(sound):
    analyser = SEARCH.analyser()
    analyser.push(sound)
    return analyser.finish()


def view(**sounds):
    return SegmentView(Segment.pack([analysed(sound) for sound in sounds.values()], SEARCH.build_tables), list(sounds))


@cache
def library():
    return SEARCH.open_index([view(a=track(0), b=track(1)), view(c=track(2))])


def ranking(index, peaks, top=5):
    query = index.query()
    query.push(FeatureBatch(peaks=peaks))
    return query.rank(top)
