"""Broadcast monitoring: from an endless stream of peaks to which track played from when to when. No I/O."""

from dataclasses import dataclass, replace

from humdinger.server.search.recording.confidence import confidence, length_weighted
from humdinger.server.search.recording.fingerprint import length_frames
from humdinger.server.search.recording.index import RecordingIndex
from humdinger.server.search.recording.landmark_index import LandmarkIndex
from humdinger.server.search.recording.query_map import STEP_FRAMES
from humdinger.server.search.recording.tracking import Alignment, AlignmentTracker
from humdinger.server.search.recording.verification import best_run, z_score
from humdinger.shared.features.framing import HOP_S, Records

LONGEST_PAUSE_S = 600.0
"""A play that has not been heard for this long has ended."""

_REPORT_EVERY_S = 5.0
# The bar for a play trades false plays for delay. It and the rules below were set with the benchmark `plays`.
_LIBRARY_SIZE_FACTOR = 300  # An hour of listening gives as many false alarms as a library this many times the size.
_SHORTEST_RUN_STEPS = 12  # Over hours, chance has short bursts too, so they get no lower bar.
_SURE = 0.95
_STILL_HEARD_Z = 4.5
_HEARD_THIS_STEP_Z = 2.0
_CLEARLY_BETTER_Z = 3.0
_AS_GOOD_RATIO = 0.8
_QUIET_EDGE_S = 12.0  # How much of a track's fade in or out may pass unrecognised.
_FADE_SHARE = 0.03
_OPENING_S = 30.0
_GRACE_S = 3.0


@dataclass(frozen=True)
class DetectedPlay:
    """One playing of one track, as far as it is known. Times are on the stream's clock."""

    number: int
    """The same in all the reports of one play; a later report replaces an earlier."""
    track_id: str
    start_s: float
    end_s: float
    """When it was last heard. This stands still during a pause."""
    position_s: float
    """Where in the track it was at `start_s`."""
    confidence: float
    ended: bool
    """True in the last report, and only there."""


@dataclass(frozen=True)
class _Hypothesis:
    """An alignment's best run of steps up to now."""

    alignment: Alignment
    z_score: float
    steps: int

    @property
    def start_s(self) -> float:
        return (self.alignment.at - self.steps * STEP_FRAMES) * HOP_S

    @property
    def position_s(self) -> float:
        return _position_s(self.alignment, self.start_s)


