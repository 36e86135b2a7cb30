"""Multiple-hypothesis tracking: at each step, verify the best alignments again, and let votes propose new ones."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, cycle, islice

import numpy as np

from humdinger.server.search.recording.fingerprint import Rows
from humdinger.server.search.recording.landmark_index import LandmarkIndex, Location
from humdinger.server.search.recording.query_buffer import QueryBuffer
from humdinger.server.search.recording.query_map import STEP_FRAMES
from humdinger.server.search.recording.reverse_check import reverse_check
from humdinger.server.search.recording.verification import Scores, best_run, prescore, refine, verify
from humdinger.server.search.recording.vote_budget import RoundBudget, vote_budget
from humdinger.shared.features.framing import Records

WINDOW_FRAMES = 20 * STEP_FRAMES
"""How far back an alignment is verified; what it scored before that is carried as one sum."""

_PRESCORE_FRAMES = 5 * STEP_FRAMES
_OFF_SPEEDS = [1 + 0.0025 * n for first in (-16, -14, -15, -13) for n in range(first, 17, 4) if n]
"""Taken in turn, coarse before fine, a few in each step that votes."""
_NEW_PER_STEP = 4
_EARLY_STEPS = 6
_FOLLOWED, _FOLLOWED_PER_TRACK = 10, 4  # The beam's width. A track's repeats must not fill it.
_REFINE_Z = 3.5  # Weaker alignments are not worth the time that refining takes.
# An alignment over these z-scores, in all and in its last two steps, is locked: only every fifth step then votes.
_LOCK_Z, _HOLD_LOCK_Z = 8.0, 4.0
_LOCKED_VOTE_STEPS = 5
# A track that is only alike scores a little for ever, which must not add up.
_CARRYING_COST = 0.15


@dataclass(eq=False)
class Alignment:
    """The hypothesis that a track, played at `speed`, is at its frame `position` when the stream is at frame `at`."""

    track_id: str
    rows: Rows
    at: int
    position: float
    speed: float
    scores: Scores = field(default_factory=lambda: np.zeros((0, 2)))
    """The steps up to `at`."""
    carried: Scores = field(default_factory=lambda: np.zeros((1, 2)))
    """The sum of the steps before those."""
    z_score: float = 0.0
    recent_z_score: float = 0.0
    """Without `carried`."""

    @property
    def start(self) -> int:
        """The frame at which `scores` begin."""
        return self.at - len(self.scores) * STEP_FRAMES

    def position_at(self, frame: float) -> float:
        """The track's frame at a frame of the stream."""
        return self.position + (frame - self.at) * self.speed

    def run_with(self, scores: Scores) -> tuple[float, int]:
        """The z-score and the number of steps of the best run through `carried` and these steps."""
        z_score, first = best_run(np.concatenate([self.carried, scores]), self.speed)
        return z_score, len(scores) + 1 - first


