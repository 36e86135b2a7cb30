"""A track's melody, moved to the key and the timing of a hum, so that one can be drawn under the other."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from humdinger.server.search.melody.contour import interval
from humdinger.server.search.melody.index import MelodyIndex
from humdinger.server.search.melody.matching import SURE_ODDS, match_among
from humdinger.server.search.melody.states import CLASSES, STATE_S, unpacked
from humdinger.server.search.melody.windows import Window, windows_of
from humdinger.shared.features.framing import Records

AlignedNote = tuple[float, float, float]
"""Its start and end in seconds of the hum, and its MIDI pitch."""

_SHORTEST_NOTE_STEPS = 2


def melody_under(index: MelodyIndex, track_id: str, take: Records) -> list[AlignedNote]:
    """The notes of a track's passages that best fit each window of a hum, in the hum's key, octave and timing.

    `take` holds the hum's `PITCH` frames. A tune with no file is drawn as it was taught.
    """
    if not (melodies := index.melodies(track_id) or index.melodies(track_id, taught=True)):
        return []
    notes: list[AlignedNote] = []
    for window in windows_of(take):
        if fit := match_among(melodies, window.contour):
            scores, (states, keys, *_) = unpacked(melodies[fit.track])["scores"], fit.alignment
            if fit.log_odds < SURE_ODDS:  # With a key for each phrase, any melody would seem to follow the hum.
                keys = np.full_like(keys, np.bincount(keys).argmax())
            # In the hum's key, and on its clock: (steps, classes).
            laid = scores[states.clip(0, len(scores) - 1)[:, None], (np.arange(CLASSES) + keys[:, None]) % CLASSES]
            drawn_s = notes[-1][1] if notes else 0.0  # Windows overlap.
            notes += [note for note in _notes(laid, window) if note[0] >= drawn_s]
    return notes


def _notes(scores: NDArray[np.int8], window: Window) -> list[AlignedNote]:
    """Each step's likeliest semitone, joined into notes. Melodies are stored without octaves, so the hum's is used."""
    tuning = int(np.argmax([scores[:, half::2].max(axis=1).sum() for half in (0, 1)]))
    semitones = np.where(scores.max(axis=1) > 0, scores[:, tuning::2].argmax(axis=1), -1)
    semitones[1:][np.diff(window.steps) > 1] = -1  # A pause was cut out here.
    contour, notes, first = window.contour, [], 0
    for semitone, run in groupby(semitones.tolist()):
        steps = slice(first, first := first + len(list(run)))
        if semitone >= 0 and steps.stop - steps.start >= _SHORTEST_NOTE_STEPS:
            sung = contour.midi[steps][contour.weights[steps] > 0.5]
            hummed = float(np.median(sung if len(sung) else contour.midi[contour.weights > 0.5]))
            start_s, end_s = (round(step * STATE_S, 3) for step in (window.steps[steps][[0, -1]] + (0, 1)).tolist())
            notes.append((start_s, end_s, round(hummed + interval(semitone + tuning / 2 - hummed), 2)))
    return notes
