"""Twice a second: follow the alignments that look right, and let votes bring new ones."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, cycle, islice

import numpy as np

from humdinger.server.recording.clarity import credit
from humdinger.server.recording.effort import Round, effort_for
from humdinger.server.recording.evidence import STEP_FRAMES, Scores, best_run, check, glance, refine
from humdinger.server.recording.fingerprint import Rows
from humdinger.server.recording.hearing import Hearing
from humdinger.server.recording.stacks import Place, Stacks
from humdinger.shared.features.framing import Records

WINDOW_FRAMES = 20 * STEP_FRAMES
"""How far back an alignment is checked; what it scored before that is carried as one sum."""

_GLANCE_FRAMES = 5 * STEP_FRAMES
_OFF_SPEEDS = [1 + 0.0025 * n for first in (-16, -14, -15, -13) for n in range(first, 17, 4) if n]
"""Taken in turn, coarse before fine, a few in each step that votes."""
_NEWCOMERS = 4
_EARLY_STEPS = 6
_FOLLOWED, _FOLLOWED_PER_TRACK = 10, 4
_WORTH_REFINING = 3.5
_CLEAR, _STILL_CLEAR = 8.0, 4.0
_STEPS_BETWEEN_DOUBTS = 5
# A track that is only alike scores a little for ever, which must not add up.
_CARRYING_COST = 0.15


@dataclass(eq=False)
class Alignment:
    """The idea that a track is at `position` (in its frames) when the stream is at frame `at`."""

    track_id: str
    rows: Rows
    at: int
    position: float
    speed: float
    scores: Scores = field(default_factory=lambda: np.zeros((0, 2)))
    """The steps up to `at`."""
    carried: Scores = field(default_factory=lambda: np.zeros((1, 2)))
    """The steps before those, as one."""
    deviations: float = 0.0
    recent_deviations: float = 0.0
    """Without what is carried."""

    @property
    def start(self) -> int:
        """The frame at which `scores` begin."""
        return self.at - len(self.scores) * STEP_FRAMES

    def position_at(self, frame: float) -> float:
        return self.position + (frame - self.at) * self.speed

    def run_with(self, scores: Scores) -> tuple[float, int]:
        """The deviations of the best run through all that is carried and these steps, and its number of steps."""
        deviations, first = best_run(np.concatenate([self.carried, scores]), self.speed)
        return deviations, len(scores) + 1 - first


class Listener:
    """What a query and a monitor have in common. Its time per step and its memory do not grow."""

    def __init__(self, library: Stacks, is_clear_sound: bool = False) -> None:
        self.library = library
        self._is_clear_sound = is_clear_sound
        self.hearing = Hearing()
        self.alignments: list[Alignment] = []
        """Best first."""
        self.pinned: Alignment | None = None
        """One that is followed however badly it does."""
        self.steps_taken = 0
        self._off_speeds = cycle(_OFF_SPEEDS)

    def steps(self, peaks: Records) -> Iterator[None]:
        """Take more peaks, and stop after each step that they complete."""
        for _ in self.hearing.steps(peaks):
            self._prune()
            for alignment in self.alignments:
                self._follow(alignment)
            self._welcome_newcomers(self._rounds())
            self.alignments.sort(key=lambda one: (-one.deviations, one.track_id, one.position))
            self.steps_taken += 1
            yield

    def move_to(self, library: Stacks) -> None:
        """Go on in another library, with the tracks that it has too."""
        self.library = library
        followed, self.alignments = self.alignments, []
        for alignment in followed:
            if (rows := library.rows_of(alignment.track_id)) is not None:
                alignment.rows = rows
                self.alignments.append(alignment)

    def latecomers(self, end: int) -> list[Alignment]:
        """Alignments that a step sketched up to `end` votes for. They are not followed.

        Only early on is half a step enough of what has been heard to be worth a vote.
        """
        is_worth_it = 0 < self.steps_taken < _EARLY_STEPS and end - self.hearing.now >= STEP_FRAMES // 2
        if self._is_clear_sound or not is_worth_it or any(map(_is_clear, self.alignments)):
            return []
        effort = effort_for(self.library.frames, self._is_clear_sound)
        nominees = islice(self._nominees(end, [(1.0, effort.likeliest_speed)]), _NEWCOMERS)
        late = [Alignment(place.track_id, place.rows, end, float(place.frame), speed) for _, place, speed in nominees]
        for one in late:
            self._follow(one)
        return late

    def credit(self, one: Alignment, start: int, end: int) -> float:
        """The share of its deviations that the clearest peaks between these frames leave it."""
        return credit(self.hearing.clearest, start, end, one.rows, one.position_at(end), one.speed)

    def _prune(self) -> None:
        def promise(one: Alignment) -> tuple[bool, float]:
            return one is self.pinned, min(one.deviations, one.recent_deviations + 2)

        kept: list[Alignment] = []
        per_track: Counter[str] = Counter()
        for one in sorted(self.alignments, key=promise, reverse=True):
            has_room = len(kept) < _FOLLOWED and per_track[one.track_id] < _FOLLOWED_PER_TRACK
            if has_room and not _among(kept, one.track_id, one.at, one.position, one.speed):
                kept.append(one)
                per_track[one.track_id] += 1
        self.alignments = kept

    def _follow(self, one: Alignment) -> None:
        canvas, now = self.hearing.canvas, self.hearing.now
        start = max(now - WINDOW_FRAMES, 0)
        if leaving := (start - one.at) // STEP_FRAMES + len(one.scores) if len(one.scores) else 0:
            score, variance = one.scores[:leaving].sum(axis=0)
            one.carried += score - _CARRYING_COST * variance, variance
            if one.carried[0, 0] <= 0:
                one.carried[:] = 0
        one.position, one.at = one.position_at(now), now
        if one.recent_deviations >= _WORTH_REFINING:
            one.position, one.speed = refine(canvas, start, now, one.rows, one.position, one.speed)
        one.scores = check(canvas, start, now, one.rows, one.position, one.speed)
        one.recent_deviations = best_run(one.scores, one.speed)[0]
        one.deviations = one.run_with(one.scores)[0] if one.carried[0, 0] else one.recent_deviations

    def _rounds(self) -> list[tuple[float, Round]]:
        """The speeds to vote at: several, but while one alignment leaves little doubt, only its own now and then."""
        effort = effort_for(self.library.frames, self._is_clear_sound)
        if clear := next(filter(_is_clear, self.alignments), None):
            return [] if self.steps_taken % _STEPS_BETWEEN_DOUBTS else [(clear.speed, effort.likeliest_speed)]
        turn = effort.turns[self.steps_taken % len(effort.turns)]
        rounds = [(1.0, effort.likeliest_speed)] if turn.right_speed else []
        return rounds + [(speed, effort.off_speed) for speed in islice(self._off_speeds, turn.off_speeds)]

    def _welcome_newcomers(self, rounds: list[tuple[float, Round]]) -> None:
        now, room = self.hearing.now, len(self.alignments) + _NEWCOMERS
        for deviations, place, speed in self._nominees(now, rounds):
            if not _among(self.alignments, place.track_id, now, place.frame, speed):
                newcomer = Alignment(place.track_id, place.rows, now, float(place.frame), speed)
                newcomer.recent_deviations = deviations
                self._follow(newcomer)
                self.alignments.append(newcomer)
                if len(self.alignments) == room:
                    break

    def _nominees(self, now: int, rounds: list[tuple[float, Round]]) -> Iterator[tuple[float, Place, float]]:
        """The most voted places and their speeds, in order of a short check."""
        hearing, start = self.hearing, max(now - _GLANCE_FRAMES, 0)
        polls, glances = [], []
        for speed, (reach, postings, nominees) in rounds:
            landmarks = hearing.landmarks(now, speed, reach)
            for stack in self.library.stacks:
                frames = stack.nominate(landmarks, nominees * stack.frames_in_use / self.library.frames, postings)
                polls.append((stack, frames, speed))
                glances.append(glance(hearing.canvas, start, now, stack.rows, frames, speed))
        if not polls:
            return
        found, firsts = np.concatenate(glances), [0, *accumulate(map(len, glances))]
        for best in (-found).argsort(kind="stable"):
            poll = bisect_right(firsts, best) - 1
            stack, frames, speed = polls[poll]
            yield float(found[best]), stack.place(int(frames[best - firsts[poll]])), speed


def _is_clear(alignment: Alignment) -> bool:
    """Whether it leaves so little doubt that most steps can do without votes."""
    return alignment.deviations > _CLEAR and best_run(alignment.scores[-2:], 1.0)[0] > _STILL_CLEAR


def _among(alignments: list[Alignment], track_id: str, at: int, position: float, speed: float) -> bool:
    return any(
        one.track_id == track_id and abs(one.position_at(at) - position) < 1.5 and abs(one.speed - speed) < 0.002
        for one in alignments
    )
