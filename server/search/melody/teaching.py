"""Models of a person's takes of a tune, for hum-to-hum matching: each as heard, and a left-right HMM of them all."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec

import msgspec
import numpy as np

from humdinger.server.search.melody.contour import Contour
from humdinger.server.search.melody.matching import match_among
from humdinger.server.search.melody.phrases import Phrase, Phraser
from humdinger.server.search.melody.states import CLASSES, build_states, hummed_as, spread
from humdinger.server.search.segment import Arrays
from humdinger.shared.errors import RefusedError
from humdinger.shared.features.framing import Floats, Records

CAN_POOL = find_spec("hmmlearn") is not None
"""Whether takes can be pooled. hmmlearn is installed only on the Pythons for which it has a wheel."""
VERSION = 2 + CAN_POOL
"""Raised when training changes, so that models are trained again from the stored takes."""

_FEWEST_NOTES = 5
_SAME_PASSAGE_NATS_PER_STEP = 1.0
_MOVES = (0.2, 0.6, 0.2)  # Stay, advance, skip.
_REST = CLASSES  # The symbol after the pitch classes.
_FIRST_TAKE_WEIGHT = 1.0
_ROUNDS = 2


class Model(msgspec.Struct, frozen=True):
    """Per state: the share of each pitch class, and of note onsets, as little-endian 32-bit floats."""

    melody: bytes
    onsets: bytes

    def states(self) -> Arrays:
        return build_states(np.frombuffer(self.melody, "<f4").reshape(-1, CLASSES), np.frombuffer(self.onsets, "<f4"))


def check_take(take: Records) -> None:
    """Refuse a take of `PITCH` records that holds no tune."""
    if not _phrases(take):
        raise RefusedError(f"No tune was heard in that take; hum at least {_FEWEST_NOTES} different notes in a row.")


def train(takes: Sequence[Records], pool: bool = CAN_POOL) -> list[Model]:
    """A model of each phrase as it was heard and, if `pool`, one of each passage that several phrases cover."""
    phrases = sorted((each for take in takes for each in _phrases(take)), key=lambda each: -len(each.contour.notes()))
    return [_as_heard(phrase.contour) for phrase in phrases] + (_pooled(phrases) if pool else [])


def _pooled(phrases: Sequence[Phrase]) -> list[Model]:
    waiting, models = list(phrases), []
    while waiting:
        first = waiting.pop(0)
        melody, repeats = _as_heard(first.contour).states(), []
        for phrase in phrases:
            passage = match_among([melody], phrase.contour)
            begin, end = (
                round((state - passage["start_state"]) / passage["tempo"]) for state in (0, len(first.contour))
            )
            within = phrase.contour[max(0, begin) : max(0, end)]
            fits = passage["score_nats"] > _SAME_PASSAGE_NATS_PER_STEP * phrase.contour.weights.sum()
            if fits and phrase is not first and len(within) > 1:
                repeats.append(Contour(within.midi + passage["semitones"], within.weights, within.onsets))
                if len(within) > 0.9 * len(phrase.contour):
                    waiting = [each for each in waiting if each is not phrase]
        if repeats:
            models.append(_baum_welch(first.contour, repeats))
    return models


def _phrases(take: Records) -> list[Phrase]:
    phraser = Phraser()
    phraser.push(take)
    return [phrase for phrase in phraser.take() if len(phrase.contour.notes()) >= _FEWEST_NOTES]


def _as_heard(contour: Contour) -> Model:
    return _model(spread(contour.midi, contour.weights), contour.onsets.astype(np.float32))


def _model(melody: Floats, onsets: Floats) -> Model:
    return Model(melody.astype("<f4").tobytes(), onsets.astype("<f4").tobytes())


def _baum_welch(first: Contour, repeats: Sequence[Contour]) -> Model:
    """The first phrase lays out the states; the repeats, already in its key, refine what each one emits."""
    from hmmlearn.hmm import CategoricalHMM  # A second to import, and no query needs it.

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # It warns of sparse data, which the prior is there for.
    count = len(first)
    own = spread(first.midi, first.weights)
    prior = np.column_stack([own @ hummed_as(), 1 - first.weights]) + 0.01
    moves = sum(share * np.eye(count, k=step) for step, share in enumerate(_MOVES))
    hmm = CategoricalHMM(
        count,
        n_features=CLASSES + 1,
        emissionprob_prior=1 + 2 * prior,
        n_iter=_ROUNDS,
        params="e",
        init_params="",
        implementation="scaling",
    )
    hmm.startprob_ = np.full(count, 1 / count)
    hmm.transmat_, hmm.emissionprob_ = (rows / np.sum(rows, axis=1, keepdims=True) for rows in (moves, prior))
    midi, weights, onsets = (
        np.concatenate([getattr(each, name) for each in repeats]) for name in ("midi", "weights", "onsets")
    )
    symbols = np.where(weights > 0.4, np.rint(2 * midi) % CLASSES, _REST).astype(int)[:, None]
    lengths = [len(each) for each in repeats]
    occupancy = hmm.fit(symbols, lengths).predict_proba(symbols, lengths).T
    visits = _FIRST_TAKE_WEIGHT + occupancy.sum(axis=1)
    melody = (_FIRST_TAKE_WEIGHT * own + occupancy @ spread(midi, weights)) / visits[:, None]
    return _model(melody, (_FIRST_TAKE_WEIGHT * first.onsets + occupancy @ onsets) / visits)
