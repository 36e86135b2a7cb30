"""What is kept of a track: its strongest peaks, in rows of about a second.

A row has `ROW_PEAKS` places of 16 bits, strongest first: the frame within the row, then the frequency. Zero
is an empty place. Rows of one length make any moment of any track a multiplication away, and the order stores
each peak's rank for free.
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
"""End every track, so that no landmark and no round of votes reaches into the next track of a segment."""

Rows = NDArray[np.uint16]
"""(rows, `ROW_PEAKS`)"""


class Fingerprinter:
    """Hears a track with the agent's extractor, and keeps a third of its peaks."""

    def __init__(self) -> None:
        self._extractor = PeakExtractor()
        self._peaks = [np.zeros(0, PEAK)]

    def push(self, samples: Floats) -> None:
        self._peaks.append(self._extractor.push(samples))

    def finish(self) -> Arrays:
        return {"peaks": fingerprint(np.concatenate(self._peaks))}


def fingerprint(peaks: Records) -> Rows:
    """The rows for all the `PEAK` records of a track."""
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
    """Whether the track has this peak, give or take a step in time and in frequency."""
    for row in range(max((frame - 1) // ROW_FRAMES, 0), min((frame + 1) // ROW_FRAMES + 1, len(rows))):
        for peak in rows[row]:
            if abs(np.int64(peak) % FREQUENCIES - frequency) <= 1 and abs(frame_of(row, peak) - frame) <= 1:
                return True
    return False


@kernel
def frame_of(row: int, peak: int) -> int:
    return row * ROW_FRAMES + int(peak // FREQUENCIES)
