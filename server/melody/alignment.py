"""The second pass: the leading passages again, at 64 ms, with a steady tempo and a drifting key.

The first pass lets the tempo jump at every step, so a wrong tune can bend to fit. Here each tempo is a straight
line through the passage's end, and a path pays for every state by which it leaves that line, except in rests,
where people breathe and skip. Paths run backwards in time, so they finish where the query began.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from humdinger.server.compiled import kernel
from humdinger.server.melody.contour import Contour
from humdinger.server.melody.states import CLASSES, SCORE_PER_NAT
from humdinger.server.segment import Arrays

_TEMPOS = 2 ** np.linspace(-1, 1, 15)  # States per step.
_LAGS = 32  # A path keeps within a second of its line.
_DRIFT = 3  # Half semitones either way.
_KEYS = 8  # Those, and a guard between one lag's keys and the next's.
_LANES = _LAGS * _KEYS
_UNIT = 4  # Weights are integers; a phrase's score still fits in 16 bits.
_NAT = _UNIT * SCORE_PER_NAT
_OUTSIDE = -SCORE_PER_NAT  # The score before a track's start and after its end.
_RESTS, _ONSETS = CLASSES + 1, CLASSES + 2  # The planes after the classes and the first one again.
_START = -16_000
_NEVER = -30_000

_LAG_COST_NATS = 2.7
_REST_LAG_COST_NATS = 1.5
_KEY_COST_NATS = 2.6
_ONSET_WEIGHT = 4.5
_TEMPO_PRIOR_NATS = 12.0  # At half or double tempo.


@dataclass(frozen=True)
class Alignment:
    """The best way through one passage."""

    score_nats: float
    start_state: int
    """Negative if the query began before the track does."""
    tempo: float
    """States per step."""
    semitones: float
    """What to add to the query's pitch, at its start."""


class Aligner:
    """Aligns one contour with passages."""

    def __init__(self, contour: Contour) -> None:
        classes, fraction = np.divmod(2 * contour.midi, 1)
        weights = np.rint(_UNIT * contour.weights)
        upper = np.rint(weights * fraction)
        lag_costs = _REST_LAG_COST_NATS + (_LAG_COST_NATS - _REST_LAG_COST_NATS) * contour.weights
        onsets = _UNIT * _ONSET_WEIGHT * contour.onsets
        # A step in a rest has no pitch to weigh, so it reads the track's rests in place of a class.
        rests = contour.rests()
        rows, lower = np.where(rests, _RESTS, classes % CLASSES), np.where(rests, _UNIT * rests, weights - upper)
        columns = [rows, lower, np.where(rests, 0, upper), onsets, _NAT * lag_costs]
        self._steps = np.rint(np.stack(columns, axis=1)[::-1]).astype(np.int16, order="C")

    def align(self, track: Arrays, end_state: int, key: int) -> Alignment:
        """Align so that the contour ends near `end_state`, in about that key."""
        scores, starts, drifts = _align(
            track["scores"],
            track["onsets"],
            track["rests"],
            end_state,
            key,
            self._steps,
            _TEMPOS,
            round(_NAT * _KEY_COST_NATS),
        )
        nats = scores / _NAT - _TEMPO_PRIOR_NATS * np.log2(_TEMPOS) ** 2
        best = int(nats.argmax())
        start = int(starts[best])
        middle = max(0, (start + end_state) // 2)
        prior_nats = track["priors"][middle : middle + 1].sum() / SCORE_PER_NAT
        return Alignment(float(nats[best] + prior_nats), start, float(_TEMPOS[best]), (key + int(drifts[best])) / 2)


@kernel
def _align(
    scores: NDArray[np.int8],
    onsets: NDArray[np.int8],
    rests: NDArray[np.int8],
    end_state: int,
    key: int,
    steps: NDArray[np.int16],
    tempos: NDArray[np.float64],
    key_cost: int,
) -> NDArray[np.int64]:
    """Per tempo, the best score, and the state and the drift of key with which that path's query begins."""
    latest = end_state + _LAGS // 2
    planes = _planes(scores, onsets, rests, latest, int(len(steps) * tempos[-1]) + _LAGS, key)
    ceiling = np.full(_LANES, 2**15 - 1, np.int16)
    ceiling[_KEYS - 1 :: _KEYS] = _NEVER
    results = np.empty((3, len(tempos)), np.int64)
    for index, tempo in enumerate(tempos):
        paths = np.full((2, _LANES + 2 * _KEYS), _NEVER, np.int16)
        paths[0, _KEYS:-_KEYS] = np.minimum(ceiling, _START)
        back = 0
        for step in range(len(steps)):
            back = int(step * tempo + 0.5)
            pitch_class, lower_weight, upper_weight, onset_weight, lag_cost = steps[step]
            first = np.uint64(back * _KEYS)
            old, new = step % 2, 1 - step % 2
            for lane in range(_LANES):
                at, here = first + np.uint64(lane), lane + _KEYS
                score = (
                    lower_weight * planes[pitch_class, at]
                    + upper_weight * planes[pitch_class + 1, at]
                    + onset_weight * planes[_ONSETS, at]
                )
                lagged = np.int16(max(paths[old, lane], paths[old, here + _KEYS]) - lag_cost)
                drifted = np.int16(max(paths[old, here - 1], paths[old, here + 1]) - key_cost)
                paths[new, here] = min(np.int16(max(paths[old, here], lagged, drifted) + score), ceiling[lane])
        final = paths[len(steps) % 2, _KEYS:-_KEYS]
        best = final.argmax()
        results[0, index] = final[best] - _START
        results[1, index], results[2, index] = latest - back - best // _KEYS, best % _KEYS - _DRIFT
    return results


@kernel
def _planes(
    scores: NDArray[np.int8], onsets: NDArray[np.int8], rests: NDArray[np.int8], latest: int, count: int, key: int
) -> NDArray[np.int8]:
    """The states from `latest` backwards, as one row of (state, key) per hummed class, then rests and onsets."""
    planes = np.empty((_ONSETS + 1, count * _KEYS), np.int8)
    words = planes.view(np.uint64)  # One state's keys are one word.
    ring = np.empty(CLASSES + _KEYS, np.int8)
    for back in range(count):
        inside = 0 <= latest - back < len(scores)
        for place in range(len(ring)):
            ring[place] = scores[latest - back, (place + key - _DRIFT) % CLASSES] if inside else _OUTSIDE
        word = np.uint64(0)
        for place in range(len(ring)):
            word = (word >> np.uint64(8)) | (np.uint64(np.uint8(ring[place])) << np.uint64(56))
            if place >= _KEYS - 1:
                words[place - _KEYS + 1, back] = word
        for plane, cues in ((_RESTS, rests), (_ONSETS, onsets)):
            cue = np.uint8(cues[latest - back] if inside else 0)
            words[plane, back] = np.uint64(cue) * np.uint64(0x0101010101010101)
    return planes
