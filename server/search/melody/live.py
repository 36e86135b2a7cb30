"""Keeping up with a window that is still being hummed.

Searching a large library takes longer than a ranking may. So searches run in the background, twice a second if the
machine allows, and each ranking takes the leaders of the latest one on to the present.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from humdinger.server.kernels.parallel import CORES, ParallelMap
from humdinger.server.search.melody.contour import Contour
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.matching import Fit, follow, match
from humdinger.server.search.melody.states import STATE_S

_NEWS_STEPS = round(0.5 / STATE_S)

# One core is left to the rankings, however many people hum.
_background = ThreadPoolExecutor(max(1, CORES - 1), "melody")


@dataclass(frozen=True)
class Fits:
    """The best fit of each leading track for a contour, best first."""

    contour: Contour
    fits: list[Fit]


class LiveSearch:
    """The searches for one window. Until the first has ended, it follows the `earlier` leaders, if there are any."""

    def __init__(self, corpus: MelodyCorpus, earlier: Fits | None = None) -> None:
        self.latest = earlier
        """The result of the latest search of the whole library."""
        self._corpus = corpus
        self._followed: Fits | None = None
        self._next: tuple[Contour, Future[list[Fit]], ParallelMap] | None = None
        self._begun_at_step = -_NEWS_STEPS

    def searched(self, contour: Contour) -> list[Fit]:
        """The fits of a search for all of the contour. It waits for that."""
        if self._next:
            (sought, future, parallel), self._next = self._next, None
            if not future.cancel() and sought.is_same_as(contour):
                self.latest = Fits(contour, future.result())
            parallel.cancel()
        if not (self.latest and self.latest.contour.is_same_as(contour)):
            self.latest = Fits(contour, match(self._corpus, contour))
        return self.latest.fits

    def followed(self, contour: Contour, heard_steps: int) -> list[Fit]:
        """The latest search's leaders against the contour as it now stands. It waits only if there are none yet."""
        if self._next and self._next[1].done():
            self.latest, self._next, self._followed = Fits(self._next[0], self._next[1].result()), None, None
        if not self.latest or self.latest.contour.is_same_as(contour):
            return self.searched(contour)
        if not self._next and heard_steps - self._begun_at_step >= _NEWS_STEPS:
            parallel, self._begun_at_step = ParallelMap(1), heard_steps
            self._next = contour, _background.submit(match, self._corpus, contour, parallel), parallel
        if not (self._followed and self._followed.contour.is_same_as(contour)):
            self._followed = Fits(contour, follow(self._corpus, contour, self.latest.fits))
        return self._followed.fits
