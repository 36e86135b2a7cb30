"""Accuracy and timing figures from the rankings of labelled queries."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from humdinger.agent.evaluation.labels import LabelledQuery
from humdinger.shared.messages import Ranking, Verdict

TOPS = (1, 3, 5, 10)
_MOMENTS_S = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 60)


@dataclass(frozen=True)
class Outcome:
    """The rankings that one labelled query got, and how long it took."""

    label: LabelledQuery
    rankings: Sequence[Ranking]
    """One per second heard, and then the final one; none if the file could not be read."""
    elapsed_s: float

    def after(self, seconds: float = math.inf) -> Ranking | None:
        """The latest ranking once this much of the query had been heard, if there was one."""
        return next((ranking for ranking in reversed(self.rankings) if ranking.heard_s <= seconds + 0.02), None)

    def place(self, seconds: float = math.inf) -> float:
        """The rank of the first right answer at that time, from 1; infinite if none is listed."""
        results = ranking.results if (ranking := self.after(seconds)) else []
        return next((place for place, result in enumerate(results, 1) if self.label.is_right(result)), math.inf)

    def verdict(self, seconds: float = math.inf) -> Verdict:
        """The verdict at that time."""
        return ranking.verdict if (ranking := self.after(seconds)) else "none"


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The figures that `evaluate` prints, with shares in percent.

    Accuracy is over the queries that have a right answer; unreadable ones count as misses.
    """
    answerable = [outcome for outcome in outcomes if outcome.label.tracks]
    places = [outcome.place() for outcome in answerable]
    finals = [ranking for outcome in outcomes if (ranking := outcome.after())]
    longest_s = max((ranking.heard_s for ranking in finals), default=0)
    elapsed_s = sorted(outcome.elapsed_s for outcome in outcomes)
    return {
        "queries": len(outcomes),
        "unreadable": len(outcomes) - len(finals),
        "not_in_library": len(outcomes) - len(answerable),
        "tracks_indexed": min((ranking.tracks_indexed for ranking in finals), default=0),
        "tracks_total": max((ranking.tracks_total for ranking in finals), default=0),
        **{f"top_{top}": _percent([place <= top for place in places]) for top in TOPS},
        "mean_reciprocal_rank": round(sum(1 / place for place in places) / max(1, len(places)), 3),
        "verdicts": {verdict: _tally(outcomes, verdict) for verdict in get_args(Verdict)},
        "by_seconds": [_after(outcomes, seconds) for seconds in _MOMENTS_S if seconds <= longest_s + 0.1],
        "median_query_s": round(statistics.median(elapsed_s), 3),
        "slowest_query_s": round(elapsed_s[-1], 3),
    }


def _tally(outcomes: Sequence[Outcome], verdict: Verdict) -> dict[str, int]:
    given = [outcome for outcome in outcomes if outcome.verdict() == verdict]
    return {"given": len(given), "leader_right": sum(outcome.place() == 1 for outcome in given)}


def _after(outcomes: Sequence[Outcome], seconds: int) -> dict[str, float]:
    places = [(each.place(seconds), each.verdict(seconds) == "match", bool(each.label.tracks)) for each in outcomes]
    answerable = [(place, matched) for place, matched, has_answer in places if has_answer]
    return {
        "seconds": seconds,
        "top_1": _percent([place == 1 for place, _ in answerable]),
        "top_10": _percent([place <= 10 for place, _ in answerable]),
        "right_match": _percent([place == 1 and matched for place, matched in answerable]),
        "wrong_match": _percent([place != 1 and matched for place, matched, _ in places]),
    }


def _percent(hits: Sequence[bool]) -> float:
    return round(100 * sum(hits) / max(1, len(hits)), 1)
