"""Loading the kernels, or compiling them the first time, before anybody waits for an answer."""

import numpy as np

from humdinger.server import melody, recording
from humdinger.server.library.midi import NOTE
from humdinger.server.search import Shelf
from humdinger.server.segment import Segment
from humdinger.shared.features.framing import RATE_HZ, midi_to_hz
from humdinger.shared.features.stream import FeatureWriter

_NOTE_S = 0.25


def warm_up() -> None:
    """Search a library of one scale for that scale."""
    notes = np.array([(step * _NOTE_S, (step + 1) * _NOTE_S, 60 + step) for step in range(10)], NOTE)
    hz = np.repeat(midi_to_hz(notes["midi"]), round(_NOTE_S * RATE_HZ))
    sound = (np.cumsum(hz / RATE_HZ) % 1 - 0.5).astype(np.float32)
    features = FeatureWriter().push(sound)
    analyser = recording.SEARCH.analyser()
    analyser.push(sound)
    for search, track in (
        (melody.SEARCH, melody.analyse_notes(notes)),
        (recording.SEARCH, analyser.finish()),
    ):
        query = search.open_index([Shelf(Segment.pack([track], search.build_tables), ["scale"])]).query()
        query.push(features)
        query.rank(1)
