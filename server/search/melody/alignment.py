"""The later passes: the leading passages again, more finely, with a steady tempo and a drifting key.

The first pass lets the tempo jump at every step, so a wrong tune can bend to fit. Here each tempo is a straight
line through the passage's end, and a path pays for every state by which it leaves that line, except in rests,
where people breathe and skip. Paths run backwards in time, so they finish where the query began.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.kernels.parallel import ParallelMap
from humdinger.server.search.melody.contour import Contour
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.states import (
    CLASSES,
    LOWEST_SCORE,
    ONSET_BYTE,
    PRIOR_BYTE,
    REST_BYTE,
    SCORE_GRAIN,
    SCORE_PER_NAT,
)
from humdinger.shared.features.framing import Records


class Grain(NamedTuple):
    """How closely a pass looks."""

    states: int
    """One or two are taken as one, and as many steps of the query."""
    tempos: NDArray[np.float64]
    """States per step."""
    tempo_octaves: float
    """Only the tempos this near to a passage's own are tried, once it has one."""
    lag_cost_nats: float
    """For each state by which a path leaves its line."""


ROUGH = Grain(2, 2 ** np.linspace(-0.7, 0.7, 5), 1.0, 1.5)
FINE = Grain(1, 2 ** np.linspace(-1, 1, 15), 0.4, 2.7)

_LAG_STATES = 32  # A path keeps within a second of its line.
_DRIFT = 3  # Half semitones either way.
_KEYS = 8  # Those, and a guard between one lag's keys and the next's.
_UNIT = 4  # Weights are integers; a phrase's score still fits in 16 bits.
_NAT = _UNIT * SCORE_PER_NAT
_OUTSIDE = -SCORE_PER_NAT  # The score before a track's start and after its end.
_RESTS, _ONSETS = CLASSES + 1, CLASSES + 2  # The planes after the classes and the first one again.
_START = -16_000
_NEVER = -30_000
_JOB_PASSAGES = 64

_REST_LAG_SHARE = 0.55
_KEY_COST_NATS = 2.6
_ONSET_WEIGHT = 4.5
_TEMPO_PRIOR_NATS = 20.0  # At half or double tempo.


def aligned(corpus: MelodyCorpus, contour: Contour, passages: Records, grain: Grain, parallel: ParallelMap) -> Records:
    """The passages, each with its best way through, best first."""
    steps = _steps(contour, grain)
    shelves = corpus.shelf_of[passages["track"]]
    order = np.argsort(shelves, kind="stable")
    passages, shelves = passages[order], shelves[order]
    slots = corpus.slot_of[passages["track"]]

    def align(jobs: Iterator[tuple[int, int]]) -> None:
        for first, end in jobs:
            segment = corpus.segments[shelves[first]]
            states, bounds = segment.column("states"), segment.bounds("states")
            _align_all(states, bounds, slots[first:end], passages[first:end], steps, grain)

    cuts = sorted({*np.flatnonzero(np.diff(shelves)) + 1, *range(0, len(passages), _JOB_PASSAGES), len(passages)})
    parallel.run(align, list(pairwise(cuts)))
    return passages[np.lexsort((passages["end_state"], passages["track"], -passages["score_nats"]))]


def _steps(contour: Contour, grain: Grain) -> NDArray[np.int16]:
    """Last to first: a plane, its weight and the next plane's, the weight of onsets, and the cost of a lag."""
    spare = len(contour) % grain.states
    rests = contour.rests()[spare:].reshape(-1, grain.states).mean(axis=1)
    contour = contour[spare:].pooled(grain.states)
    classes, fraction = np.divmod(2 * contour.midi, 1)
    weights = np.rint(_UNIT * contour.weights)
    upper = np.rint(weights * fraction)
    lag_costs = grain.lag_cost_nats * (_REST_LAG_SHARE + (1 - _REST_LAG_SHARE) * contour.weights)
    onsets = _UNIT * _ONSET_WEIGHT / grain.states * contour.onsets
    # A step in a rest has no pitch to weigh, so it reads the track's rests in place of a class.
    planes, lower = np.where(rests, _RESTS, classes % CLASSES), np.where(rests, _UNIT * rests, weights - upper)
    columns = [planes, lower, np.where(rests, 0, upper), onsets, _NAT * lag_costs]
    return np.asarray(np.rint(np.stack(columns, axis=1)[::-1]), np.int16, order="C")


