"""The first pass: a streaming Viterbi search of every track, in every key, entered at any state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from humdinger.server.compiled import kernel
from humdinger.server.melody.contour import Contour
from humdinger.server.melody.states import CLASSES, pool
from humdinger.server.search import Shelf
from humdinger.server.segment import Arrays, Segment
from humdinger.server.threads import across_cores

COARSE_STATES = 2
"""This pass runs at 128 ms: two states, and two steps of the query, are one."""
_UNIT = 4  # The weight of a step that counts in full.
ONSET_WEIGHT = 12
TEMPO_COST = 55

_CELL_STATES = 16  # Tracks are padded to whole cells; each cell offers one passage.
_BARRIER_STATES = 2  # No path can skip these, so none leads from one track into the next.
_BARRIER = -128
_RUN_STATES = 2048  # Small enough for one key's rows to stay in the first-level cache.
_PASSAGES_PER_TRACK = 3


def build_tables(segment: Segment) -> Arrays:
    """`coarse` has a row of all tracks' states for each class, and one for onsets: rows vectorise."""
    tracks = []
    for slot in range(len(segment)):
        states = np.column_stack([segment.rows("scores", slot), segment.rows("onsets", slot)])
        coarse = np.rint(pool(states, COARSE_STATES)).astype(np.int8)
        padding = _BARRIER_STATES + -(len(coarse) + _BARRIER_STATES) % _CELL_STATES
        tracks.append(np.pad(coarse, ((0, padding), (0, 0)), constant_values=_BARRIER))
    return {
        "coarse": np.ascontiguousarray(np.concatenate(tracks).T),
        "coarse_bounds": np.cumsum([0, *map(len, tracks)]),
    }


@dataclass(frozen=True)
class Passages:
    """Places where the query may end, one per element."""

    tracks: NDArray[np.int64]
    end_states: NDArray[np.int64]
    keys: NDArray[np.int64]
    """Classes to add to the query's."""
    scores: NDArray[np.int16]


class Lattice:
    """The shelved tracks, numbered and laid end to end, and cut into runs that are searched apart."""

    def __init__(self, shelves: Sequence[Shelf]) -> None:
        self.track_ids: list[str] = []
        self.homes: list[tuple[Segment, int]] = []
        self.runs: list[tuple[NDArray[np.int8], NDArray[np.int64]]] = []
        """Per segment its table, and (first column, first lattice state, length) of each run."""
        starts = [0]
        for shelf in shelves:
            bounds = shelf.segment.table("coarse_bounds").tolist()
            runs: list[list[int]] = []
            for slot, track_id in enumerate(shelf.track_ids):
                if track_id is None:
                    continue
                length = bounds[slot + 1] - bounds[slot]
                if runs and runs[-1][0] + runs[-1][2] == bounds[slot] and runs[-1][2] < _RUN_STATES:
                    runs[-1][2] += length
                else:
                    runs.append([bounds[slot], starts[-1], length])
                starts.append(starts[-1] + length)
                self.track_ids.append(track_id)
                self.homes.append((shelf.segment, slot))
            self.runs.append((shelf.segment.table("coarse"), np.array(runs, np.int64).reshape(-1, 3)))
        self.starts = np.array(starts)
        self.id_ranks = np.argsort(np.argsort(self.track_ids))


class Viterbi:
    """The best path to every state in every key, for the steps heard so far."""

    def __init__(self, lattice: Lattice) -> None:
        self._lattice = lattice
        self._paths = np.zeros((2, CLASSES, lattice.starts[-1]), np.int16)
        self._best = np.zeros(lattice.starts[-1], np.int16)
        self.steps = 0

    def advance(self, contour: Contour) -> None:
        """Take further steps of 128 ms. Scores are 16-bit, which is enough for 120 steps in all."""
        columns = [
            np.rint(2 * contour.midi) % CLASSES,
            _UNIT * contour.weights,
            ONSET_WEIGHT * contour.onsets,
        ]
        steps = np.rint(np.stack(columns, axis=1)).astype(np.int16)

        def share(part: int, parts: int) -> None:
            for table, runs in self._lattice.runs:
                _advance(table, runs[part::parts].copy(), steps, TEMPO_COST, self._paths, self._best)

        if len(steps):
            across_cores(share)
            self.steps += len(steps)

    def leaders(self, count: int) -> Passages:
        """The best passages, a few per track at most, whatever the order in which tracks were stored."""
        ends = _local_peaks(self._best, self._lattice.starts)
        tracks = np.searchsorted(self._lattice.starts, ends, "right") - 1
        order = np.lexsort((ends, self._lattice.id_ranks[tracks], -self._best[ends]))[:count]
        ends, tracks = ends[order], tracks[order]
        keys = self._paths[1][:, ends].argmax(axis=0)
        return Passages(tracks, (ends - self._lattice.starts[tracks]) * COARSE_STATES, keys, self._best[ends])


