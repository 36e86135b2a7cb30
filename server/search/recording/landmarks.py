"""Landmarks, which are hashed pairs of peaks, and their inverted index.

The method is that of Wang, "An Industrial-Strength Audio Search Algorithm" (2003). A landmark is a key and the frame of
its first peak. A segment's inverted index is its landmarks sorted as the numbers `key << frame_bits | frame`. Only
their low 32 bits are stored, as postings. The high bits choose a bucket in a directory, which grows with the segment,
so one track costs as little per hour as thousands.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.recording.fingerprint import ROW_FRAMES, ROW_PEAKS, Rows
from humdinger.server.search.segment import Arrays, Segment
from humdinger.shared.features.peaks import FREQUENCIES

Integers = NDArray[np.int64]

# The target zone: how far in time and in frequency a pair's second peak may lie from its first.
_LONGEST_FRAMES = 24
_WIDEST_STEPS = 64
_KEY_BITS = 20
_PER_ROW = 60  # More landmarks find fainter sound, and make the index larger and the votes slower.
_PER_BUCKET = 32
_MOST_QUERY_PEAKS = 260


class InvertedIndex(NamedTuple):
    """A segment's landmarks by key. Bucket `b` is `postings[directory[b] : directory[b + 1]]`."""

    directory: NDArray[np.uint32]
    postings: NDArray[np.uint32]
    frame_bits: int
    bucket_shift: int
    """A key's bucket is `key >> bucket_shift`."""

    @classmethod
    def of(cls, segment: Segment) -> Self:
        """The index that `build_tables` stored in a segment."""
        directory = segment.table("directory")
        bucket_bits = (len(directory) - 1).bit_length() - 1
        frame_bits = _frame_bits(segment.column("peaks"))
        return cls(directory, segment.table("postings"), frame_bits, _KEY_BITS - bucket_bits)


def build_tables(segment: Segment) -> Arrays:
    """The `directory` and `postings` of the inverted index over all the tracks of a segment."""
    rows = segment.column("peaks")
    frame_bits = _frame_bits(rows)
    landmarks = strongest_landmarks(rows, frame_bits)
    landmarks.sort()
    needed_bits = max(_KEY_BITS + frame_bits - 32, (len(landmarks) // _PER_BUCKET).bit_length())
    bucket_bits = min(needed_bits, _KEY_BITS)
    edges = np.arange(2**bucket_bits + 1) << (_KEY_BITS - bucket_bits + frame_bits)
    return {
        "directory": np.searchsorted(landmarks, edges).astype(np.uint32),
        "postings": landmarks.astype(np.uint32),
    }


def _frame_bits(rows: Rows) -> int:
    return (len(rows) * ROW_FRAMES).bit_length()


@kernel
def _key(frequency: int, rise: int, frames: int) -> int:
    """The key of a peak and one that is `rise` steps higher and `frames` later; -1 if they make no landmark."""
    if 0 < frames <= _LONGEST_FRAMES and -_WIDEST_STEPS <= rise < _WIDEST_STEPS and frequency < FREQUENCIES:
        return ((frames - 1) << 15) | (((rise + _WIDEST_STEPS) >> 1) << 9) | (frequency >> 1)
    return -1


@kernel
def strongest_landmarks(rows: Rows, frame_bits: int) -> Integers:
    """The landmarks to index, as `key << frame_bits | frame`: of each row's pairs, those whose weaker peak is best."""
    landmarks = np.empty(len(rows) * _PER_ROW, np.int64)
    count = 0
    for row in range(len(rows) - 1):
        full = count + _PER_ROW
        for weaker in range(ROW_PEAKS):
            for stronger in range(weaker + 1):
                for way in range(4 if stronger < weaker else 1):
                    rank, other_rank = (weaker, stronger) if way & 1 else (stronger, weaker)
                    rows_on = 1 - (way >> 1)
                    first: Any = np.int64(rows[row, rank])
                    second: Any = np.int64(rows[row + rows_on, other_rank])
                    frame, frequency = first // FREQUENCIES, first % FREQUENCIES
                    frames = rows_on * ROW_FRAMES + second // FREQUENCIES - frame
                    key = _key(frequency, second % FREQUENCIES - frequency, frames)
                    if key >= 0 and first and second and count < full:
                        landmarks[count] = (key << frame_bits) | (row * ROW_FRAMES + frame)
                        count += 1
            if count == full:
                break
    return landmarks[:count]


def query_landmarks(
    ages: Integers, frequencies: Integers, strengths: Integers, rank_limit: int, speed: float
) -> NDArray[np.int32]:
    """A query's landmarks, in order of key: (landmarks, 3) of key, age of the first peak in track frames, and weight.

    `ages` count frames back from now, oldest first. Two peaks make a pair if their ranks by strength add up to less
    than `rank_limit`. Times and frequencies are corrected for a track that is played at `speed`.
    """
    ranks = (-strengths).argsort(kind="stable").argsort()
    chosen = np.flatnonzero(ranks < min(rank_limit, _MOST_QUERY_PEAKS))
    weights = (16 - 8 * ranks[chosen] / max(len(ranks), 1)).astype(np.int64)
    true_frequencies = np.rint(frequencies[chosen] / speed).astype(np.int64)
    pairs = np.empty((len(chosen) ** 2 // 2, 3), np.int32)
    count = _pair(pairs, ages[chosen], true_frequencies, ranks[chosen], weights, rank_limit, speed)
    return pairs.take(pairs[:count, 0].argsort(), axis=0)


@kernel
def _pair(
    pairs: NDArray[np.int32],
    ages: Integers,
    frequencies: Integers,
    ranks: Integers,
    weights: Integers,
    rank_limit: int,
    speed: float,
) -> int:
    count = 0
    for first in range(len(ages)):
        for second in range(first + 1, len(ages)):
            frames = int((ages[first] - ages[second]) * speed + 0.5)
            if frames > _LONGEST_FRAMES:
                break
            key = _key(frequencies[first], frequencies[second] - frequencies[first], frames)
            pairs[count, 0], pairs[count, 1] = key, int(ages[first] * speed + 0.5)
            pairs[count, 2] = weights[first] + weights[second]
            count += (key >= 0) & (ranks[first] + ranks[second] < rank_limit)
    return count
