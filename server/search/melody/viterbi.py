"""The first pass: a Viterbi search of every track's sketch, in every key, entered at any state.

It takes the whole phrase through one block of the library before it turns to the next, so it works in the cache and
keeps nothing for each state. Scores are bytes that saturate: a passage that has fallen hopelessly behind, or is far
ahead, need not be counted exactly.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.kernels.parallel import ParallelMap
from humdinger.server.kernels.simd import LANES, add, load, maximum, store
from humdinger.server.search.melody.contour import Contour
from humdinger.server.search.melody.corpus import PASSAGE, MelodyCorpus
from humdinger.server.search.melody.sketch import (
    BARRIER,
    BLANK_ROW,
    BLOCK_CELLS,
    BLOCK_STATES,
    CELL_STATES,
    ONSET_ROW,
    REST_ROW,
    RUN_UP_BLOCKS,
    SEMITONES,
    SKETCH_SCORE_PER_NAT,
    SKETCH_STATES,
)
from humdinger.shared.features.framing import Records

TEMPO_COST = SKETCH_SCORE_PER_NAT
"""For skipping a state, or staying in one."""

_JOB_BLOCKS = 256
# The two halves of a step are rounded apart, so a pitch between two semitones reads both, and a doubtful one only one.
_DITHER_SEMITONES = (-0.2, 0.2)
_LEAST_WEIGHTS = (0.1, 0.3)
_LEAST_REST, _LEAST_ONSET = 0.3, 0.3
# A passage is ranked as one integer: its score, then its track (the lower wins), its last state and its key.
_SCORE_SHIFT, _TRACK_SHIFT, _STATE_SHIFT = 54, 28, 4
_TRACK_MASK, _STATE_MASK, _KEY_MASK = 2**26 - 1, 2**24 - 1, 15

Integers = NDArray[np.int64]
Bytes = NDArray[np.int8]


def leading_passages(corpus: MelodyCorpus, contour: Contour, count: int, parallel: ParallelMap) -> Records:
    """The `count` best passages, best first: one at most for each 4 s of a track."""
    rows = rows_read(contour)

    def scan(jobs: Iterator[tuple[int, int]]) -> Integers:
        leaders = np.full(count, -1)
        for shelf, first in jobs:
            segment, tracks = corpus.segments[shelf], corpus.tracks_by_slot[shelf]
            leaders = _scan(segment.table("sketch"), segment.table("cell_bounds"), tracks, first, rows, leaders)
        return leaders

    jobs = [
        (shelf, first)
        for shelf, segment in enumerate(corpus.segments)
        for first in range(RUN_UP_BLOCKS, len(segment.table("sketch")), _JOB_BLOCKS)
    ]
    codes = np.sort(np.concatenate(parallel.run(scan, jobs)))[::-1][:count]
    codes = codes[codes >= 0]
    passages = np.zeros(len(codes), PASSAGE)
    passages["track"] = ~(codes >> _TRACK_SHIFT) & _TRACK_MASK
    passages["end_state"] = ((codes >> _STATE_SHIFT & _STATE_MASK) + 1) * SKETCH_STATES - 1
    passages["key"] = 2 * (codes & _KEY_MASK) - round(2 * contour.tuning().mean())
    passages["score_nats"] = ((codes >> _SCORE_SHIFT) + BARRIER) / SKETCH_SCORE_PER_NAT
    return passages


def rows_read(contour: Contour) -> Integers:
    """(keys, steps of 256 ms, 3): the rows of the sketch that each step adds up."""
    spare, half = len(contour) % SKETCH_STATES, SKETCH_STATES // 2
    halves = replace(contour, midi=contour.midi - contour.tuning())[spare:].pooled(half)
    midi, weights, onsets = (values.reshape(-1, 2) for values in (halves.midi, halves.weights, halves.onsets))
    rows = np.empty((SEMITONES, len(midi), 3), np.int64)
    pitched = (np.rint(midi + _DITHER_SEMITONES) + np.arange(SEMITONES)[:, None, None]) % SEMITONES
    resting = contour.rests()[spare:].reshape(-1, 2, half).mean(axis=2) > _LEAST_REST
    rows[..., :2] = np.select([resting, weights < _LEAST_WEIGHTS], [REST_ROW, BLANK_ROW], pitched)
    rows[..., 2] = np.where(onsets.max(axis=1) > _LEAST_ONSET, ONSET_ROW, BLANK_ROW)
    return rows


@kernel
def _scan(
    sketch: Bytes, cell_bounds: Integers, tracks: Integers, first: int, rows: Integers, leaders: Integers
) -> Integers:
    """The leaders, once the blocks from `first` on have had their chance. The least of them comes first."""
    paths = _vectors(SEMITONES * BLOCK_STATES, 0)
    edges = _vectors(2 * SEMITONES * rows.shape[1], BARRIER)
    tempo_cost, best = _vectors(1, -TEMPO_COST), _vectors(1, 0)
    strip_cells = (len(sketch) - RUN_UP_BLOCKS) * BLOCK_CELLS
    found, count = np.concatenate((leaders, leaders)), len(leaders)
    for block in range(first - RUN_UP_BLOCKS, min(first + _JOB_BLOCKS, len(sketch))):
        _advance(sketch[block], rows, tempo_cost, edges, paths)
        for cell in range(BLOCK_CELLS if block >= first else 0):
            _best_of_cell(paths, cell, best)
            for lane in range(LANES):
                score = np.int64(best[0, lane]) - BARRIER
                if score < found[0] >> _SCORE_SHIFT:
                    continue
                number = lane * strip_cells + (block - RUN_UP_BLOCKS) * BLOCK_CELLS + cell
                slot = np.searchsorted(cell_bounds, number, side="right") - 1
                if slot == len(tracks) or tracks[slot] < 0:
                    continue
                code = score << _SCORE_SHIFT | (_TRACK_MASK - tracks[slot]) << _TRACK_SHIFT
                if code >> _TRACK_SHIFT < found[0] >> _TRACK_SHIFT:
                    continue
                state, key = _place_of(best[0, lane], paths, cell, lane)
                found[count] = code | ((number - cell_bounds[slot]) * CELL_STATES + state) << _STATE_SHIFT | key
                count += 1
                if count == len(found):
                    count = _keep_best(found, count, len(leaders))
    return found[: _keep_best(found, count, len(leaders))]


@kernel
def _advance(block: Bytes, rows: Integers, tempo_cost: Bytes, edges: Bytes, paths: Bytes) -> None:
    """Take all steps through one block, in each key. `edges` hands its last two states on to the next, step by step."""
    cost, edge = load(tempo_cost, 0), 0
    paths[:] = 0
    for key in range(SEMITONES):
        first = key * BLOCK_STATES
        for step in range(rows.shape[1]):
            early, late = rows[key, step, 0] * BLOCK_STATES, rows[key, step, 1] * BLOCK_STATES
            has_onset = rows[key, step, 2] == ONSET_ROW
            two_back, one_back = load(edges, edge), load(edges, edge + 1)
            for state in range(BLOCK_STATES):
                here = load(paths, first + state)
                score = maximum(one_back, add(maximum(here, two_back), cost))
                score = add(add(score, load(block, early + state)), load(block, late + state))
                if has_onset:
                    score = add(score, load(block, ONSET_ROW * BLOCK_STATES + state))
                store(paths, first + state, score)
                two_back, one_back = one_back, here
            store(edges, edge, two_back)
            store(edges, edge + 1, one_back)
            edge += 2


@kernel
def _best_of_cell(paths: Bytes, cell: int, best: Bytes) -> None:
    so_far = load(paths, cell * CELL_STATES)
    for key in range(SEMITONES):
        for state in range(CELL_STATES):
            so_far = maximum(so_far, load(paths, key * BLOCK_STATES + cell * CELL_STATES + state))
    store(best, 0, so_far)


@kernel
def _place_of(score: int, paths: Bytes, cell: int, lane: int) -> tuple[int, int]:
    """The first state of the cell, and the key, that have this score."""
    for state in range(CELL_STATES):
        for key in range(SEMITONES):
            if paths[key * BLOCK_STATES + cell * CELL_STATES + state, lane] == score:
                return state, key
    return 0, 0


@kernel
def _keep_best(found: Integers, count: int, kept: int) -> int:
    """Move the greatest to the front, with the least of them first."""
    found[:count].sort()
    for index in range(kept):
        found[index] = found[count - kept + index]
    return kept


@kernel
def _vectors(count: int, value: int) -> Bytes:
    """numba aligns its arrays for vectors."""
    return np.full((count, LANES), value, np.int8)
