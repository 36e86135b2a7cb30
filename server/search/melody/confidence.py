"""From a phrase's scores to the probability that each track is the right one.

Neighbouring steps are far from independent, so the scores cannot be read as likelihoods. A logistic regression
calibrates them instead. Its main input is a track's lead over the runners-up (the pack), whose scores rise with the
size of the library just as the best wrong score does.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from humdinger.server.search.melody.contour import Contour, Values, interval
from humdinger.server.search.weights import load_weights

WEIGHTS_FILE = Path(__file__).with_name("melody_confidence.json")
FEATURES = (
    "lead", "negative_lead", "nats_per_step", "log_tracks", "inverse_root_tracks", "log_steps", "log_notes",
    "steadiness", "onsets_per_step", "pack_spread", "lead*inverse_root_tracks", "pack_fullness", "bias", "clarity",
    "clarity*log_tracks", "lead*log_tracks", "nats_per_step*log_tracks", "lead*clarity",
)  # fmt: skip
"""The columns of `describe`."""

_PACK = slice(2, 12)
_USUAL_NATS_PER_STEP = 0.8  # What stands in for the pack in a library too small to have one.
_POOREST_NATS_PER_STEP = 0.65  # To lead tracks that do not fit at all proves nothing.
_FEWEST_TRACKS = 3  # The model was fitted on no fewer.
_FEWEST_NOTES = 4
_FURTHER_PHRASES = 0.8  # Each further phrase counts this much of the one before.
_SUPPORT = 13.0  # A further phrase speaks for a track from log odds of minus this.


def describe(contour: Contour, scores_nats: Values, clarity_nats: float, track_count: int) -> Values:
    """The model's input, as (tracks, `FEATURES`), for the leading tracks' scores, which are in falling order.

    `clarity_nats` is what a perfect hum of the leader would score per step: an exact melody must fit better than a
    blurred one can.
    """
    steps = contour.weights.sum() + 4
    runners_up = np.maximum(scores_nats[_PACK], _POOREST_NATS_PER_STEP * steps)
    pack = np.append(runners_up, _USUAL_NATS_PER_STEP * steps)
    track_count = max(track_count, _FEWEST_TRACKS)
    pairs = contour.weights[1:] * contour.weights[:-1]
    steadiness = pairs @ (np.abs(interval(np.diff(contour.midi))) < 0.3) / steps  # Speech never holds a pitch.
    lead = (scores_nats - pack.mean()) / np.sqrt(steps)
    columns = [
        lead,
        np.minimum(lead, 0),
        scores_nats / steps,
        np.log(track_count),
        1 / np.sqrt(track_count),
        np.log(steps),
        np.log(len(contour.notes()) + 1),
        steadiness,
        contour.onsets.sum() / steps,
        (pack[:3].mean() - pack.mean()) / np.sqrt(steps),  # Where the runners-up lie far apart, a lead means less.
        lead / np.sqrt(track_count),
        min(track_count, _PACK.stop) / _PACK.stop,
        1.0,
        clarity_nats,
        clarity_nats * np.log(track_count),
        lead * np.log(track_count),
        scores_nats / steps * np.log(track_count),
        lead * clarity_nats,
    ]
    return np.column_stack(np.broadcast_arrays(*columns))


def penalty(contour: Contour) -> float:
    """What a phrase with too few notes loses in log odds. A held note or two fit something perfectly."""
    return 3.0 * max(0, _FEWEST_NOTES - len(contour.notes()))


def log_odds(contour: Contour, scores_nats: Values, clarity_nats: float, track_count: int) -> Values:
    """The log odds of each track against "none of them", for the arguments of `describe`."""
    weights = load_weights(WEIGHTS_FILE, FEATURES)["weights"]
    return np.asarray(describe(contour, scores_nats, clarity_nats, track_count) @ weights - penalty(contour))


def probabilities(phrases: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Each track's probability, from its log odds in each of a query's phrases.

    A phrase that fits nothing counts against no track. Further phrases add less and less, since people repeat
    themselves and a wrong track then fits twice.
    """
    by_track = defaultdict(list)
    for phrase in phrases:
        for track_id, odds in phrase.items():
            by_track[track_id].append(odds)
    best, support = np.zeros((2, len(by_track)))
    for track, all_odds in enumerate(by_track.values()):
        best[track], *further = sorted(all_odds, reverse=True)
        support[track] = sum(_FURTHER_PHRASES**rank * max(0, each + _SUPPORT) for rank, each in enumerate(further, 1))
    totals = best + support - np.sort([0, 0, *support])[-2]  # Support that another track has too proves nothing.
    shares = np.exp(totals - np.logaddexp.reduce([0.0, *totals]))
    return dict(zip(by_track, shares.tolist(), strict=True))
