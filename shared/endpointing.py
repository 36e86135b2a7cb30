"""Endpointing: deciding when `listen`, or the web page, has heard enough."""

from humdinger.shared.features.activity import ActivityDetector
from humdinger.shared.messages import Ranking

GIVE_UP_S = 15.0  # Of silence. Shorter would cut off someone who is still recalling the tune.
_LONGEST_S = 60.0
_LONGEST_FOR_SOUND_ALIKES_S = 30.0
_FALLEN_SILENT_S = 2.5  # Shorter answers sooner, but takes a breath between phrases for the end.
_THINKING_S = 10.0  # Longer lets more people recall the next line, and keeps those who have finished waiting.
_LEAST_SOUND_S = 1.5  # A cough or a word before the hum is not the hum.
_TUNE_MUST_HOLD_S = 1.0  # Longer stops on fewer passing matches, and delays every answer by as much.


class Endpointer:
    """Decides when a live query ends. Push its features to `activity`, and its rankings to `see`.

    `seconds` replaces the default limit on its length, and someone who pauses to think is given all of it.
    """

    def __init__(self, seconds: float | None) -> None:
        self.activity = ActivityDetector()
        self._seconds = seconds
        self._ready_s: float | None = None
        """How much had been heard when the server could first answer; that wait is not the user's silence."""
        self._ranking: Ranking | None = None
        self._sure_of: tuple[str, float] | None = None
        """The track that has matched without a break, and since when."""

    def see(self, ranking: Ranking) -> None:
        """Take the latest ranking into account."""
        self._ranking = ranking
        if ranking.verdict != "match":
            self._sure_of = None
        elif not self._sure_of or self._sure_of[0] != ranking.results[0].id:
            self._sure_of = ranking.results[0].id, ranking.heard_s

    @property
    def wants_more(self) -> bool:
        """Whether the user has fallen silent on a tune that is not sure yet, and should be asked to go on."""
        ranking = self._ranking
        return bool(self._has_fallen_silent and ranking and ranking.mode == "hum" and ranking.verdict != "match")

    @property
    def _has_fallen_silent(self) -> bool:
        return self.activity.sound_s >= _LEAST_SOUND_S and self.activity.silent_for_s >= _FALLEN_SILENT_S

    def is_time(self, heard_s: float) -> bool:
        """Whether to stop now: the match is sure, the user has finished, nothing comes, or time is up."""
        ranking, activity = self._ranking, self.activity
        if self._ready_s is None:
            self._ready_s = heard_s
        if (
            ranking
            and self._sure_of
            and (ranking.mode == "room" or ranking.heard_s - self._sure_of[1] >= _TUNE_MUST_HOLD_S)
        ):
            return True
        if self.wants_more:
            if not self._seconds and activity.silent_for_s >= _THINKING_S:
                return True
        elif self._has_fallen_silent or min(activity.silent_for_s, heard_s - self._ready_s) >= GIVE_UP_S:
            return True
        alike = ranking and ranking.mode == "similar"
        return heard_s >= (self._seconds or (_LONGEST_FOR_SOUND_ALIKES_S if alike else _LONGEST_S))
