"""Edits, remasters, mixes and other speeds of a recording: quads find the seeds, and each is followed row by row."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.recording.copies import COMPARED_PEAKS
from humdinger.server.search.recording.fingerprint import FREQUENCY_BITS, ROW_FRAMES, ROW_PEAKS, Rows, frame_of
from humdinger.server.search.recording.landmarks import Integers
from humdinger.server.search.recording.quads import QuadTable, pitch_ratio
from humdinger.shared.features.peaks import FREQUENCIES

_DRIFT_FRAMES = 3  # How far a row may lie from where the rows before it put it.
_AGREEING_PEAKS = 7
_MOST_MISSED_ROWS = 3
_SHORTEST_RUN_ROWS = 4
_FEWEST_SHARED_ROWS = 8
_LEAST_SHARE_OF_SHORTER = 0.4  # Less is a sample, or a shared intro.
_LEAST_SHARE_OF_LONGER = 0.2  # Less is one track of a DJ's set, or of an album in one file.


class VersionFinder:
    """Finds the versions of any track among some tracks, at most 65,536. The copies of a track count too."""

    def __init__(self, tracks: Sequence[Rows]) -> None:
        self._tracks = tracks
        self._table = QuadTable(tracks)

    def versions_of(self, rows: Rows, first: int = 0) -> list[int]:
        """The places, from `first` on, of the tracks that share much of their sound with this fingerprint."""
        seeds = self._table.seeds(rows, first)
        places, starts = np.unique(seeds[:, 0], return_index=True)
        by_track = zip(places.tolist(), np.split(seeds, starts[1:]), strict=False)
        return [place for place, its_seeds in by_track if _is_version(rows, self._tracks[place], its_seeds)]


@kernel
def _is_version(rows: Rows, other: Rows, seeds: Integers) -> bool:
    shared, other_shared = np.zeros(len(rows), np.bool_), np.zeros(len(other), np.bool_)
    _follow_all(rows, other, seeds, shared, other_shared)
    count, other_count = np.count_nonzero(shared), np.count_nonzero(other_shared)
    if min(count, other_count) < _FEWEST_SHARED_ROWS:
        return False
    share, other_share = count / np.count_nonzero(rows[:, 0]), other_count / np.count_nonzero(other[:, 0])
    least, most = float(min(share, other_share)), float(max(share, other_share))
    return most >= _LEAST_SHARE_OF_SHORTER and least >= _LEAST_SHARE_OF_LONGER


@kernel
def _follow_all(
    rows: Rows, other: Rows, seeds: Integers, shared: NDArray[np.bool_], other_shared: NDArray[np.bool_]
) -> None:
    """Mark the rows of both tracks that lie in a run of agreement through any seed."""
    twins = np.empty(len(rows), np.int64)
    counts = np.empty(2 * _DRIFT_FRAMES + 3, np.int64)
    for _, frame, other_frame, change in seeds:
        row = frame // ROW_FRAMES
        if shared[row] and other_shared[other_frame // ROW_FRAMES]:
            continue
        ratio = pitch_ratio(change)
        last, later = _follow(rows, other, frame, other_frame, ratio, 1, twins, counts)
        first, earlier = _follow(rows, other, frame, other_frame, ratio, -1, twins, counts)
        if earlier + later >= _SHORTEST_RUN_ROWS:
            for each in range(first, last + 1):
                if twins[each] >= 0:
                    shared[each] = other_shared[min(twins[each], len(other) - 1)] = True


@kernel
def _follow(
    rows: Rows, other: Rows, frame: int, other_frame: int, ratio: float, step: int, twins: Integers, counts: Integers
) -> tuple[int, int]:
    """Go from a seed in one direction while rows agree. Returns the last row tried, and how many agreed.

    `twins` gets the other track's row for each row tried, or -1.
    """
    row = frame // ROW_FRAMES + min(step, 0)
    tempo, known, other_known = 1 / ratio, float(frame), float(other_frame)
    agreed = missed = 0
    while 0 <= row < len(rows) and missed < (_MOST_MISSED_ROWS if agreed else 2):
        middle = row * ROW_FRAMES + ROW_FRAMES // 2
        expected = other_known + (middle - known) * tempo
        found, drift = _agreement(rows, row, other, expected, tempo, ratio, counts)
        twins[row], missed = -1, missed + 1
        if found >= _AGREEING_PEAKS:
            known, other_known = middle, expected + drift
            twins[row], agreed, missed = max(int(other_known), 0) // ROW_FRAMES, agreed + 1, 0
            if abs(middle - frame) > ROW_FRAMES:  # A tempo may also change without the pitch.
                tempo = (other_known - other_frame) / (middle - frame)
        row += step
    return row - step, agreed


@kernel
def _agreement(
    rows: Rows, row: int, other: Rows, expected: float, tempo: float, ratio: float, counts: Integers
) -> tuple[int, float]:
    """How many of a row's strongest peaks `other` has, if the row's middle is about `expected` there, and how late."""
    counts[:] = 0
    for peak in rows[row, :COMPARED_PEAKS]:
        if not peak:
            break
        frame = round(expected + ((np.int64(peak) >> FREQUENCY_BITS) - ROW_FRAMES // 2) * tempo)
        frequency = round((np.int64(peak) & FREQUENCIES - 1) * ratio)
        earliest = frame - _DRIFT_FRAMES - 1
        for near in range(
            max(earliest // ROW_FRAMES, 0), min((earliest + len(counts) - 1) // ROW_FRAMES + 1, len(other))
        ):
            for rank in range(ROW_PEAKS):
                twin = other[near, rank]
                place = frame_of(near, twin) - earliest
                if abs((np.int64(twin) & FREQUENCIES - 1) - frequency) <= 1 and 0 <= place < len(counts):
                    counts[place] += 1
    found, drift = 0, 0.0
    for place in range(1, len(counts) - 1):
        total = counts[place - 1] + counts[place] + counts[place + 1]
        if total > found:
            found, drift = total, place - _DRIFT_FRAMES - 1 + (counts[place + 1] - counts[place - 1]) / total
    return found, drift
