"""Quads: hashes of four nearby peaks that a change of speed leaves as they are, and their lookup table.

The idea is that of Sonnleitner and Widmer, "Robust Quad-Based Audio Fingerprinting" (2016). Here a quad's key holds the
intervals between its peaks, and their times as shares of its span. Its pitch and its span are kept beside the key, so
that two quads with one key say how much faster one track is than the other.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.recording.fingerprint import FREQUENCY_BITS, ROW_FRAMES, Rows
from humdinger.server.search.recording.landmarks import Integers
from humdinger.server.search.recording.prefetch import prefetch
from humdinger.shared.features.peaks import FREQUENCIES

MOST_SPEED_CHANGE = 0.09
"""As the logarithm of a ratio, of pitches or of tempos."""

_RANKS = 6  # Quads are made of so many of each row's strongest peaks.
_INDEXED_PER_ROW, _PROBING_PER_ROW = 6, 16  # More find fainter versions, and take longer.
_SHORTEST_FRAMES, _LONGEST_FRAMES = 8, 40
_TIME_LEVELS = 3
_PITCHES_PER_OCTAVE = 768
_PITCHES_PER_INTERVAL = _PITCHES_PER_OCTAVE // 12
_PITCH_OF = np.rint(_PITCHES_PER_OCTAVE * np.log2(np.arange(FREQUENCIES).clip(1))).astype(np.int64)
_PITCH_PER_NAT = _PITCHES_PER_OCTAVE / np.log(2)
_MOST_PITCH_CHANGE = round(MOST_SPEED_CHANGE * _PITCH_PER_NAT)
_SAME_PITCH_CHANGE = 6

# A quad is one number: from the top, the hash of its key, its mean pitch, its span, and its first frame.
_FRAME_BITS, _SPAN_BITS, _PITCH_BITS, _HASH_BITS = 22, 6, 13, 22
_PITCH_SHIFT = _FRAME_BITS + _SPAN_BITS
_HASH_SHIFT = _PITCH_SHIFT + _PITCH_BITS
_MOST_ROWS = (1 << _FRAME_BITS) // ROW_FRAMES - 3  # 37 hours of one track.
_STOP_QUADS = 200  # A key that is commoner than this says little, and would cost the most.
_REMEMBERED_HITS = 4
_NEAR_FRAMES = 20 * ROW_FRAMES
_SEEDS_PER_ROW = 16
_LOOK_AHEAD = 8


class QuadTable:
    """The quads of some tracks, by key. It takes 60 bytes for each second of them."""

    def __init__(self, tracks: Sequence[Rows]) -> None:
        # The quads are made twice, to count and to place them, which takes less memory than sorting.
        capacity = _INDEXED_PER_ROW * sum(map(len, tracks))
        bucket_bits = min(capacity.bit_length(), _HASH_BITS)
        self._shift = _HASH_SHIFT + _HASH_BITS - bucket_bits
        self._directory = np.zeros((1 << bucket_bits) + 2, np.int32)
        for rows in tracks:
            _count(_quads(rows, _INDEXED_PER_ROW), self._shift, self._directory)
        self._directory.cumsum(out=self._directory)
        self._quads = np.empty(self._directory[-1], np.int64)
        self._owners = np.empty(self._directory[-1], np.uint16)
        for number, rows in enumerate(tracks):
            _place(_quads(rows, _INDEXED_PER_ROW), number, self._shift, self._directory, self._quads, self._owners)
        self._tracks = len(tracks)

    def seeds(self, rows: Rows, first: int = 0) -> Integers:
        """Where a track may have the same sound as one of the table's, from its `first` on: two hits agree there.

        Returns (seeds, 4), by the other track: its number, a frame of this track and one of that, and the change of
        pitch, which `pitch_ratio` reads.
        """
        seeds = np.empty((_SEEDS_PER_ROW * len(rows) + self._tracks, 4), np.int64)
        hits = np.zeros((self._tracks, _REMEMBERED_HITS + 1, 3), np.int32)
        probes = _quads(rows, _PROBING_PER_ROW)
        seeds = seeds[: _seed(probes, self._shift, self._directory, self._quads, self._owners, first, hits, seeds)]
        return seeds[seeds[:, 0].argsort(kind="stable")]


@kernel
def pitch_ratio(change: int) -> float:
    """A seed's change of pitch, as the other track's frequencies over this one's."""
    return float(np.exp(change / _PITCH_PER_NAT))


@kernel
def _quads(rows: Rows, per_row: int) -> Integers:
    """The quads that begin in each row: so many of those whose weakest peak is best."""
    quads = np.empty(len(rows) * per_row, np.int64)
    peaks = np.empty(3 * _RANKS, np.int64)  # Each is `frequency << 8 | frame`, so that they sort by frequency.
    count = 0
    for row in range(min(len(rows) - 2, _MOST_ROWS)):
        full, taken = count + per_row, 0
        for place in range(2 * _RANKS):
            peak = np.int64(rows[row + (place & 1), place >> 1])
            if peak and count < full:
                peaks[taken] = (peak & FREQUENCIES - 1) << 8 | (peak >> FREQUENCY_BITS) + (place & 1) * ROW_FRAMES
                count = _add_quads(peaks, taken, row * ROW_FRAMES, quads, count, full)
                taken += 1
    return quads[:count]


