"""Comparing tracks by their melodies: a passage of one is searched for in the others, as if it had been hummed."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody.contour import Contour
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.matching import match_in_tempo
from humdinger.server.search.melody.sketch import build_tables
from humdinger.server.search.melody.states import CLASSES, SCORE_GRAIN, SCORE_PER_NAT, STATE_S, unpacked
from humdinger.server.search.melody.windows import WINDOW_STEPS
from humdinger.server.search.segment import Arrays, Segment

_PASSAGES = 2  # More find more covers, and take longer.
_FEWEST_NOTES = 8
_NAMESAKE_ODDS = 0.0  # Unrelated tracks stay under -3.
_STRANGER_ODDS = 3.0  # Without a title in common, the melody alone must make the case.

_SURE_RESTING = 0.4
_SLACK_STATES = 2
_OTHER_PITCH_NATS = 1.0
_EDGE_STATES = 16
_PHRASE_STATES = 64
# The shares of the states that may differ. A codec leaves them under two thirds of these.
_MOST_IN_ALL, _MOST_IN_A_PHRASE = 0.022, 0.15


def same_tunes(track: Arrays, namesakes: Sequence[Arrays]) -> set[int]:
    """The places of the namesakes that have this track's tune, as a cover or a live take does."""
    corpus, found = _corpus(namesakes), set[int]()
    for passage in _fullest_passages(_as_hummed(track)):
        if len(found) < len(namesakes):
            found |= _fitting(corpus, passage, _NAMESAKE_ODDS + math.log(len(namesakes)))
    return found


def has_passage(other: Arrays, track: Arrays, start_s: float) -> bool:
    """Whether the other track has the tune that this one has from then on."""
    passage = _as_hummed({"states": track["states"][round(start_s / STATE_S) :][:WINDOW_STEPS]})
    return bool(_fitting(_corpus([other]), passage, _STRANGER_ODDS))


def has_other_notes(track: Arrays, other: Arrays, lag_s: float) -> bool:
    """Whether either has notes that the other lacks, if the other is so much later. A quiet added voice shows here."""
    lag = round(lag_s / STATE_S)
    states, other_states = track["states"][max(-lag, 0) :], other["states"][max(lag, 0) :]
    shared = slice(_EDGE_STATES, max(min(len(states), len(other_states)) - _EDGE_STATES, 0))
    if len(states[shared]) < _PHRASE_STATES:
        return False
    first, second = unpacked({"states": states[shared]}), unpacked({"states": other_states[shared]})
    return _lacks_notes(first, second) or _lacks_notes(second, first)


def _lacks_notes(track: Arrays, of: Arrays) -> bool:
    steps, pitches = np.arange(len(of["scores"])), of["scores"].argmax(axis=1)
    near = (steps[:, None] + np.arange(-_SLACK_STATES, _SLACK_STATES + 1)).clip(0, len(steps) - 1)
    shortfall = of["scores"][steps, pitches] - track["scores"][near, pitches[:, None]].max(axis=1)
    lacking = (of["rests"] <= _SURE_RESTING * SCORE_PER_NAT) & (shortfall >= _OTHER_PITCH_NATS * SCORE_PER_NAT)
    worst_phrase = sliding_window_view(lacking, _PHRASE_STATES).mean(axis=1).max()
    return bool(lacking.mean() > _MOST_IN_ALL or worst_phrase > _MOST_IN_A_PHRASE)


def _as_hummed(track: Arrays) -> Contour:
    """Each state's pitch is the mean of its likeliest classes, around the octave."""
    ratios = unpacked(track)
    turns = np.exp(ratios["scores"] / SCORE_GRAIN) @ np.exp(2j * np.pi * np.arange(CLASSES) / CLASSES)
    weights, onsets = 1 - ratios["rests"] / SCORE_PER_NAT, 2.0 * ratios["onsets"] / SCORE_PER_NAT
    return Contour(60 + 12 * np.angle(turns) / (2 * np.pi), weights.clip(0, 1), onsets.clip(0, 1))


def _fullest_passages(contour: Contour) -> list[Contour]:
    """From each part of a track, the window that has the most melody."""
    if len(contour) <= WINDOW_STEPS:
        return [contour]
    totals = np.convolve(contour.weights, np.ones(WINDOW_STEPS), "valid")
    parts = np.array_split(np.arange(len(totals)), min(_PASSAGES, len(totals)))
    return [contour[part[totals[part].argmax()] :][:WINDOW_STEPS] for part in parts]


def _corpus(tracks: Sequence[Arrays]) -> MelodyCorpus:
    """Each track's id is its place."""
    return MelodyCorpus([SegmentView(Segment.pack(tracks, build_tables), list(map(str, range(len(tracks)))))])


def _fitting(corpus: MelodyCorpus, passage: Contour, least_odds: float) -> set[int]:
    if len(passage.notes()) < _FEWEST_NOTES:
        return set()
    fits = match_in_tempo(corpus, passage)
    return {int(corpus.track_ids[fit.track]) for fit in fits if fit.log_odds > least_odds}
