"""The table that the first pass reads: every track's embedding again, in a few bits and laid out for SIMD.

A segment's tracks are laid end to end and cut into `LANES` strips, which are stored side by side. So one SIMD vector
holds a state of each strip, and the kernel never moves a score from one lane to another.
"""

import numpy as np

from humdinger.server.kernels.simd import LANES
from humdinger.server.search.melody.embedding import COST_SCALE, DIMENSIONS, VECTOR_SCALE
from humdinger.server.search.segment import Arrays, Segment

CELL_STATES = 32
"""Tracks are padded to whole cells of the sketch, each of which offers one passage."""
ROWS = DIMENSIONS + 1
VECTOR_UNITS = 16
"""What a coordinate of 1 becomes. More would be finer, but a dot product must fit in a byte."""
SCORE_UNITS = 72
"""What a score or a cost of 1 becomes. The ratio of the two sets how finely a hum is rounded."""


def build_tables(segment: Segment) -> Arrays:
    """`sketch` is (1 + states, `ROWS`, `LANES`); the first state is padding. Slot `i` begins at `cell_bounds[i]`."""
    bounds, embedding = segment.bounds("embedding"), segment.column("embedding")
    cell_bounds = np.cumsum([0, *-(-np.diff(bounds) // CELL_STATES)])
    strip_states = -(-int(cell_bounds[-1]) // LANES) * CELL_STATES
    chain = np.zeros((LANES * strip_states, ROWS), np.int8)
    for first, end, cell in zip(bounds, bounds[1:], cell_bounds, strict=False):
        chain[cell * CELL_STATES :][: end - first] = embedding[first:end]
    scales = np.array([VECTOR_UNITS / VECTOR_SCALE] * DIMENSIONS + [SCORE_UNITS / COST_SCALE], np.float32)
    sketch = np.zeros((1 + strip_states, ROWS, LANES), np.int8)
    for lane, strip in enumerate(chain.reshape(LANES, strip_states, ROWS)):
        sketch[1:, :, lane] = np.rint(strip * scales)
    return {"sketch": sketch, "cell_bounds": cell_bounds}