@kernel
def _add_quads(peaks: Integers, newest: int, row_frame: int, quads: Integers, count: int, full: int) -> int:
    """Add the quads of the newest peak with any three before it, until `count` is `full`."""
    for third in range(2, newest):
        for second in range(1, third):
            a, b, c = peaks[newest] & 255, peaks[third] & 255, peaks[second] & 255
            earliest, latest = min(a, b, c), max(a, b, c)
            for first in range(second if latest - earliest <= _LONGEST_FRAMES else 0):
                start = min(earliest, peaks[first] & 255)
                span = max(latest, peaks[first] & 255) - start
                if start < ROW_FRAMES and _SHORTEST_FRAMES <= span <= _LONGEST_FRAMES:
                    quad = _quad(peaks[first], peaks[second], peaks[third], peaks[newest], start, span)
                    quads[count] = quad | row_frame + start
                    count += 1
                    if count == full:
                        return count
    return count


@kernel
def _quad(a: int, b: int, c: int, d: int, start: int, span: int) -> int:
    """A quad without its frame. Peaks often sound together, so they are taken in order of frequency, not of time."""
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    key, pitches, levels_per_frame = 0, 0, np.float32(_TIME_LEVELS) / np.float32(span)
    for peak in (a, min(b, c), max(b, c), d):
        pitch = _PITCH_OF[peak >> 8]
        interval = (pitch - _PITCH_OF[a >> 8] + _PITCHES_PER_INTERVAL // 2) // _PITCHES_PER_INTERVAL
        key = key << 10 | interval << 3 | int(((peak & 255) - start) * levels_per_frame + 0.49)
        pitches += pitch
    hashed = (key * 0x2545F4914F6CDD1D) >> 64 - _HASH_BITS & (1 << _HASH_BITS) - 1
    return int(hashed << _HASH_SHIFT | pitches // 4 << _PITCH_SHIFT | span << _FRAME_BITS)


@kernel
def _count(quads: Integers, shift: int, directory: NDArray[np.int32]) -> None:
    for quad in quads:
        directory[(quad >> shift) + 2] += 1


@kernel
def _place(
    quads: Integers, owner: int, shift: int, directory: NDArray[np.int32], table: Integers, owners: NDArray[np.uint16]
) -> None:
    """One step of a counting sort. After the last, bucket `b` is from `directory[b]` up to `directory[b + 1]`."""
    for quad in quads:
        place = directory[(quad >> shift) + 1]
        table[place], owners[place] = quad, owner
        directory[(quad >> shift) + 1] = place + 1


@kernel
def _seed(
    probes: Integers,
    shift: int,
    directory: NDArray[np.int32],
    table: Integers,
    owners: NDArray[np.uint16],
    first: int,
    hits: NDArray[np.int32],
    seeds: Integers,
) -> int:
    """Fill `seeds`, and count them. `hits` has each track's latest, and then how many it has had."""
    count = 0
    for at in range(len(probes)):
        probe = probes[at]
        prefetch(directory, probes[min(at + 2 * _LOOK_AHEAD, len(probes) - 1)] >> shift)
        prefetch(table, directory[probes[min(at + _LOOK_AHEAD, len(probes) - 1)] >> shift])
        start, end = directory[probe >> shift], directory[(probe >> shift) + 1]
        for place in range(start, end if end - start <= _STOP_QUADS else start):
            # With the hash above it, the change is small only for the same key.
            change = (table[place] >> _PITCH_SHIFT) - (probe >> _PITCH_SHIFT)
            if abs(change) > _MOST_PITCH_CHANGE or not _is_in_tempo(_span(probe), _span(table[place])):
                continue
            owner = np.int64(owners[place])
            if owner < first:
                continue
            frame, other_frame = probe & (1 << _FRAME_BITS) - 1, table[place] & (1 << _FRAME_BITS) - 1
            had = hits[owner, _REMEMBERED_HITS, 0]
            for earlier in range(min(had, _REMEMBERED_HITS)):
                since, other_since = frame - hits[owner, earlier, 0], other_frame - hits[owner, earlier, 1]
                is_near = ROW_FRAMES // 2 < since < _NEAR_FRAMES and _is_in_tempo(since, other_since)
                if is_near and abs(change - hits[owner, earlier, 2]) <= _SAME_PITCH_CHANGE and count < len(seeds):
                    seeds[count, 0], seeds[count, 1], seeds[count, 2] = owner, frame, other_frame
                    seeds[count, 3] = (change + hits[owner, earlier, 2]) // 2
                    count += 1
                    break
            latest = had % _REMEMBERED_HITS
            hits[owner, latest, 0], hits[owner, latest, 1], hits[owner, latest, 2] = frame, other_frame, change
            hits[owner, _REMEMBERED_HITS, 0] = had + 1
    return count


@kernel
def _span(quad: int) -> int:
    return quad >> _FRAME_BITS & (1 << _SPAN_BITS) - 1


@kernel
def _is_in_tempo(frames: int, other_frames: int) -> bool:
    return abs(other_frames - frames) <= 1 + MOST_SPEED_CHANGE * frames
