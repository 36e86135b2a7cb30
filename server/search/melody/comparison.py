"""A track's melody, moved to the key and the timing of a hum, so that one can be drawn under the other."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from humdinger.server.search.melody.contour import Contour, interval
from humdinger.server.search.melody.index import MelodyIndex
from humdinger.server.search.melody.matching import match_among
from humdinger.server.search.melody.phrases import Phrase, Phraser
from humdinger.server.search.melody.states import CLASSES, SCORE_PER_NAT, STATE_S, unpacked
from humdinger.shared.features.framing import Records

AlignedNote = tuple[float, float, float]
"""Its start and end in seconds of the hum, and its MIDI pitch."""

_LAGS = np.arange(-12, 13)  # States before or after the line of a steady tempo.
_LAG_COST_NATS = 1.5
_SHORTEST_NOTE_STEPS = 2


def melody_under(index: MelodyIndex, track_id: str, take: Records) -> list[AlignedNote]:
    """The notes of a track's passages that best fit each phrase of a hum, in the hum's key, octave and timing.

    `take` holds the hum's `PITCH` frames. A tune with no file is drawn as it was taught.
    """
    if not (melodies := index.melodies(track_id) or index.melodies(track_id, taught=True)):
        return []
    phraser = Phraser()
    phraser.push(take)
    notes = []
    for phrase in phraser.take():
        passage = match_among(melodies, phrase.contour)
        # In the hum's key, and on its clock: (steps, lags, classes).
        scores = np.roll(unpacked(melodies[int(passage["track"])])["scores"], -round(2 * passage["semitones"]), axis=1)
        line = np.rint(passage["start_state"] + passage["tempo"] * np.arange(len(phrase.contour))).astype(int)
        if len(scores):
            near = scores[(line[:, None] + _LAGS).clip(0, len(scores) - 1)] / SCORE_PER_NAT
            notes += _notes(near[np.arange(len(line)), _best_lags(near, phrase.contour)], phrase)
    return notes


def _best_lags(near: NDArray[np.float64], contour: Contour) -> list[int]:
    """The Viterbi path through `_LAGS`: where the hum hurries and lingers. The matcher keeps only start and tempo."""
    classes = np.rint(2 * contour.midi).astype(int) % CLASSES
    gains = near[np.arange(len(near)), :, classes] * contour.weights[:, None]
    changes = np.abs(_LAGS[:, None] - _LAGS)
    costs = np.where(changes > 1, np.inf, _LAG_COST_NATS * changes)
    totals = [gains[0] - _LAG_COST_NATS * np.abs(_LAGS)]
    for gain in gains[1:]:
        totals.append(gain + (totals[-1] - costs).max(axis=1))
    lags = [int(totals.pop().argmax())]
    while totals:
        lags.append(int((totals.pop() - costs[lags[-1]]).argmax()))
    return lags[::-1]


def _notes(scores: NDArray[np.float64], phrase: Phrase) -> list[AlignedNote]:
    """Each step's likeliest semitone, joined into notes. Melodies are stored without octaves, so the hum's is used."""
    tuning = int(np.argmax([scores[:, half::2].max(axis=1).sum() for half in (0, 1)]))
    semitones = np.where(scores.max(axis=1) > 0, scores[:, tuning::2].argmax(axis=1), -1)
    contour, notes, first = phrase.contour, [], 0
    for semitone, run in groupby(semitones.tolist()):
        steps = slice(first, first := first + len(list(run)))
        if semitone >= 0 and steps.stop - steps.start >= _SHORTEST_NOTE_STEPS:
            sung = contour.midi[steps][contour.weights[steps] > 0.5]
            hummed = float(np.median(sung if len(sung) else contour.midi[contour.weights > 0.5]))
            start_s, end_s = (round((phrase.start_step + step) * STATE_S, 3) for step in (steps.start, steps.stop))
            notes.append((start_s, end_s, round(hummed + interval(semitone + tuning / 2 - hummed), 2)))
    return notes
