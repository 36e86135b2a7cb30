"""Random tunes, and the pitch frames of someone who hums them."""

import numpy as np

from humdinger.server.library.formats.midi import NOTE
from humdinger.server.search import melody
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.segment import Segment
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import HOP_S
from humdinger.shared.features.pitch import PITCH


def tune(seed, count=80):
    rng = np.random.default_rng(seed)
    notes = np.zeros(count, NOTE)
    lengths_s = rng.choice([0.25, 0.25, 0.5, 0.75], count)
    notes["end_s"] = lengths_s.cumsum()
    notes["start_s"] = notes["end_s"] - lengths_s
    notes["midi"] = 55 + rng.choice([-5, -4, -2, -1, 0, 1, 2, 3, 5], count).cumsum() % 17
    return notes


def hummed(notes, start_s=0.0, seconds=8.0, semitones=0.0, tempo=1.0):
    times_s = start_s + tempo * np.arange(0, seconds, HOP_S)
    sounding = notes[np.searchsorted(notes["start_s"], times_s, "right") - 1]
    in_note = times_s < sounding["end_s"] - 0.05
    frames = np.zeros(len(times_s), PITCH)
    frames["cents"] = 100 * (sounding["midi"] + semitones)
    frames["voicing"], frames["energy"] = np.where(in_note, 200, 90), np.where(in_note, 200, 175)
    return frames


def silence(seconds):
    return np.zeros(round(seconds / HOP_S), PITCH)


def view(seeds):
    tracks = [melody.analyse_notes(tune(seed)) for seed in seeds]
    return SegmentView(Segment.pack(tracks, melody.SEARCH.build_tables), [str(seed) for seed in seeds])


def ranked(index, *frames, top=5):
    """The ranking after all the frames, having also ranked after each batch."""
    query = index.query()
    for batch in frames:
        query.push(FeatureBatch(pitch=batch))
        ranking = query.rank(top)
    return ranking
