"""Keeping up with a phrase that is still being hummed.

Searching a large library takes longer than a ranking may. So searches run in the background, twice a second if the
machine allows, and each ranking takes the leaders of the latest one on to the present.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from humdinger.server.kernels.parallel import CORES, ParallelMap
from humdinger.server.search.melody.contour import Contour
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.matching import follow, match
from humdinger.server.search.melody.phrases import Phrase
from humdinger.server.search.melody.states import STATE_S
from humdinger.shared.features.framing import Records

_NEWS_STEPS = round(0.5 / STATE_S)

# One core is left to the rankings, however many people hum.
_background = ThreadPoolExecutor(max(1, CORES - 1), "melody")


@dataclass(frozen=True)
class Fits:
    """The best passage of each leading track, best first."""

    contour: Contour
    passages: Records


class LiveSearch:
    """For one phrase."""

    def __init__(self, corpus: MelodyCorpus) -> None:
        self._corpus = corpus
        self._latest: Fits | None = None
        self._next: tuple[Contour, Future[Records], ParallelMap] | None = None

    def searched(self, contour: Contour) -> Fits:
        """By a search for all of it."""
        if self._next:
            (sought, future, parallel), self._next = self._next, None
            if not future.cancel() and sought.is_same_as(contour):
                self._latest = Fits(contour, future.result())
            parallel.cancel()
        if not (self._latest and self._latest.contour.is_same_as(contour)):
            self._latest = Fits(contour, match(self._corpus, contour))
        return self._latest

    def followed(self, phrase: Phrase) -> tuple[Fits, Fits]:
        """The latest search, and its leaders against the phrase as it now stands. It waits only for the first."""
        if self._next and self._next[1].done():
            self._latest, self._next = Fits(self._next[0], self._next[1].result()), None
        contour, latest = phrase.contour, self._latest or self.searched(phrase.contour)
        if latest.contour.is_same_as(contour):
            return latest, latest
        if not self._next and len(contour) + phrase.rest_steps - len(latest.contour) >= _NEWS_STEPS:
            parallel = ParallelMap(1)
            self._next = contour, _background.submit(match, self._corpus, contour, parallel), parallel
        return latest, Fits(contour, follow(self._corpus, contour, latest.passages, len(latest.contour)))
