"""From ranked candidates to what the user is told."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from humdinger.server.search.interface import Candidate
from humdinger.shared.messages import Answerer, Verdict

MATCH = 0.9
"""The confidence from which the leader is the answer."""
UNSURE = 0.15
"""The confidence from which it is worth a look."""


@dataclass(frozen=True)
class Answer:
    """One search's candidates, best first, and the verdict on the first."""

    mode: Answerer
    verdict: Verdict
    candidates: Sequence[Candidate]

    @property
    def leader(self) -> str | None:
        """The first candidate's track id, if there is one."""
        return self.candidates[0].track_id if self.candidates else None

    @property
    def confidence(self) -> float:
        """The first candidate's confidence, or 0."""
        return self.candidates[0].confidence if self.candidates else 0.0


def judge(mode: Answerer, candidates: Sequence[Candidate]) -> Answer:
    """The verdict on one search's ranking. Sound-alikes are offers, and never a match."""
    answer = Answer(mode, "none", candidates)
    if mode == "similar":
        return replace(answer, verdict="unsure") if candidates else answer
    if answer.confidence >= MATCH:
        return replace(answer, verdict="match")
    return replace(answer, verdict="unsure") if answer.confidence >= UNSURE else answer
