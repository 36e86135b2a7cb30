"""One phrase against the library: both passes."""

from dataclasses import dataclass

from humdinger.server.melody.alignment import Aligner, Alignment
from humdinger.server.melody.phrases import Phrase
from humdinger.server.melody.viterbi import COARSE_STATES, Lattice, Viterbi
from humdinger.server.threads import across_cores

_PASSAGES = 200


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
        aligner, alignments = Aligner(phrase.contour), {}

        def share(part: int, parts: int) -> None:
            for track, end_state, key in places[part::parts]:
                segment, slot = lattice.homes[track]
                alignments[track, end_state] = aligner.align(segment.track(slot), end_state, key)

        across_cores(share)
        fits: dict[str, Fit] = {}
        for (track, _), alignment in sorted(alignments.items(), key=lambda item: (-item[1].score_nats, item[0][1])):
            fits.setdefault(lattice.track_ids[track], Fit(track, alignment))
        return fits
