"""Cutting a query into overlapping windows of fixed length, after its pauses have been shortened.

So a pause to think costs no more than a breath, and an hour's recording takes no more memory than a hum.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from humdinger.server.search.melody.contour import CONTEXT_STEPS, UNSETTLED_STEPS, Contour, joined, trace
from humdinger.server.search.melody.states import STATE_FRAMES
from humdinger.shared.features.framing import Records
from humdinger.shared.features.pitch import PITCH

WINDOW_STEPS = 256
"""16 s. Each window begins in the middle of the one before."""
LONGEST_REST_STEPS = 24
"""1.5 s. A silence up to this long is part of the rhythm. A longer one is a pause, of which only the edges are kept."""

_NOTE_STEPS, _NOTE_WEIGHT = 3, 0.5  # Less is a click or a consonant, and does not end a pause.
_EDGE_STEPS = 2
_REACH_STEPS = LONGEST_REST_STEPS + _NOTE_STEPS
_LOOKAHEAD_STEPS = UNSETTLED_STEPS + _REACH_STEPS


@dataclass(frozen=True)
class Window:
    """A stretch of a query."""

    number: int
    contour: Contour
    steps: NDArray[np.int64]
    """For each of its steps, the step of the query."""
    is_complete: bool


class Windower:
    """Turns `PITCH` frames into windows, which do not depend on how the frames arrive."""

    def __init__(self) -> None:
        self._frames = np.zeros(0, PITCH)
        self._first_step = 0
        """That of `_frames`, which reach `CONTEXT_STEPS` back from the first step that is not settled."""
        self._settled_steps = 0
        self._kept = Window(0, Contour(*np.zeros((3, 0))), np.zeros(0, np.int64), False)
        """The settled steps of the window under way."""

    @property
    def heard_steps(self) -> int:
        """How many steps have been pushed."""
        return self._first_step + len(self._frames) // STATE_FRAMES

    def push(self, frames: Records) -> None:
        """Take the next frames."""
        self._frames = np.concatenate([self._frames, frames])

    def take(self) -> list[Window]:
        """The windows that have been completed since the last call, and then the one under way, up to its last note."""
        if len(self._frames) < STATE_FRAMES * _NOTE_STEPS:
            return []
        traced = trace(self._frames[: len(self._frames) // STATE_FRAMES * STATE_FRAMES])
        steps = self._first_step + np.arange(len(traced))
        is_new = ~in_pauses(traced) & (steps >= self._settled_steps)
        kept = self._kept
        contour, steps = joined([kept.contour, traced[is_new]]), np.concatenate([kept.steps, steps[is_new]])

        self._settled_steps = max(self._settled_steps, self.heard_steps - _LOOKAHEAD_STEPS)
        spent = max(0, self._settled_steps - CONTEXT_STEPS - _REACH_STEPS - self._first_step)
        self._frames, self._first_step = self._frames[spent * STATE_FRAMES :], self._first_step + spent

        windows, self._kept = _cut(kept.number, contour, steps, self._settled_steps)
        return windows


def _cut(number: int, contour: Contour, steps: NDArray[np.int64], settled_steps: int) -> tuple[list[Window], Window]:
    """The windows from this `number` on, and the settled part of the one under way."""
    windows = []
    while len(steps) >= WINDOW_STEPS and steps[WINDOW_STEPS - 1] < settled_steps:
        windows.append(Window(number, contour[:WINDOW_STEPS], steps[:WINDOW_STEPS], True))
        number, contour, steps = number + 1, contour[WINDOW_STEPS // 2 :], steps[WINDOW_STEPS // 2 :]
    length = int(np.flatnonzero(contour.weights > _NOTE_WEIGHT).max(initial=-1)) + 1
    if length > (WINDOW_STEPS // 2 if number else 0):  # Or it has nothing that the window before had not.
        windows.append(Window(number, contour[:length], steps[:length], False))
    is_settled = steps < settled_steps
    return windows, Window(number, contour[is_settled], steps[is_settled], False)


def windows_along(contour: Contour) -> list[Window]:
    """The windows of a whole recording's contour."""
    steps = np.flatnonzero(~in_pauses(contour))
    return _cut(0, contour[steps], steps, len(contour) - _LOOKAHEAD_STEPS)[0]


def windows_of(frames: Records) -> list[Window]:
    """The windows of a whole recording's `PITCH` frames."""
    whole = frames[: len(frames) // STATE_FRAMES * STATE_FRAMES]
    return windows_along(trace(whole)) if len(whole) else []


def in_pauses(contour: Contour) -> NDArray[np.bool_]:
    """The steps to leave out. The silences before the first note and after the last count as pauses."""
    # In the terms of morphology: an opening finds the notes, and a closing joins them across their rests.
    is_weak = np.pad(contour.weights <= _NOTE_WEIGHT, _REACH_STEPS + 1, constant_values=True)
    is_note = _any_within(~_any_within(is_weak, _NOTE_STEPS - 1, 0), 0, _NOTE_STEPS - 1)
    is_pause = _any_within(~_any_within(is_note, LONGEST_REST_STEPS, 0), 0, LONGEST_REST_STEPS)
    return (is_pause & ~_any_within(is_note, _EDGE_STEPS, _EDGE_STEPS))[_REACH_STEPS + 1 : -_REACH_STEPS - 1]


def _any_within(flags: NDArray[np.bool_], before: int, after: int) -> NDArray[np.bool_]:
    counts = np.cumsum(np.pad(flags, (before + 1, after)))
    return np.asarray(counts[before + after + 1 :] > counts[: len(flags)])
