"""From the verifier's judgements of a query's windows to the probability that each track is the right one.

The verifier knows neither the size of the library nor the other windows. A multinomial logistic regression over the
leading tracks and "none of them" adds those.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from humdinger.server.search.melody.contour import Values
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.matching import SURE_ODDS, Fit
from humdinger.server.search.melody.windows import Window
from humdinger.server.search.weights import load_weights

WEIGHTS_FILE = Path(__file__).with_name("melody_confidence.json")
FEATURES = (
    "odds", "positive_odds", "margin", "rivals", "support", "log_windows", "log_notes", "log_vectors", "bias",
    "is_music", "is_music*odds", "is_music*support",
)  # fmt: skip
"""The columns of `Evidence.describe`."""

_MOST_TRACKS = 1000  # Of a long query, only the best are remembered.
_RIVALS = slice(5, 30)  # The first few may be versions of the right song.
_NO_RIVAL_ODDS = -8.0  # What a library too small to have any counts as.
# A steady tone or a siren fits any track that holds a note for long, and the training has no such query.
_FEWEST_NOTES, _MOST_TUNELESS_ODDS = 3, -3.0
_SUPPORT_FROM = -3.0  # The log odds from which a further window speaks for a track.


class Lead(NamedTuple):
    """A track's best fit in any window."""

    fit: Fit
    opening: tuple[Window, Fit]
    """The first window that surely fits, or else the best. It says where in the track the hum began."""
    rivals: float
    """The log of the summed odds of that window's `_RIVALS`: high for a tune like many others."""
    log_notes: float
    support: float
    """What all windows say for the track, with this one."""


@dataclass(frozen=True)
class Evidence:
    """What a query's windows say for each of its leading tracks."""

    leads: dict[str, Lead] = field(default_factory=dict)
    windows: int = 0

    def including(self, window: Window, fits: list[Fit], corpus: MelodyCorpus) -> "Evidence":
        """This and one more window, whose `fits` are best first."""
        leads, log_notes = dict(self.leads), float(np.log1p(len(window.contour.notes())))
        rivals = float(np.logaddexp.reduce([_NO_RIVAL_ODDS, *(fit.log_odds for fit in fits[_RIVALS])]))
        for fit in fits:
            new = Lead(fit, (window, fit), rivals, log_notes, 0.0)
            old = leads.get(track_id := corpus.track_ids[fit.track], new)
            best = max(old, new, key=lambda lead: lead.fit.log_odds)
            opening = old.opening if old.fit.log_odds >= SURE_ODDS else best.opening
            leads[track_id] = best._replace(opening=opening, support=old.support + _support(fit))
        kept = sorted(leads, key=lambda track_id: -leads[track_id].fit.log_odds)[:_MOST_TRACKS]
        return Evidence({track_id: leads[track_id] for track_id in kept}, self.windows + 1)

    def describe(self, library_vectors: int, is_music: bool) -> Values:
        """The model's input, (`leads`, `FEATURES`). `is_music` is whether the query is a mix, and not one voice."""
        rows = [
            (lead.fit.log_odds, lead.rivals, lead.support - _support(lead.fit), lead.log_notes)
            for lead in self.leads.values()
        ]
        odds, rivals, further, log_notes = np.array(rows).reshape(-1, 4).T
        # People repeat themselves, and then a wrong track fits again too, so further windows add less and less.
        support, log_vectors = np.log1p(further.clip(0)), np.log1p(library_vectors / 1000)
        margins = (odds - max([_NO_RIVAL_ODDS, *odds[1:]])).clip(0)  # Only the leader has one.
        columns = [odds, odds.clip(0), margins, rivals, support, np.log(max(1, self.windows)), log_notes, log_vectors]
        columns += [1, is_music, is_music * odds, is_music * support]
        return np.column_stack(np.broadcast_arrays(*columns)).astype(float)

    def probabilities(self, library_vectors: int, is_music: bool) -> dict[str, float]:
        """Each leading track's probability. What they leave of 1 is the chance that it is none of them."""
        logits = self.describe(library_vectors, is_music) @ load_weights(WEIGHTS_FILE, FEATURES)["weights"]
        is_tuneless = np.array([lead.log_notes < np.log1p(_FEWEST_NOTES) for lead in self.leads.values()], bool)
        logits[is_tuneless] -= logits[is_tuneless].max(initial=_MOST_TUNELESS_ODDS) - _MOST_TUNELESS_ODDS
        return dict(zip(self.leads, np.exp(logits - np.logaddexp.reduce([0.0, *logits])).tolist(), strict=True))


def _support(fit: Fit) -> float:
    return max(0.0, fit.log_odds - _SUPPORT_FROM)
