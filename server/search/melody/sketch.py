"""The table that the first pass reads: every melody again, in states of 256 ms and whole semitones.

A segment's tracks are laid end to end and cut into `LANES` strips, which are stored side by side. So one vector
holds a state of each strip, and the kernel never moves a score from one lane to another.
"""

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.kernels.simd import LANES
from humdinger.server.search.melody.phrases import LONGEST_STEPS
from humdinger.server.search.melody.states import LOWEST_SCORE, ONSET_BYTE, REST_BYTE, SCORE_GRAIN, SCORE_PER_NAT
from humdinger.server.search.segment import Arrays, Segment

SKETCH_STATES = 4
"""So many states, and as many steps of the query, are one."""
SKETCH_SCORE_PER_NAT = 8
SEMITONES = 12
REST_ROW, ONSET_ROW, BLANK_ROW = range(SEMITONES, SEMITONES + 3)
"""The rows after the pitch classes. The blank one is for a step that says nothing."""
ROWS = BLANK_ROW + 1
BARRIER = -128

CELL_STATES = 16
"""Tracks are padded to whole cells, each of which offers one passage."""
BLOCK_STATES = 64
"""All the rows of a block fit in the first-level cache."""
BLOCK_CELLS = BLOCK_STATES // CELL_STATES
RUN_UP_BLOCKS = -(-2 * (LONGEST_STEPS // SKETCH_STATES) // BLOCK_STATES)
"""As far back as a phrase reaches at double tempo. Each strip begins with this much of the one before."""

_BARRIER_STATES = 2  # No path can skip these, so none leads from one track into the next.
# Scores are counted from what a promising passage gets, so that those which matter stay within a byte.
_PAR_NATS = 0.6
_PAR_REST, _REST_NATS = 0.6, 0.8
_PAR_ONSET_NATS, _MOST_ONSET_NATS = 0.2, 0.5


def build_tables(segment: Segment) -> Arrays:
    """`sketch` is (blocks, `ROWS`, `BLOCK_STATES`, `LANES`). Slot `i` begins at cell `cell_bounds[i]`."""
    bounds = segment.bounds("states")
    cell_bounds = np.cumsum([0, *-(-(np.diff(bounds) // SKETCH_STATES + _BARRIER_STATES) // CELL_STATES)])
    strip_blocks = -(-int(cell_bounds[-1]) // (BLOCK_CELLS * LANES))
    strip, run_up = strip_blocks * BLOCK_STATES, RUN_UP_BLOCKS * BLOCK_STATES
    chain = np.full((run_up + LANES * strip, ROWS), BARRIER, np.int8)
    _sketch(segment.column("states"), bounds, run_up + CELL_STATES * cell_bounds, chain)
    strips = np.stack([chain[lane * strip :][: run_up + strip] for lane in range(LANES)])
    return {
        "sketch": np.ascontiguousarray(strips.reshape(LANES, -1, BLOCK_STATES, ROWS).transpose(1, 3, 2, 0)),
        "cell_bounds": cell_bounds,
    }


@kernel
def _sketch(
    states: NDArray[np.int8], bounds: NDArray[np.int64], starts: NDArray[np.int64], chain: NDArray[np.int8]
) -> None:
    """A step of the query reads two rows, one for each of its halves, so those hold half a score."""
    half = SKETCH_SCORE_PER_NAT / 2
    for slot in range(len(bounds) - 1):
        for number in range((bounds[slot + 1] - bounds[slot]) // SKETCH_STATES):
            first, row = bounds[slot] + SKETCH_STATES * number, chain[starts[slot] + number]
            for semitone in range(SEMITONES):
                levels = 0
                for state in range(first, first + SKETCH_STATES):
                    levels += states[state, semitone] & 15
                nats = (LOWEST_SCORE + SCORE_GRAIN * levels / SKETCH_STATES) / SCORE_PER_NAT
                row[semitone] = np.rint(half * (nats - _PAR_NATS))
            resting, onset_nats = 0.0, float(BARRIER)
            for state in range(first, first + SKETCH_STATES):
                resting += states[state, REST_BYTE] / (SCORE_PER_NAT * SKETCH_STATES)
                onset_nats = max(onset_nats, states[state, ONSET_BYTE] / SCORE_PER_NAT)
            row[REST_ROW] = np.rint(half * _REST_NATS * (resting - _PAR_REST))
            row[ONSET_ROW] = np.rint(SKETCH_SCORE_PER_NAT * (min(onset_nats, _MOST_ONSET_NATS) - _PAR_ONSET_NATS))
            row[BLANK_ROW] = 0