class PlayFollower:
    """Finds the plays in a stream, and reports each when it begins, every few seconds while heard, and when it ends."""

    def __init__(self) -> None:
        self._tracker = AlignmentTracker(LandmarkIndex([]))
        self._play: DetectedPlay | None = None
        self._plays_begun = 0
        self._reported_s = 0.0
        self._settled_s = 0.0  # What sounded before this is accounted for.
        self._reports: list[DetectedPlay] = []

    def push(self, index: RecordingIndex, peaks: Records, heard_s: float) -> list[DetectedPlay]:
        """Take the `PEAK` records up to `heard_s`, and return the new reports, in order."""
        tracker = self._tracker
        if index.library is not tracker.library:
            tracker.move_to(index.library)
            if tracker.pinned not in tracker.alignments:
                self._end()
        for _ in tracker.steps(peaks):
            self._step(tracker.buffer.now * HOP_S)
        self._end_if_over(heard_s - _GRACE_S)  # The last step is not yet in.
        return self._take_reports()

    def finish(self) -> list[DetectedPlay]:
        """End the stream, and return the last report of any play."""
        self._end()
        return self._take_reports()

    def _take_reports(self) -> list[DetectedPlay]:
        reports, self._reports = self._reports, []
        return reports

    def _step(self, now_s: float) -> None:
        self._end_if_over(now_s)
        play, followed = self._play, self._tracker.pinned
        hypothesis = self._best_hypothesis()
        if play is None or followed is None:
            if hypothesis:
                self._begin(hypothesis, now_s)
        elif hypothesis and hypothesis.alignment.track_id == play.track_id and _corrects_entry(hypothesis, play):
            self._realign(play, hypothesis, now_s)
        elif hypothesis is None or not _outdoes(hypothesis, followed):
            if _is_heard(followed):
                self._go_on(play, followed, now_s)
        elif hypothesis.alignment.track_id == play.track_id and not _starts_over(hypothesis, play, followed):
            self._realign(play, hypothesis, now_s)
        else:
            self._play = replace(play, end_s=max(play.start_s, min(play.end_s, hypothesis.start_s)))
            self._end(hypothesis.start_s)
            self._begin(hypothesis, now_s)

    def _best_hypothesis(self) -> _Hypothesis | None:
        """The best hypothesis over `_SURE`. Of a track's repeats, the one nearest to where the track should be."""
        hypotheses = [self._hypothesis(alignment) for alignment in self._tracker.alignments]
        hypotheses = [hypothesis for hypothesis in hypotheses if self._confidence(hypothesis) >= _SURE]
        if not hypotheses:
            return None
        best = max(hypotheses, key=lambda hypothesis: hypothesis.z_score)
        play, followed, track_id = self._play, self._tracker.pinned, best.alignment.track_id
        expected_s = _position_s(followed, play.end_s) if play and followed and play.track_id == track_id else 0
        repeats = [
            hypothesis
            for hypothesis in hypotheses
            if hypothesis.alignment.track_id == track_id and hypothesis.z_score >= _AS_GOOD_RATIO * best.z_score
        ]
        if play and play.track_id == track_id:
            repeats = [hypothesis for hypothesis in repeats if _corrects_entry(hypothesis, play)] or repeats
        return min(
            repeats, key=lambda hypothesis: min(abs(hypothesis.position_s - expected_s), abs(hypothesis.position_s))
        )

    def _hypothesis(self, alignment: Alignment) -> _Hypothesis:
        open_steps = max(round((alignment.at - self._settled_s / HOP_S) / STEP_FRAMES), 0)
        scores = alignment.scores[max(len(alignment.scores) - open_steps, 0) :]
        run, first = best_run(scores, alignment.speed)
        return _Hypothesis(alignment, run, len(scores) - first)

    def _confidence(self, hypothesis: _Hypothesis) -> float:
        tracker, one = self._tracker, hypothesis.alignment
        factor = tracker.reverse_check(one, one.at - hypothesis.steps * STEP_FRAMES, one.at)
        score = factor * length_weighted(hypothesis.z_score, hypothesis.steps)
        return confidence(
            score, tracker.library.frames * _LIBRARY_SIZE_FACTOR, max(hypothesis.steps, _SHORTEST_RUN_STEPS)
        )

    def _begin(self, hypothesis: _Hypothesis, now_s: float) -> None:
        self._plays_begun += 1
        start_s, position_s = _opening(hypothesis.alignment, hypothesis.start_s, self._settled_s)
        probability = self._confidence(hypothesis)
        play = DetectedPlay(
            self._plays_begun, hypothesis.alignment.track_id, start_s, now_s, position_s, probability, False
        )
        self._tracker.pinned = hypothesis.alignment
        self._settled_s = hypothesis.start_s
        self._report(play)

    def _realign(self, play: DetectedPlay, hypothesis: _Hypothesis, now_s: float) -> None:
        """The same play goes on elsewhere: after a pause or a skip, or it was taken for one of its repeats."""
        followed, position_s = self._tracker.pinned, _position_s(hypothesis.alignment, play.start_s)
        if (
            followed
            and hypothesis.start_s <= play.end_s
            and -_QUIET_EDGE_S < position_s < min(play.position_s, _OPENING_S)
        ):
            play = replace(play, start_s=play.start_s + max(-position_s, 0.0), position_s=max(position_s, 0.0))
        self._tracker.pinned = hypothesis.alignment
        self._settled_s = hypothesis.start_s
        self._go_on(play, hypothesis.alignment, now_s)

    def _go_on(self, play: DetectedPlay, followed: Alignment, now_s: float) -> None:
        probability = max(play.confidence, self._confidence(self._hypothesis(followed)))
        self._play = replace(play, end_s=now_s, confidence=probability)
        if now_s - self._reported_s >= _REPORT_EVERY_S:
            self._report(self._play)

    def _end_if_over(self, now_s: float) -> None:
        play, followed = self._play, self._tracker.pinned
        if play and followed:
            ran_out_s = _ran_out_s(play, followed)
            if now_s > (play.end_s + LONGEST_PAUSE_S if ran_out_s is None else ran_out_s + _GRACE_S):
                self._end(now_s)

    def _end(self, latest_s: float = 0.0) -> None:
        """A play that was heard until its fade is taken to have run out, but not after `latest_s`."""
        play, followed = self._play, self._tracker.pinned
        if play and followed:
            end_s = max(play.end_s, min(_ran_out_s(play, followed) or 0.0, latest_s))
            self._report(replace(play, end_s=end_s, ended=True))
            self._settled_s = end_s
        self._play = self._tracker.pinned = None

    def _report(self, play: DetectedPlay) -> None:
        self._play, self._reported_s = play, play.end_s
        self._reports.append(play)