class AlignmentTracker:
    """The best alignments of a stream, for a query or a monitor. Its time per step and its memory do not grow."""

    def __init__(self, library: LandmarkIndex, is_clear_sound: bool = False) -> None:
        self.library = library
        self._is_clear_sound = is_clear_sound
        self.buffer = QueryBuffer()
        self.alignments: list[Alignment] = []
        """Best first."""
        self.pinned: Alignment | None = None
        """An alignment that is never pruned."""
        self.steps_taken = 0
        self._off_speeds = cycle(_OFF_SPEEDS)

    def steps(self, peaks: Records) -> Iterator[None]:
        """Take more `PEAK` records, and yield after each step that they complete."""
        for _ in self.buffer.steps(peaks):
            self._prune()
            for alignment in self.alignments:
                self._follow(alignment)
            self._add_candidates(self._rounds())
            self.alignments.sort(key=lambda one: (-one.z_score, one.track_id, one.position))
            self.steps_taken += 1
            yield

    def move_to(self, library: LandmarkIndex) -> None:
        """Change to another index, keeping the alignments whose tracks are in it."""
        self.library = library
        followed, self.alignments = self.alignments, []
        for alignment in followed:
            if (rows := library.rows_of(alignment.track_id)) is not None:
                alignment.rows = rows
                self.alignments.append(alignment)

    def provisional(self, end: int) -> list[Alignment]:
        """The alignments that the unfinished step, rendered up to frame `end`, votes for. They are not kept.

        Only in the first few steps is half a step enough of all that has been heard to be worth a vote.
        """
        is_worth_it = 0 < self.steps_taken < _EARLY_STEPS and end - self.buffer.now >= STEP_FRAMES // 2
        if self._is_clear_sound or not is_worth_it or any(map(_is_locked, self.alignments)):
            return []
        budget = vote_budget(self.library.frames, self._is_clear_sound)
        candidates = islice(self._candidates(end, [(1.0, budget.likeliest_speed)]), _NEW_PER_STEP)
        late = [
            Alignment(location.track_id, location.rows, end, float(location.frame), speed)
            for _, location, speed in candidates
        ]
        for one in late:
            self._follow(one)
        return late

    def reverse_check(self, one: Alignment, start: int, end: int) -> float:
        """The factor that the reverse check between these frames puts on an alignment's z-score."""
        return reverse_check(self.buffer.salient, start, end, one.rows, one.position_at(end), one.speed)

    def _prune(self) -> None:
        def priority(one: Alignment) -> tuple[bool, float]:
            return one is self.pinned, min(one.z_score, one.recent_z_score + 2)

        kept: list[Alignment] = []
        per_track: Counter[str] = Counter()
        for one in sorted(self.alignments, key=priority, reverse=True):
            has_room = len(kept) < _FOLLOWED and per_track[one.track_id] < _FOLLOWED_PER_TRACK
            if has_room and not _among(kept, one.track_id, one.at, one.position, one.speed):
                kept.append(one)
                per_track[one.track_id] += 1
        self.alignments = kept

    def _follow(self, one: Alignment) -> None:
        query_map, now = self.buffer.query_map, self.buffer.now
        start = max(now - WINDOW_FRAMES, 0)
        if leaving := (start - one.at) // STEP_FRAMES + len(one.scores) if len(one.scores) else 0:
            score, variance = one.scores[:leaving].sum(axis=0)
            one.carried += score - _CARRYING_COST * variance, variance
            if one.carried[0, 0] <= 0:
                one.carried[:] = 0
        one.position, one.at = one.position_at(now), now
        if one.recent_z_score >= _REFINE_Z:
            one.position, one.speed = refine(query_map, start, now, one.rows, one.position, one.speed)
        one.scores = verify(query_map, start, now, one.rows, one.position, one.speed)
        one.recent_z_score = best_run(one.scores, one.speed)[0]
        one.z_score = one.run_with(one.scores)[0] if one.carried[0, 0] else one.recent_z_score

    def _rounds(self) -> list[tuple[float, RoundBudget]]:
        """The speeds to vote at: several, but while one alignment leaves little doubt, only its own now and then."""
        budget = vote_budget(self.library.frames, self._is_clear_sound)
        if locked := next(filter(_is_locked, self.alignments), None):
            return [] if self.steps_taken % _LOCKED_VOTE_STEPS else [(locked.speed, budget.likeliest_speed)]
        turn = budget.turns[self.steps_taken % len(budget.turns)]
        rounds = [(1.0, budget.likeliest_speed)] if turn.nominal_speed else []
        return rounds + [(speed, budget.off_speed) for speed in islice(self._off_speeds, turn.off_speeds)]

    def _add_candidates(self, rounds: list[tuple[float, RoundBudget]]) -> None:
        now, room = self.buffer.now, len(self.alignments) + _NEW_PER_STEP
        for z_score, location, speed in self._candidates(now, rounds):
            if not _among(self.alignments, location.track_id, now, location.frame, speed):
                newcomer = Alignment(location.track_id, location.rows, now, float(location.frame), speed)
                newcomer.recent_z_score = z_score
                self._follow(newcomer)
                self.alignments.append(newcomer)
                if len(self.alignments) == room:
                    break

    def _candidates(self, now: int, rounds: list[tuple[float, RoundBudget]]) -> Iterator[tuple[float, Location, float]]:
        """The most voted locations, each between its prescore and its speed, best prescore first."""
        buffer, start = self.buffer, max(now - _PRESCORE_FRAMES, 0)
        sources, prescores = [], []
        for speed, (rank_limit, postings, candidates) in rounds:
            landmarks = buffer.landmarks(now, speed, rank_limit)
            for segment in self.library.segments:
                frames = segment.candidates(
                    landmarks, candidates * segment.frames_in_use / self.library.frames, postings
                )
                sources.append((segment, frames, speed))
                prescores.append(prescore(buffer.query_map, start, now, segment.rows, frames, speed))
        if not sources:
            return
        found, firsts = np.concatenate(prescores), [0, *accumulate(map(len, prescores))]
        for best in (-found).argsort(kind="stable"):
            source = bisect_right(firsts, best) - 1
            segment, frames, speed = sources[source]
            yield float(found[best]), segment.locate(int(frames[best - firsts[source]])), speed


def _is_locked(alignment: Alignment) -> bool:
    """Whether it leaves so little doubt that most steps can do without votes."""
    return alignment.z_score > _LOCK_Z and best_run(alignment.scores[-2:], 1.0)[0] > _HOLD_LOCK_Z


def _among(alignments: list[Alignment], track_id: str, at: int, position: float, speed: float) -> bool:
    return any(
        one.track_id == track_id and abs(one.position_at(at) - position) < 1.5 and abs(one.speed - speed) < 0.002
        for one in alignments
    )
