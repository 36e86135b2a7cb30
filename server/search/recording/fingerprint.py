"""A track's fingerprint: its strongest spectral peaks (a constellation map), in rows of 1.024 s.

A row has `ROW_PEAKS` entries of 16 bits, strongest first: the frame within the row, then the frequency. Zero is an
empty entry. Rows of one length give random access by time, and the order stores each peak's rank for free.
"""

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.segment import Arrays
from humdinger.shared.features.framing import Floats, Records
from humdinger.shared.features.peaks import FREQUENCIES, PEAK, PeakExtractor

ROW_FRAMES = 32
ROW_PEAKS = 48
FREQUENCY_BITS = FREQUENCIES.bit_length() - 1
BLANK_ROWS = 2
"""Empty rows that end every track, so that no landmark or round of votes reaches into a segment's next track."""

Rows = NDArray[np.uint16]
"""(rows, `ROW_PEAKS`)"""


class Fingerprinter:
    """The recording search's `Analyser`. It runs the agent's peak extractor, and keeps a third of the peaks."""

    def __init__(self) -> None:
        self._extractor = PeakExtractor()
        self._peaks = [np.zeros(0, PEAK)]

    def push(self, samples: Floats) -> None:
        """Take the next mono sound."""
        self._peaks.append(self._extractor.push(samples))

    def finish(self) -> Arrays:
        """The track's `Rows`, under the name `peaks`."""
        return {"peaks": fingerprint(np.concatenate(self._peaks))}


def fingerprint(peaks: Records) -> Rows:
    """The fingerprint of a track, from all its `PEAK` records."""
    peaks = peaks[np.lexsort((~peaks["strength"], peaks["frame"] // ROW_FRAMES))]
    row, frame = np.divmod(peaks["frame"].astype(np.int64), ROW_FRAMES)
    rank = np.arange(len(peaks)) - np.searchsorted(row, row)
    kept = rank < ROW_PEAKS
    rows = np.zeros((row.max(initial=-1) + 1 + BLANK_ROWS, ROW_PEAKS), np.uint16)
    rows[row[kept], rank[kept]] = (frame * FREQUENCIES + peaks["frequency"])[kept]
    return rows


def length_frames(rows: Rows) -> int:
    """The frame of a track's last peak."""
    last_row = len(rows) - BLANK_ROWS - 1
    return last_row * ROW_FRAMES + (int(rows[last_row].max()) >> FREQUENCY_BITS)


@kernel
def has_peak(rows: Rows, frame: int, frequency: int) -> bool:
    """Whether the fingerprint has this peak, give or take one frame and one step of frequency."""
    return has_peak_near(rows, frame, frequency, 1, 1)


@kernel
def has_peak_near(rows: Rows, frame: int, frequency: int, frames: int, steps: int) -> bool:
    """The same, give or take so many frames and steps."""
    for row in range(max((frame - frames) // ROW_FRAMES, 0), min((frame + frames) // ROW_FRAMES + 1, len(rows))):
        for peak in rows[row]:
            if abs(np.int64(peak) % FREQUENCIES - frequency) <= steps and abs(frame_of(row, peak) - frame) <= frames:
                return True
    return False


@kernel
def frame_of(row: int, peak: int) -> int:
    """The frame, counted from the first row, of an entry in that row."""
    return row * ROW_FRAMES + int(peak // FREQUENCIES)
