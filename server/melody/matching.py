"""One phrase against the library: both passes."""

from dataclasses import dataclass

from humdinger.server.melody.alignment import Aligner, Alignment
from humdinger.server.melody.phrases import Phrase
from humdinger.server.melody.viterbi import COARSE_STATES, Lattice, Viterbi
from humdinger.server.threads import across_cores

_PASSAGES = 300


@dataclass(frozen=True)
class Fit:
    """A track's best passage."""

    lattice_track: int
    alignment: Alignment


class PhraseMatcher:
    def __init__(self, lattice: Lattice) -> None:
        self._lattice = lattice
        self._viterbi = Viterbi(lattice)

    def match(self, phrase: Phrase) -> dict[str, Fit]:
        """Take the phrase as it now stands, and return the leading tracks by id."""
        viterbi, lattice = self._viterbi, self._lattice
        viterbi.advance(phrase.contour[viterbi.steps * COARSE_STATES : phrase.settled_steps].pooled(COARSE_STATES))
        passages = viterbi.leaders(_PASSAGES)
        # The first pass is a few steps behind, as it can take nothing back.
        ends = passages.end_states + len(phrase.contour) - (viterbi.steps - 1) * COARSE_STATES - 1
        places = list(zip(passages.tracks.tolist(), ends.tolist(), passages.keys.tolist(), strict=True))
        aligner, aligned = Aligner(phrase.contour), {}

        def share(part: int, parts: int) -> None:
            for place in places[part::parts]:
                track, end_state, key = place
                segment, slot = lattice.homes[track]
                aligned[place] = Fit(track, aligner.align(segment.track(slot), end_state, key))

        across_cores(share)
        fits: dict[str, Fit] = {}
        for fit in sorted(map(aligned.__getitem__, places), key=lambda fit: -fit.alignment.score_nats):
            fits.setdefault(lattice.track_ids[fit.lattice_track], fit)
        return fits
