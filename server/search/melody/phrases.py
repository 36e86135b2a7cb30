"""Cutting a query into phrases, each matched on its own.

A long pause, a restart or a jump to the chorus then spoils one phrase and not the query, and an hour's recording
takes no more memory than a hum.
"""

from dataclasses import dataclass

import numpy as np

from humdinger.server.search.melody.contour import UNSETTLED_STEPS, Contour, trace
from humdinger.server.search.melody.states import STATE_FRAMES, STATE_S
from humdinger.shared.features.framing import Records
from humdinger.shared.features.pitch import PITCH

LONGEST_STEPS = round(14 / STATE_S)

_ENOUGH_STEPS = round(12 / STATE_S)  # From here on, the next breath ends a phrase.
_LONG_REST_STEPS = round(4 / STATE_S)
_NOTE_STEPS = 3
_NOTE_WEIGHT = 0.5
_WAITING_STEPS = 64  # Silence is let go of in pieces of this length.


@dataclass(frozen=True)
class Phrase:
    start_step: int
    """From the start of the query."""
    contour: Contour
    """From the first note to the last."""
    rest_steps: int
    """Heard since the last note."""
    ended: bool


class Phraser:
    """Its phrases do not depend on how the frames arrive."""

    def __init__(self) -> None:
        self._frames = bytearray()
        self._first_step = 0

    def push(self, frames: Records) -> None:
        self._frames += frames.tobytes()

    def take(self) -> list[Phrase]:
        """The phrases that have ended since the last call, and then the one under way, if there is one."""
        phrases = []
        step_bytes = STATE_FRAMES * PITCH.itemsize
        while len(self._frames) >= step_bytes * (UNSETTLED_STEPS + _NOTE_STEPS):
            in_view = (_WAITING_STEPS + LONGEST_STEPS + UNSETTLED_STEPS) * step_bytes
            phrase, steps_done = self._first_phrase(trace(np.frombuffer(self._frames[:in_view], PITCH)))
            if phrase:
                phrases.append(phrase)
            if not steps_done:
                break
            del self._frames[: steps_done * step_bytes]
            self._first_step += steps_done
        return phrases

    def _first_phrase(self, contour: Contour) -> tuple[Phrase | None, int]:
        settled = len(contour) - UNSETTLED_STEPS
        sounding = contour.weights > _NOTE_WEIGHT
        starts = _runs(sounding[: min(settled, _WAITING_STEPS + _NOTE_STEPS - 1)], _NOTE_STEPS)
        if not len(starts):
            return None, _WAITING_STEPS if settled >= _WAITING_STEPS + _NOTE_STEPS - 1 else 0
        start = int(starts[0])
        resting = ~sounding[start : min(settled, start + LONGEST_STEPS)]
        ends = [
            *_runs(resting, _LONG_REST_STEPS)[:1],
            *(_runs(resting[_ENOUGH_STEPS:], 2)[:1] + _ENOUGH_STEPS),
        ]
        if len(resting) == LONGEST_STEPS:
            ends.append(LONGEST_STEPS)
        end = start + int(min(ends, default=LONGEST_STEPS))
        length = int(np.flatnonzero(sounding[start:end])[-1]) + 1
        notes, rest_steps = contour[start : start + length], len(contour) - start - length
        return Phrase(self._first_step + start, notes, rest_steps, bool(ends)), end if ends else 0


def _runs(flags: Records, length: int) -> Records:
    """Where `length` flags in a row are set."""
    counts = np.cumsum(np.concatenate([[0], flags]))
    return np.flatnonzero(counts[length:] - counts[:-length] == length)