def _position_s(alignment: Alignment, time_s: float) -> float:
    return alignment.position_at(time_s / HOP_S) * HOP_S


def _ran_out_s(play: DetectedPlay, followed: Alignment) -> float | None:
    """When the track ends, if it was heard until its fade; None if it stopped short, and may be resumed."""
    length_s = length_frames(followed.rows) * HOP_S
    left_s = length_s - _position_s(followed, play.end_s)
    if left_s > min(_QUIET_EDGE_S, _GRACE_S + _FADE_SHARE * length_s):
        return None
    return play.end_s + max(left_s, 0.0) / followed.speed


def _opening(alignment: Alignment, first_heard_s: float, earliest_s: float) -> tuple[float, float]:
    """When a play began and at what position: with the track, if it was recognised soon after that."""
    position_s = _position_s(alignment, first_heard_s)
    if position_s > _QUIET_EDGE_S:
        return first_heard_s, position_s
    start_s = max(first_heard_s - position_s / alignment.speed, earliest_s)
    return start_s, max(_position_s(alignment, start_s), 0.0)


def _is_heard(alignment: Alignment) -> bool:
    """Whether the last step agrees with it, and a run up to there does so beyond chance."""
    last_step = best_run(alignment.scores[-1:], 1.0)[0]
    return last_step >= _HEARD_THIS_STEP_Z and best_run(alignment.scores[-6:], 1.0)[0] >= _STILL_HEARD_Z


def _outdoes(hypothesis: _Hypothesis, followed: Alignment) -> bool:
    """Whether the hypothesis explains its steps much better. A shared passage stays with the play that has it."""
    score, variance = followed.scores[-hypothesis.steps :].sum(axis=0)
    incumbent = z_score(score, variance, 1.0)
    return hypothesis.z_score - incumbent > _CLEARLY_BETTER_Z and incumbent < _AS_GOOD_RATIO * hypothesis.z_score


def _corrects_entry(hypothesis: _Hypothesis, play: DetectedPlay) -> bool:
    """Whether a play that seemed to begin midway, in a repeat, may just as well have begun with the track."""
    from_the_top = abs(_position_s(hypothesis.alignment, play.start_s)) < _QUIET_EDGE_S < play.position_s
    return from_the_top and hypothesis.start_s <= play.end_s


def _starts_over(hypothesis: _Hypothesis, play: DetectedPlay, followed: Alignment) -> bool:
    reached_s = _position_s(followed, play.end_s)
    return is_played_again(play.start_s, play.end_s, reached_s, hypothesis.start_s, hypothesis.position_s)


def is_played_again(start_s: float, end_s: float, reached_s: float, now_s: float, position_s: float) -> bool:
    """Whether a track, heard from `start_s` to `end_s` as far as `reached_s`, and now at `position_s`, is a new play.

    It is if it went back to its opening, and that opening came after the play was last heard. An opening from about
    when the play began is its own: the play was first taken for a repeat of that passage.
    """
    went_back = position_s < min(_OPENING_S, reached_s - _QUIET_EDGE_S)
    return went_back and now_s - position_s > max(end_s - _QUIET_EDGE_S, start_s + _QUIET_EDGE_S)
