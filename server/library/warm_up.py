"""Loading the kernels, or compiling them the first time, before anybody waits for an answer."""

from contextlib import closing, suppress

import numpy as np

from humdinger.server.library.formats.midi import NOTE
from humdinger.server.library.indexing.worker import Heartbeat, Worker
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.registry import SEARCHES
from humdinger.server.search.segment import Segment
from humdinger.shared.errors import HumdingerError
from humdinger.shared.features.framing import RATE_HZ, midi_to_hz
from humdinger.shared.features.stream import FeatureWriter
from humdinger.shared.messages import Mode

_NOTE_S = 0.25


def warm_up(mode: Mode | None = "auto") -> None:
    """Load or compile the kernels of each search that the mode needs, by running it on one synthetic scale."""
    notes = np.array([(step * _NOTE_S, (step + 1) * _NOTE_S, 60 + step) for step in range(10)], NOTE)
    hz = np.repeat(midi_to_hz(notes["midi"]), round(_NOTE_S * RATE_HZ))
    sound = (np.cumsum(hz / RATE_HZ) % 1 - 0.5).astype(np.float32)
    features = FeatureWriter().push(sound)

    for search in SEARCHES:
        if mode in search.modes:
            if search.analyse_notes:
                track = search.analyse_notes(notes)
            else:
                analyser = search.analyser()
                analyser.push(sound)
                track = analyser.finish()
            query = search.open_index([SegmentView(Segment.pack([track], search.build_tables), ["scale"])]).query()
            query.push(features)
            query.rank(1)


def warm_up_elsewhere() -> None:
    """Fill the kernels' cache from a low-priority process; compiling in this one would hold up its rankings."""
    with closing(Worker()) as worker, suppress(HumdingerError):  # Then they are compiled when they are needed.
        worker.run(_as_job)


def _as_job(_: Heartbeat) -> None:
    warm_up()
