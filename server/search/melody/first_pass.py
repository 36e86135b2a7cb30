"""The first pass: the recurrence of `viterbi`, without its jumps, over the sketch of every track.

The hum's vectors are rounded to small whole numbers, so a dot product is a sum of a few of the sketch's rows, and needs
no multiplication. Each state is read once for all steps, and a query keeps nothing for a track.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.kernels.parallel import ParallelMap
from humdinger.server.kernels.simd import (
    CACHE_LINE_BYTES,
    LANES,
    add,
    aligned_zeros,
    broadcast,
    load,
    maximum,
    prefetch,
    store,
    subtract,
    widen,
)
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.embedding import DIMENSIONS, HumEmbedding
from humdinger.server.search.melody.sketch import CELL_STATES, ROWS, SCORE_UNITS, VECTOR_UNITS

Integers = NDArray[np.int64]
Shorts = NDArray[np.int16]

# Rows in each sum. More are nearer to the true dot product, and slower. On held-out hums, 16 keep the right passage
# 3 to 5 points more often than 8, in a quarter more time, and 24 add next to nothing.
_TERMS = 16
_RUN_UP_CELLS = 3  # A strip is entered this far back in the one before: as far as a hum is likely to reach.
_NEVER = -(2**15)
_BLANK_ROW = 2 * DIMENSIONS
# A cell is ranked as one integer: its score, then its track (the lower wins), then its place in the track.
_TRACK_BITS, _CELL_BITS = 26, 20


class RoundedHum(NamedTuple):
    """A hum for the kernel: for each step, the rows to add up, and the cost of staying."""

    rows: Integers
    stay_costs: Shorts


def leading_cells(corpus: MelodyCorpus, hum: HumEmbedding, count: int, parallel: ParallelMap) -> tuple[Integers, ...]:
    """The tracks of the `count` best passages, and about at which of its vectors each passage ends. Best first."""
    rounded_hum = rounded(hum)

    def scan(jobs: Iterator[int]) -> Integers:
        leaders = np.zeros(0, np.int64)
        for number in jobs:
            segment = corpus.segments[number]
            scores = cell_scores(segment.table("sketch"), segment.table("cell_bounds"), rounded_hum)
            least = leaders[0] if len(leaders) == count else -(2**63)
            codes = _ranked_cells(scores, segment.table("cell_bounds"), corpus.tracks_by_slot[number], least)
            leaders = np.concatenate([leaders, codes])
            leaders = np.partition(leaders, -count)[-count:] if len(leaders) >= count else leaders
        return leaders

    codes = np.sort(np.concatenate(parallel.run(scan, range(len(corpus.segments)))))[::-1][:count]
    tracks, cells = ~(codes >> _CELL_BITS) % 2**_TRACK_BITS, codes % 2**_CELL_BITS
    return tracks, (2 * cells + 1) * CELL_STATES // 2


def rounded(hum: HumEmbedding) -> RoundedHum:
    """Each step's greatest coordinates as rows: `d` to add that dimension, and `DIMENSIONS + d` to take it away."""
    vectors = hum.vectors * SCORE_UNITS / VECTOR_UNITS
    # Taking a row for the nth time is worth it while the coordinate exceeds n - 1/2.
    gains = (np.hstack([vectors, -vectors])[:, None] - np.arange(0.5, 3)[:, None]).reshape(len(vectors), -1)
    order = np.argsort(-gains, axis=1, kind="stable")[:, :_TERMS]
    rows = np.where(np.take_along_axis(gains, order, axis=1) > 0, order % _BLANK_ROW, _BLANK_ROW)
    return RoundedHum(np.ascontiguousarray(rows * LANES), np.rint(SCORE_UNITS * hum.stay_costs).astype(np.int16))


@kernel
def cell_scores(sketch: NDArray[np.int8], cell_bounds: Integers, hum: RoundedHum) -> Shorts:
    """For each cell of a segment, the score of the best path that ends in it."""
    strip_cells, steps = (len(sketch) - 1) // CELL_STATES, len(hum.rows)
    lines = -(-ROWS * LANES // (CACHE_LINE_BYTES * steps))
    barriers = np.zeros(_RUN_UP_CELLS + LANES * strip_cells + 1, np.int16)  # No path leads from one track to the next.
    barriers[_RUN_UP_CELLS + cell_bounds] = _NEVER
    signed = aligned_zeros((_BLANK_ROW + 1) * LANES, np.int8)
    carried, lanes = aligned_zeros(steps * LANES, np.int16), aligned_zeros(LANES, np.int16)
    carried[:] = _NEVER
    never, zero = load(carried, 0), load(signed, 0)
    scores = np.empty((LANES, strip_cells), np.int16)
    for cell in range(-_RUN_UP_CELLS if strip_cells else 0, strip_cells):
        for lane in range(LANES):
            lanes[lane] = barriers[_RUN_UP_CELLS + lane * strip_cells + cell]
        for step in range(steps):
            store(carried, step * LANES, add(add(load(carried, step * LANES), load(lanes, 0)), load(lanes, 0)))
        # The end of the strip before is the same rows, read from a lane further back.
        lanes_back, place = divmod(cell, strip_cells)
        best = never
        for state in range(1 + place * CELL_STATES, 1 + (place + 1) * CELL_STATES):
            first = state * ROWS * LANES + lanes_back
            for row in range(DIMENSIONS):
                coordinates = load(sketch, first + row * LANES)
                store(signed, row * LANES, coordinates)
                store(signed, (DIMENSIONS + row) * LANES, subtract(zero, coordinates))
            skip_cost, before = widen(load(sketch, first + DIMENSIONS * LANES)), never
            for step in range(steps):
                for line in range(step * lines, (step + 1) * lines):  # So the next state arrives meanwhile.
                    prefetch(sketch, first + ROWS * LANES + line * CACHE_LINE_BYTES)
                product = zero
                for term in range(_TERMS):
                    product = add(product, load(signed, hum.rows[step, term]))
                now = widen(product)
                if step:
                    advanced = load(carried, step * LANES)
                    now = add(now, maximum(advanced, subtract(before, broadcast(hum.stay_costs[step]))))
                    store(carried, step * LANES, maximum(before, subtract(advanced, skip_cost)))
                before = now
            best = maximum(best, before)
        store(lanes, 0, best)
        if cell >= 0:
            scores[:, cell] = lanes
    return scores.reshape(-1)[: cell_bounds[-1]]


@kernel
def _ranked_cells(scores: Shorts, cell_bounds: Integers, tracks: Integers, least: int) -> Integers:
    """The codes, from `least` up, of the cells that are no worse than their neighbours."""
    codes, count = np.empty(len(scores), np.int64), 0
    for slot in np.flatnonzero(tracks >= 0):
        first, last = cell_bounds[slot], cell_bounds[slot + 1] - 1
        for cell in range(first, last + 1):
            code = ((np.int64(scores[cell]) + 1 << _TRACK_BITS) - 1 - tracks[slot] << _CELL_BITS) + cell - first
            if code >= least and scores[cell] >= max(scores[max(cell - 1, first)], scores[min(cell + 1, last)]):
                codes[count] = code
                count += 1
    return codes[:count]
