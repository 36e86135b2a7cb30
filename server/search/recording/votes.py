"""Offset histogram voting: each posting of a query's landmarks votes for the frame that the music has reached.

The loops over votes index with unsigned numbers, which spares numba a test for negative ones at every access.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.recording.fingerprint import ROW_FRAMES
from humdinger.server.search.recording.landmarks import Integers, InvertedIndex
from humdinger.server.search.recording.prefetch import prefetch

Votes = NDArray[np.int64]
"""Each is `frame << 8 | weight`."""

_CHUNK_BITS = 14
_CHUNK_FRAMES = 1 << _CHUNK_BITS
_STOP_POSTINGS = 600  # A bucket with more postings than this, 25 times the mean, says little and would cost the most.
_LOOK_AHEAD = 12
_LINES_AHEAD, _POSTINGS_PER_LINE = 6, 16


@kernel
def votes_of(table: InvertedIndex, landmarks: NDArray[np.int32], most_postings: int) -> Votes:
    """A vote for each posting of each key, given rows of `query_landmarks`.

    The commonest keys are left out, as stop words are, until no more than `most_postings` are read. In a large library
    no bucket is in the cache, so each is prefetched, and keys that are in order save a third of the time.
    """
    buckets = np.zeros((len(landmarks) + _LOOK_AHEAD, 3), np.int64)
    kept, postings = _find_buckets(table.directory, table.bucket_shift, landmarks, most_postings, buckets)
    votes = np.empty(postings, np.int64)
    return votes[: _read_buckets(table.postings, table.frame_bits, landmarks, buckets, kept, votes)]


@kernel
def most_voted(votes: Votes, bounds: Integers, in_use: NDArray[np.bool_], count: int) -> Integers:
    """The frames of the segment at the `count` highest peaks of the votes' histogram, in no order.

    `bounds` are the tracks' first rows; only tracks `in_use` can be chosen. Votes are first radix-partitioned into
    chunks of the segment, so that the histogram stays in the cache however large that is.
    """
    best = np.zeros(count, np.int64)
    partitioned = np.empty(len(votes), np.uint32)
    ends = np.zeros((int(bounds[-1]) * ROW_FRAMES >> _CHUNK_BITS) + 3, np.int64)
    _partition(votes, partitioned, ends)
    return best[: _top_frames(partitioned, ends, np.zeros(_CHUNK_FRAMES + 2, np.uint16), bounds, in_use, best)]


@kernel
def _find_buckets(
    directory: NDArray[np.uint32], shift: int, landmarks: NDArray[np.int32], most_postings: int, buckets: Integers
) -> tuple[int, int]:
    """Fill `buckets` with rows of landmark, start and end, and count them and their postings."""
    kept = len(landmarks)
    for i in range(kept):
        prefetch(directory, landmarks[min(i + 2 * _LOOK_AHEAD, kept - 1), 0] >> shift)
        bucket = landmarks[i, 0] >> shift
        buckets[i, 0], buckets[i, 1], buckets[i, 2] = i, directory[bucket], directory[bucket + 1]
    limit = _STOP_POSTINGS
    while True:
        left, kept, postings = kept, 0, 0
        for at in range(left):
            i, start, end = buckets[at, 0], buckets[at, 1], buckets[at, 2]
            buckets[kept, 0], buckets[kept, 1], buckets[kept, 2] = i, start, end
            is_kept = (start < end) & (end - start <= limit)
            kept += is_kept
            postings += is_kept * (end - start)
        if postings <= most_postings:
            return kept, postings
        limit = limit * 3 // 4


@kernel
def _read_buckets(
    postings: NDArray[np.uint32],
    frame_bits: int,
    landmarks: NDArray[np.int32],
    buckets: Integers,
    kept: int,
    votes: Votes,
) -> int:
    count = 0
    for at in range(kept):
        for line in range(_LINES_AHEAD):
            ahead = buckets[at + _LOOK_AHEAD, 1] + line * _POSTINGS_PER_LINE
            prefetch(postings, min(ahead, buckets[at + _LOOK_AHEAD, 2] - 1))
        i = buckets[at, 0]
        key_bits = (np.int64(landmarks[i, 0]) << frame_bits) & 0xFFFFFFFF
        added = np.int64(landmarks[i, 1]) << 8 | landmarks[i, 2]
        for place in range(buckets[at, 1], buckets[at, 2]):
            # A bucket has a few keys. The votes of the others are written over, which is quicker than a branch.
            frame = postings[np.uint64(place)] ^ key_bits
            votes[np.uint64(count)] = (frame << 8) + added
            count += frame < 1 << frame_bits
    return count


@kernel
def _partition(votes: Votes, partitioned: NDArray[np.uint32], cursors: Integers) -> None:
    """Order the votes by chunk, with frames counted from the chunk's first. The cursors stop where each ends."""
    for vote in votes:
        cursors[np.uint64(min((vote >> _CHUNK_BITS + 8) + 1, len(cursors) - 1))] += 1
    for chunk in range(1, len(cursors)):
        cursors[chunk] += cursors[chunk - 1]
    for vote in votes:
        into = np.uint64(min(vote >> _CHUNK_BITS + 8, len(cursors) - 2))
        cursor = cursors[into]
        cursors[into] = cursor + 1
        partitioned[np.uint64(cursor)] = vote & (_CHUNK_FRAMES << 8) - 1


@kernel
def _top_frames(
    partitioned: NDArray[np.uint32],
    ends: Integers,
    histogram: NDArray[np.uint16],
    bounds: Integers,
    in_use: NDArray[np.bool_],
    best: Integers,
) -> int:
    """Put the winning frames first in `best`, and count them. Meanwhile it is a heap of `weight << 32 | frame`."""
    start = least = 0
    for chunk in range(len(ends)):
        end = ends[chunk]
        for at in range(start, end):
            vote = partitioned[np.uint64(at)]
            histogram[np.uint64((vote >> 8) + 1)] += vote & 0xFF
        for at in range(start, end):
            place: Any = np.int64(partitioned[np.uint64(at)] >> 8)
            before, here, after = (
                np.int64(histogram[place]),
                np.int64(histogram[place + 1]),
                np.int64(histogram[place + 2]),
            )
            # A room moves a peak by a frame, so neighbours count, and the strongest speaks for them.
            if before + here + after > least and here > 0 and here >= before and here >= after:
                frame = (chunk << _CHUNK_BITS) + place
                if _is_in_use(bounds, in_use, frame // ROW_FRAMES):
                    _replace_least(best, (before + here + after) << 32 | frame)
                    least = best[0] >> 32
                histogram[place] = histogram[place + 1] = histogram[place + 2] = 0
        for at in range(start, end):
            histogram[np.uint64((partitioned[np.uint64(at)] >> 8) + 1)] = 0
        start = end
    found = 0
    for entry in best:
        best[found] = entry & 0xFFFFFFFF
        found += entry > 0
    return found


@kernel
def _is_in_use(bounds: Integers, in_use: NDArray[np.bool_], row: int) -> bool:
    slot, slots = 0, len(bounds)
    while slots > 1:
        slot += (slots >> 1) * (bounds[slot + (slots >> 1)] <= row)
        slots -= slots >> 1
    return slot < len(in_use) and bool(in_use[slot])


@kernel
def _replace_least(heap: Integers, entry: int) -> None:
    """As `heapq.heapreplace`, which takes numba seconds to compile."""
    at, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= entry:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = entry
