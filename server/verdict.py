"""From ranked candidates to what the user is told."""

from collections.abc import Sequence
from dataclasses import dataclass

from humdinger.server.search import Candidate
from humdinger.shared.messages import Answerer, Verdict

MATCH = 0.9
"""The confidence from which the leader is the answer."""
UNSURE = 0.15
"""The confidence from which it is worth a look."""


@dataclass(frozen=True)
class Answer:
    mode: Answerer
    verdict: Verdict
    candidates: Sequence[Candidate]

    @property
    def leader(self) -> str | None:
        return self.candidates[0].track_id if self.candidates else None

    @property
    def confidence(self) -> float:
        return self.candidates[0].confidence if self.candidates else 0.0


def judge(mode: Answerer, candidates: Sequence[Candidate], can_match: bool = True) -> Answer:
    """The verdict on one search's ranking. Sound-alikes are offers, and never a match."""
    confidence = candidates[0].confidence if candidates else 0.0
    if mode == "similar":
        return Answer(mode, "unsure" if candidates else "none", candidates)
    if confidence >= MATCH and can_match:
        return Answer(mode, "match", candidates)
    return Answer(mode, "unsure" if confidence >= UNSURE else "none", candidates)