@kernel
def _advance(
    table: NDArray[np.int8],
    runs: NDArray[np.int64],
    steps: NDArray[np.int16],
    tempo_cost: int,
    paths: NDArray[np.int16],
    best: NDArray[np.int16],
) -> None:
    """`paths[0]` has just entered each state; `paths[1]` may also have stayed in it for a second step."""
    for column, start, length in runs:
        before = np.full(length + 2, -(2**14), np.int16)
        onsets = table[CLASSES, column : column + length]
        run_best = best[start : start + length]
        walls = np.empty(length, np.int16)
        for state in range(length):
            run_best[state], walls[state] = -(2**15), -(2**14) if onsets[state] == _BARRIER else 2**15 - 1
        for key in range(CLASSES):
            entered, either = paths[0, key, start : start + length], paths[1, key, start : start + length]
            for pitch_class, weight, onset_weight in steps:
                scores = table[(pitch_class + key) % CLASSES, column : column + length]
                _copy_below(either, walls, before[2:])
                _step(
                    scores,
                    weight,
                    onsets,
                    onset_weight,
                    np.int16(tempo_cost),
                    before[1:],
                    before,
                    entered,
                    either,
                )
            _raise_to(either, run_best)


@kernel
def _raise_to(scores: NDArray[np.int16], best: NDArray[np.int16]) -> None:
    for index in range(len(scores)):
        best[index] = max(best[index], scores[index])


@kernel
def _copy_below(source: NDArray[np.int16], ceiling: NDArray[np.int16], target: NDArray[np.int16]) -> None:
    for index in range(len(source)):
        target[index] = min(source[index], ceiling[index])


@kernel
def _step(
    scores: NDArray[np.int8],
    weight: np.int16,
    onsets: NDArray[np.int8],
    onset_weight: np.int16,
    tempo_cost: np.int16,
    one_back: NDArray[np.int16],
    two_back: NDArray[np.int16],
    entered: NDArray[np.int16],
    either: NDArray[np.int16],
) -> None:
    """Advance by one state, skip one, or stay once: half to double tempo. The casts keep the lanes narrow."""
    for state in range(len(scores)):
        score = np.int16(scores[state] * weight + onsets[state] * onset_weight)
        moved = max(one_back[state], np.int16(two_back[state] - tempo_cost))
        stayed = np.int16(entered[state] - tempo_cost)
        entered[state] = np.int16(moved + score)
        either[state] = np.int16(max(moved, stayed) + score)


@kernel
def _local_peaks(best: NDArray[np.int16], starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each track's best few states, a cell or more apart."""
    peaks = []
    for track in range(len(starts) - 1):
        scores = best[starts[track] : starts[track + 1]]
        cells = np.empty(len(scores) // _CELL_STATES, np.int16)
        for cell in range(len(cells)):
            top = np.int16(-(2**15))
            for state in range(_CELL_STATES):
                top = max(top, scores[np.uint64(cell * _CELL_STATES + state)])
            cells[cell] = top
        for _ in range(_PASSAGES_PER_TRACK):
            cell = int(cells.argmax())
            if cells[cell] == -(2**15):
                break
            first = cell * _CELL_STATES
            peaks.append(starts[track] + first + scores[first : first + _CELL_STATES].argmax())
            cells[max(cell - 1, 0) : cell + 2] = -(2**15)
    return np.array(peaks, np.int64)