@kernel
def _align_all(
    states: NDArray[np.int8],
    bounds: NDArray[np.int64],
    slots: NDArray[np.int64],
    passages: Records,
    steps: NDArray[np.int16],
    grain: Grain,
) -> None:
    lags, key_cost = _LAG_STATES // grain.states, round(_NAT * _KEY_COST_NATS / grain.states)
    planes = np.empty((_ONSETS + 1, (2 * len(steps) + lags) * _KEYS), np.int8)
    paths = np.empty((2, (lags + 2) * _KEYS), np.int16)
    ceiling = np.full(lags * _KEYS, 2**15 - 1, np.int16)
    ceiling[_KEYS - 1 :: _KEYS] = _NEVER
    for index in range(len(passages)):
        passage, track = passages[index], states[bounds[slots[index]] : bounds[slots[index] + 1]]
        latest, own_tempo = passage["end_state"] + _LAG_STATES // 2, passage["tempo"] or 1.0
        slowest, fastest = own_tempo / 2**grain.tempo_octaves, min(own_tempo * 2**grain.tempo_octaves, grain.tempos[-1])
        _fill_planes(planes, track, latest, int(len(steps) * fastest) + lags, grain.states, passage["key"])
        best_nats = -1e9
        for tempo in grain.tempos:
            if slowest <= tempo <= fastest:
                score, back, drift = _best_path(planes, steps, tempo, key_cost, ceiling, paths)
                nats = grain.states * score / _NAT - _TEMPO_PRIOR_NATS * np.log2(tempo) ** 2
                if nats > best_nats:
                    best_nats, passage["tempo"] = nats, tempo
                    passage["start_state"] = latest - grain.states * back
                    passage["semitones"] = (passage["key"] + drift) / 2
        middle = max(0, (passage["start_state"] + passage["end_state"]) // 2)
        passage["score_nats"] = best_nats + (track[middle, PRIOR_BYTE] / SCORE_PER_NAT if middle < len(track) else 0)


@kernel
def _best_path(
    planes: NDArray[np.int8],
    steps: NDArray[np.int16],
    tempo: float,
    key_cost: int,
    ceiling: NDArray[np.int16],
    paths: NDArray[np.int16],
) -> tuple[int, int, int]:
    """Its score, and how far back and with what drift of key its query begins. A lane is one lag in one key."""
    lanes, keys, one = np.uint64(len(ceiling)), np.uint64(_KEYS), np.uint64(1)  # Unsigned, so no index is checked.
    paths[:] = _NEVER
    for lane in range(lanes):
        paths[0, lane + keys] = min(ceiling[lane], _START)
    back = 0
    for step in range(len(steps)):
        back = int(step * tempo + 0.5)
        plane, lower_weight, upper_weight = steps[step, 0], steps[step, 1], steps[step, 2]
        onset_weight, lag_cost = steps[step, 3], steps[step, 4]
        first = np.uint64(back * _KEYS)
        old, new = step % 2, 1 - step % 2
        for lane in range(lanes):
            at, here = first + lane, lane + keys
            score = (
                lower_weight * planes[plane, at]
                + upper_weight * planes[plane + 1, at]
                + onset_weight * planes[_ONSETS, at]
            )
            lagged = np.int16(max(paths[old, lane], paths[old, here + keys]) - lag_cost)
            drifted = np.int16(max(paths[old, here - one], paths[old, here + one]) - key_cost)
            paths[new, here] = min(np.int16(max(paths[old, here], lagged, drifted) + score), ceiling[lane])
    final = paths[len(steps) % 2, _KEYS:-_KEYS]
    best: Any = final.argmax()
    return final[best] - _START, back + best // _KEYS, best % _KEYS - _DRIFT


@kernel
def _fill_planes(
    planes: NDArray[np.int8], track: NDArray[np.int8], latest: int, count: int, stride: int, key: int
) -> None:
    """The states from `latest` backwards, as one row of (state, key) per hummed class, then rests and onsets."""
    words = planes.view(np.uint64)  # One state's keys are one word.
    ring = np.empty(CLASSES + _KEYS, np.int8)
    ring_words, lowest = ring.view(np.uint64), (key - _DRIFT) % CLASSES
    for back in range(count):
        late = latest - stride * back
        early, rests, onsets = late - stride + 1, 0, 0
        if early >= 0 and late < len(track):
            for pair in range(CLASSES // 2):
                first, second = track[early, pair], track[late, pair]
                ring[2 * pair] = LOWEST_SCORE + SCORE_GRAIN // 2 * ((first & 15) + (second & 15))
                ring[2 * pair + 1] = LOWEST_SCORE + SCORE_GRAIN // 2 * ((first >> 4 & 15) + (second >> 4 & 15))
            rests = (track[early, REST_BYTE] + track[late, REST_BYTE]) // 2
            onsets = max(track[early, ONSET_BYTE], track[late, ONSET_BYTE])
        else:
            ring[:] = _OUTSIDE
        ring_words[-1] = word = ring_words[0]
        for place in range(CLASSES):
            words[place - lowest + (CLASSES if place < lowest else 0), back] = word
            word = (word >> np.uint64(8)) | (np.uint64(np.uint8(ring[place + _KEYS])) << np.uint64(56))
        words[CLASSES, back] = words[0, back]
        for plane, cue in ((_RESTS, rests), (_ONSETS, onsets)):
            words[plane, back] = np.uint64(np.uint8(cue)) * np.uint64(0x0101010101010101)
