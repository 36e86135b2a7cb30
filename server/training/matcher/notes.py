"""Notes from stored states, and the note under each step of a hum. Notes are (count, 3): start, end and MIDI pitch."""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.library.formats.midi import read_tune
from humdinger.server.search.melody.contour import Contour, Values
from humdinger.server.search.melody.states import CLASSES, SCORE_PER_NAT, STATE_S, unpacked

Integers = NDArray[np.int64]

_LONGEST_NOTE_S = 1.2  # For aligning; people cut longer ones short.
_WORST_SEMITONES = 2.0
_MOVE_COSTS = np.array([0.25, 0, 0.25, 0.7, 1.2])  # For moving on by so many states.
_KEY_COST = 2.0


def notes_of(path: Path) -> Values:
    """The melody of a MIDI file."""
    notes = read_tune(path).notes
    return np.column_stack([notes[name] for name in ("start_s", "end_s", "midi")]).astype(float)


def transcribed(states: NDArray[np.int8], rng: Generator) -> Values:
    """A rough transcription of a stored melody, a little different each time. Each interval is the smaller one."""
    ratios = unpacked({"states": states})
    classes = _steady_classes(ratios["scores"] / SCORE_PER_NAT, rng.uniform(0.8, 3))
    classes[ratios["rests"] > rng.uniform(0.5, 0.8) * SCORE_PER_NAT] = -1
    attacks = np.diff((ratios["onsets"] >= SCORE_PER_NAT // 2).astype(int), prepend=0) > 0
    starts = np.flatnonzero((np.diff(classes, prepend=-2) != 0) | (attacks & (rng.random(len(states)) < 0.7)))
    ends = np.append(starts[1:], len(states))
    is_note = (classes[starts] >= 0) & (ends - starts > 1)
    starts, ends = starts[is_note], ends[is_note]
    return np.column_stack([starts * STATE_S, ends * STATE_S, np.unwrap(classes[starts] / 2, period=12)])


def repitched(notes: Values, tune: Values, rng: Generator) -> Values:
    """The notes with another tune's pitches, which are sometimes upside down. Repeated notes stay repeated."""
    pitches = tune[:, 2] * rng.choice([1, 1, 1, -1])
    pitches = pitches[np.diff(pitches, prepend=0) != 0]
    places = np.cumsum(np.diff(notes[:, 2], prepend=0) != 0) + rng.integers(len(pitches))
    return np.column_stack([notes[:, :2], pitches[places % len(pitches)]])


def notes_under(contour: Contour, notes: Values) -> tuple[Integers, float]:
    """The note that each step of a hum is meant to be, by DTW in a drifting key, and the mean cost in semitones."""
    lengths_s = np.diff(notes[:, 0], append=notes[-1, 1]).clip(STATE_S, _LONGEST_NOTE_S)
    best: tuple[Integers, float] = np.zeros(len(contour), np.int64), np.inf
    for tempo in (0.85, 1.3):
        note_at = np.searchsorted(np.cumsum(lengths_s), np.arange(0, lengths_s.sum(), tempo * STATE_S), "right")
        note_at = note_at.clip(max=len(notes) - 1)
        path, cost = _warping_path(contour.midi, contour.weights, notes[note_at, 2])
        best = min(best, (note_at[path], cost / (contour.weights.sum() + 1)), key=lambda each: each[1])
    return best


@kernel
def _steady_classes(scores_nats: Values, change_nats: float) -> Integers:
    """The Viterbi path through the pitch classes, where any change costs the same."""
    totals = scores_nats.copy()
    for state in range(1, len(totals)):
        changed = totals[state - 1].max() - change_nats
        for pitch in range(CLASSES):
            totals[state, pitch] += max(totals[state - 1, pitch], changed)
    path = np.empty(len(totals), np.int64)
    for state in range(len(totals) - 1, -1, -1):
        path[state] = totals[state].argmax()
        if state < len(totals) - 1 and totals[state, path[state + 1]] >= totals[state].max() - change_nats:
            path[state] = path[state + 1]
    return path


@kernel
def _warping_path(hummed: Values, weights: Values, written: Values) -> tuple[Integers, float]:
    reach = len(_MOVE_COSTS) - 1
    costs = np.full((len(hummed), CLASSES, reach + len(written)), 1e9, np.float32)
    error = np.empty(len(written), np.float32)
    for step in range(len(hummed)):
        moves = (_MOVE_COSTS * (0.2 + 0.8 * weights[step])).astype(np.float32)  # People breathe and skip in rests.
        for key in range(CLASSES):
            now = costs[step, key, reach:]
            for state in range(len(written)):
                semitones = hummed[step] + key / 2 - written[state]
                error[state] = weights[step] * min(
                    abs(semitones - 12 * np.floor(semitones / 12 + 0.5)), _WORST_SEMITONES
                )
            if step == 0:
                now[:] = error
                continue
            for move in range(len(moves)):
                before = costs[step - 1, key, reach - move :]
                for state in range(len(now)):
                    now[state] = min(now[state], before[state] + moves[move] + error[state])
            for turn in (1, CLASSES - 1):
                before = costs[step - 1, (key + turn) % CLASSES, reach - 1 :]
                for state in range(len(now)):
                    now[state] = min(now[state], before[state] + np.float32(_KEY_COST) + error[state])
    key, state = divmod(int(costs[-1].argmin()), costs.shape[2])
    path, total = np.empty(len(hummed), np.int64), costs[-1, key, state]
    for step in range(len(hummed) - 1, -1, -1):
        path[step] = state - reach
        if step:
            before, scale = costs[step - 1], 0.2 + 0.8 * weights[step]
            ways = [(key, state - move, scale * _MOVE_COSTS[move]) for move in range(reach + 1)]
            ways += [((key + turn) % CLASSES, state - 1, _KEY_COST) for turn in (1, CLASSES - 1)]
            key, state, _ = ways[np.array([before[way[0], way[1]] + way[2] for way in ways]).argmin()]
    return path, float(total)
