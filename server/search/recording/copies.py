"""Other files of the same recording: votes find the candidates, and then nearly every second must agree."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.recording.fingerprint import BLANK_ROWS, ROW_FRAMES, Rows, frame_of, has_peak_near
from humdinger.server.search.recording.landmark_index import LandmarkIndex
from humdinger.server.search.recording.landmarks import Integers, strongest_landmarks
from humdinger.shared.features.framing import HOP_S
from humdinger.shared.features.peaks import FREQUENCIES

_PROBES = 3
_PROBE_ROWS = BLANK_ROWS
_CANDIDATES = 8
_MOST_LEAD_IN_ROWS = 6
_ALIGNING_PEAKS = 6
COMPARED_PEAKS = 16
_AGREEING_ROW = 0.55
"""The share of a row's strongest peaks that the other track must have."""
_AGREEING_TRACK = 0.92
_LEAST_MEAN_SHARE = 0.88  # A codec leaves over 0.9, and an overdub mostly less.
_MOST_UNSHARED_ROWS = 10
# A codec moves a strong peak a little, but only an added part brings one where the other track has none nearby.
_STRONG_PEAKS, _NEARBY_FRAMES, _NEARBY_STEPS = 8, 8, 2
_EDGE_ROWS, _PHRASE_ROWS = 2, 4
_MOST_FOREIGN_IN_ALL, _MOST_FOREIGN_IN_A_PHRASE = 0.025, 0.14


def copies_of(rows: Rows, library: LandmarkIndex) -> list[str]:
    """The ids, sorted, of the tracks that are the same recording as this fingerprint."""
    rows = rows.view()
    rows.flags.writeable = False  # As a segment's rows are, so that the kernels compile once.
    sounding = np.flatnonzero(rows[:, COMPARED_PEAKS])
    candidates: dict[str, Rows] = {}
    for part in np.array_split(sounding, _PROBES):
        if len(part):
            row = int(part[len(part) // 2])
            landmarks, probed = _probe(rows, row), rows[row : row + _PROBE_ROWS]
            for segment in library.segments:
                locations = map(
                    segment.locate, _verified(probed, segment.rows, segment.candidates(landmarks, _CANDIDATES)).tolist()
                )
                candidates |= {location.track_id: location.rows for location in locations}
    return sorted(track_id for track_id, other in candidates.items() if copy_lag_s(rows, other) is not None)


def copy_lag_s(rows: Rows, other: Rows) -> float | None:
    """How much later `other` is, if after that shift each has the other's peaks nearly throughout; otherwise None."""
    lengths = np.count_nonzero(rows[:, 0]), np.count_nonzero(other[:, 0])
    if max(lengths) - min(lengths) > min(_MOST_UNSHARED_ROWS, min(lengths) / 4):
        return None
    # Silence before the music may be of any length.
    first, other_first = int(np.argmax(rows[:, 0] > 0)), int(np.argmax(other[:, 0] > 0))
    shift = likeliest_shift(rows[first:], other[other_first:]) + (other_first - first) * ROW_FRAMES
    return shift * HOP_S if _holds(rows, other, shift) and _holds(other, rows, -shift) else None


def _holds(rows: Rows, other: Rows, shift: int) -> bool:
    shares = shares_found(rows, other, shift)
    agreeing = np.flatnonzero(shares >= _AGREEING_ROW)
    if not len(agreeing):
        return False
    # A lead-in or run-out may hiss, so a few rows at the ends are free.
    span = shares[agreeing[0] : agreeing[-1] + 1]
    return bool(
        len(shares) - len(span) <= min(_MOST_UNSHARED_ROWS, len(span) / 4)
        and len(agreeing) >= _AGREEING_TRACK * len(span)
        and span.mean() >= _LEAST_MEAN_SHARE
        and not _has_added_part(_foreign_shares(rows, other, shift)[agreeing[0] : agreeing[-1] + 1])
    )


def _has_added_part(foreign_shares: NDArray[np.float64]) -> bool:
    inner = foreign_shares[_EDGE_ROWS:-_EDGE_ROWS]
    if len(inner) < _PHRASE_ROWS:
        return False
    worst_phrase = sliding_window_view(inner, _PHRASE_ROWS).mean(axis=1).max()
    return bool(inner.mean() > _MOST_FOREIGN_IN_ALL or worst_phrase > _MOST_FOREIGN_IN_A_PHRASE)


def _foreign_shares(rows: Rows, other: Rows, shift: int) -> NDArray[np.float64]:
    return 1 - _shares_near(rows, other, shift, _STRONG_PEAKS, _NEARBY_FRAMES, _NEARBY_STEPS)


def _probe(rows: Rows, row: int) -> NDArray[np.int32]:
    """The landmarks that begin in a few rows, as if just heard."""
    frames = _PROBE_ROWS * ROW_FRAMES
    frame_bits = frames.bit_length()
    keys, starts = np.divmod(strongest_landmarks(rows[row : row + _PROBE_ROWS + 1], frame_bits), 1 << frame_bits)
    return np.stack([keys, frames - 1 - starts, np.ones_like(keys)], 1).astype(np.int32)


@kernel
def _verified(probed: Rows, other: Rows, last_frames: Integers) -> Integers:
    """Those frames of `other` at which the probed rows may well end. Few are left to be compared in full."""
    kept = np.zeros(len(last_frames), np.bool_)
    for i, last_frame in enumerate(last_frames):
        shares = shares_found(probed, other, last_frame + 1 - _PROBE_ROWS * ROW_FRAMES)
        kept[i] = shares.mean() >= _AGREEING_ROW
    return last_frames[kept]


@kernel
def likeliest_shift(rows: Rows, other: Rows) -> int:
    """How many frames later `other` has the same strong peaks."""
    middle = (_MOST_LEAD_IN_ROWS + 1) * ROW_FRAMES
    histogram = np.zeros(2 * middle, np.int64)
    for row in range(len(rows)):
        for near in range(max(row - _MOST_LEAD_IN_ROWS, 0), min(row + _MOST_LEAD_IN_ROWS + 1, len(other))):
            for peak in rows[row, :_ALIGNING_PEAKS]:
                for twin in other[near, :_ALIGNING_PEAKS]:
                    if peak and peak % FREQUENCIES == twin % FREQUENCIES:
                        histogram[middle + frame_of(near, twin) - frame_of(row, peak)] += 1
    return int(histogram.argmax()) - middle


@kernel
def shares_found(rows: Rows, other: Rows, shift: int) -> NDArray[np.float64]:
    """For each row that is not silent, the share of its strongest peaks that `other` has, give or take a step."""
    return _shares_near(rows, other, shift, np.int64(COMPARED_PEAKS), np.int64(1), np.int64(1))


@kernel
def _shares_near(rows: Rows, other: Rows, shift: int, peaks: Any, frames: Any, steps: Any) -> NDArray[np.float64]:
    """The same for so many peaks, give or take so many frames and steps of frequency."""
    sounding = np.flatnonzero(rows[:, 0])
    shares = np.zeros(len(sounding))
    for i, row in enumerate(sounding):
        count = np.count_nonzero(rows[row, :peaks])
        for peak in rows[row, :count]:
            frame, frequency = frame_of(int(row), peak) + shift, int(np.int64(peak)) % FREQUENCIES
            shares[i] += has_peak_near(other, frame, frequency, frames, steps) / count
    return shares
