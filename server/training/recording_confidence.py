"""Fit the chance level of the recording search's confidence, on real microphone recordings."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.recording import SEARCH, RecordingIndex
from humdinger.server.search.recording.confidence import Calibration, confidence, shipped_calibration
from humdinger.server.search.recording.fingerprint import fingerprint
from humdinger.server.search.recording.query import RecordingQuery
from humdinger.server.search.recording.query_map import STEP_FRAMES
from humdinger.server.search.segment import Segment
from humdinger.server.training.corpora import labelled_queries
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import HOP_S, RATE_HZ, Floats, Records
from humdinger.shared.features.peaks import PeakExtractor

FITTED_ON = (
    "chance_level: the 106 microphone recordings of `room` against its 200 GTZAN clips. The rest is not fitted but "
    "chosen, with that set and simulated recordings of game music in view"
)
SECONDS = (2, 3, 5, 10)
"""How much of each recording has been heard at its rankings."""

TRIAL = np.dtype(
    [("query", int), ("seconds", int), ("z_score", float), ("frames", int), ("right", bool), ("present", bool)]
)
"""One ranking's leader: its score, the library's length, whether it is right, and whether any track would be."""


class LabelledRecording(NamedTuple):
    """A query's sound, its right tracks, and whether to leave those in the library."""

    sound: Floats
    right: Collection[str]
    present: bool


def growing_query(index: RecordingIndex, samples: Floats, seconds: Iterable[int] = SECONDS) -> Iterator[RecordingQuery]:
    """Yield one query each time that it has heard the next of `seconds`, and not a sample more."""
    query, extractor, heard = index.query(), PeakExtractor(), 0
    for until in seconds:
        query.push(FeatureBatch(peaks=extractor.push(samples[heard : until * RATE_HZ])))
        heard = until * RATE_HZ
        yield query


def without(view: SegmentView, track_ids: Collection[str]) -> SegmentView:
    """The view with those tracks passed over."""
    return SegmentView(view.segment, [None if each in track_ids else each for each in view.track_ids])


def trials(views: Sequence[SegmentView], recordings: Iterable[LabelledRecording]) -> Records:
    """A `TRIAL` for each recording and each of `SECONDS` at which there is a leader."""
    rows = []
    for number, (sound, right, present) in enumerate(recordings):
        index = SEARCH.open_index([without(view, () if present else right) for view in views])
        for seconds, query in zip(SECONDS, growing_query(index, sound), strict=True):
            for track_id, score in query.track_scores()[:1]:
                rows.append((number, seconds, score.z_score, index.library.frames, track_id in right, present))
    return np.array(rows, TRIAL)


def room_trials(data: Path) -> Records:
    """The trials of `room`. Its recording `i` is query `2 * i` without its right tracks, and `2 * i + 1` with them."""
    clips = sorted((data / "room/library").iterdir())
    tracks = [{"peaks": fingerprint(PeakExtractor().push(decode_whole(clip)))} for clip in clips]
    recordings = (
        LabelledRecording(decode_whole(row["query"]), set(map(str, row["track"])), present)
        for row in labelled_queries(data / "room")
        for present in (False, True)
    )
    return trials([SegmentView(Segment.pack(tracks, SEARCH.build_tables), list(map(str, clips)))], recordings)


def confidences(rows: Records, calibration: Calibration) -> NDArray[np.float64]:
    """The confidence of each `TRIAL`."""
    scored = rows[["z_score", "frames", "seconds"]].tolist()
    return np.array([confidence(z, frames, int(s / (STEP_FRAMES * HOP_S)), calibration) for z, frames, s in scored])


def loss(rows: Records, calibration: Calibration) -> float:
    """The cross-entropy of the trials, in nats."""
    # Some tracks share passages, so a few confident answers are "wrong" whatever the calibration.
    chances = 0.995 * confidences(rows, calibration) + 1e-6
    return float(-np.log(np.where(rows["right"], chances, 1 - chances)).sum())


def fit(rows: Records) -> Calibration:
    """The shipped calibration with the chance level, in hundredths, that suits the trials best."""
    tried = (shipped_calibration()._replace(chance_level=level / 100) for level in range(80, 111))
    return min(tried, key=lambda calibration: loss(rows, calibration))
