"""Landmarks vote on where in a segment the music has got to."""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from humdinger.server.compiled import kernel
from humdinger.server.recording.fingerprint import ROW_FRAMES
from humdinger.server.recording.landmarks import Integers, Table, postings_of

_CHUNK_BITS = 15
_CHUNK_FRAMES = 1 << _CHUNK_BITS
# A key that is this much commoner than most says little, and would cost the most.
_COMMON_SHARE = 1 / 200_000
_NEVER_COMMON = 96


@kernel
def most_voted(
    table: Table, bounds: Integers, in_use: NDArray[np.bool_], landmarks: NDArray[np.int32], count: int
) -> Integers:
    """Up to `count` frames of the segment that may be sounding now, given rows of key, age and weight.

    `bounds` are the tracks' first rows; only tracks `in_use` can be chosen. Votes are first dealt into chunks
    of the segment, so that the tally stays in the cache however large that is.
    """
    votes, ends = _dealt_votes(table, landmarks)
    tally = np.zeros(_CHUNK_FRAMES + 2, np.uint16)
    best: list[tuple[Any, Any]] = [(0, 0)] * count
    start = 0
    for chunk, end in enumerate(ends):
        for vote in votes[start:end]:
            tally[(vote >> 8) + 1] += vote & 0xFF
        least = best[0][0]
        for vote in votes[start:end]:
            place = (vote >> 8) + 1
            before, here, after = (
                np.int64(tally[place - 1]),
                np.int64(tally[place]),
                np.int64(tally[place + 1]),
            )
            # A room moves a peak by a frame, so neighbours count, and the strongest speaks for them.
            if before + here + after > least and here > 0 and here >= before and here >= after:
                frame = (chunk << _CHUNK_BITS) + place - 1
                slot = np.searchsorted(bounds, frame // ROW_FRAMES, side="right") - 1
                if slot < len(in_use) and in_use[slot]:
                    heapq.heapreplace(best, (before + here + after, frame))
                    least = best[0][0]
                tally[place - 1 : place + 2] = 0
        for vote in votes[start:end]:
            tally[(vote >> 8) + 1] = 0
        start = end
    return np.array([frame for weight, frame in best if weight])


@kernel
def _dealt_votes(table: Table, landmarks: NDArray[np.int32]) -> tuple[NDArray[np.uint32], Integers]:
    """All votes as `frame in its chunk << 8 | weight`, by chunk, and where each chunk ends."""
    postings, frame_mask = table.postings, (1 << table.frame_bits) - 1
    starts, ends = postings_of(table, landmarks[:, 0])
    telling = np.flatnonzero((starts < ends) & (ends - starts < _NEVER_COMMON + len(postings) * _COMMON_SHARE))

    sizes = np.zeros((frame_mask >> _CHUNK_BITS) + 2, np.int64)
    for i in telling:
        age = landmarks[i, 1]
        for posting in range(starts[i], ends[i]):
            sizes[((postings[posting] & frame_mask) + age) >> _CHUNK_BITS] += 1

    cursors = np.cumsum(sizes) - sizes
    votes = np.empty(sizes.sum(), np.uint32)
    for i in telling:
        age, weight = landmarks[i, 1], landmarks[i, 2]
        for posting in range(starts[i], ends[i]):
            frame = (postings[posting] & frame_mask) + age
            votes[cursors[frame >> _CHUNK_BITS]] = (frame % _CHUNK_FRAMES) << 8 | weight
            cursors[frame >> _CHUNK_BITS] += 1
    return votes, cursors
