"""Models of a person's takes of a tune, for hum-to-hum matching: each as heard, and a left-right HMM of them all."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec

import msgspec
import numpy as np

from humdinger.server.search.melody.contour import Contour
from humdinger.server.search.melody.embedding import with_embedding
from humdinger.server.search.melody.matching import match_among
from humdinger.server.search.melody.states import CLASSES, build_states, hummed_as, spread
from humdinger.server.search.melody.windows import windows_of
from humdinger.server.search.segment import Arrays
from humdinger.shared.errors import RefusedError
from humdinger.shared.features.framing import Floats, Records

CAN_POOL = find_spec("hmmlearn") is not None
"""Whether takes can be pooled. hmmlearn is installed only on the Pythons for which it has a wheel."""
VERSION = 4 + CAN_POOL
"""Raised when training changes, so that models are trained again from the stored takes."""

_FEWEST_NOTES = 5
_SAME_PASSAGE_ODDS = 0.0
_MOVES = (0.2, 0.6, 0.2)  # Stay, advance, skip.
_REST = CLASSES  # The symbol after the pitch classes.
_FIRST_TAKE_WEIGHT = 1.0
_ROUNDS = 2


class Model(msgspec.Struct, frozen=True):
    """Per state: the share of each pitch class, and of note onsets, as little-endian 32-bit floats."""

    melody: bytes
    onsets: bytes

    def arrays(self) -> Arrays:
        """The model as a track's analysis."""
        return _arrays(self)


@lru_cache(maxsize=4096)  # Each new snapshot asks again.
def _arrays(model: Model) -> Arrays:
    melody, onsets = np.frombuffer(model.melody, "<f4").reshape(-1, CLASSES), np.frombuffer(model.onsets, "<f4")
    return with_embedding(build_states(melody, onsets))


def check_take(take: Records) -> None:
    """Refuse a take of `PITCH` records that holds no tune."""
    if not _contours(take):
        raise RefusedError(f"No tune was heard in that take; hum at least {_FEWEST_NOTES} different notes in a row.")


def train(takes: Sequence[Records], pool: bool = CAN_POOL) -> list[Model]:
    """A model of each window of each take as it was heard and, if `pool`, one of each passage that several cover."""
    contours = sorted((each for take in takes for each in _contours(take)), key=lambda each: -len(each.notes()))
    return [*map(_as_heard, contours), *(_pooled(contours) if pool else ())]


def _pooled(contours: Sequence[Contour]) -> list[Model]:
    waiting, models = list(contours), []
    while waiting:
        first = waiting.pop(0)
        melody, repeats = _as_heard(first).arrays(), []
        for other in contours:
            if other is not first and (fit := match_among([melody], other)) and fit.log_odds > _SAME_PASSAGE_ODDS:
                in_key = replace(other, midi=other.midi + fit.alignment.keys / 2)
                repeats.append(in_key[: int(fit.alignment.states.argmax()) + 2])  # A left-right model cannot go back.
                if len(repeats[-1]) > 0.9 * len(other):
                    waiting = [each for each in waiting if each is not other]
        if repeats:
            models.append(_baum_welch(first, repeats))
    return models


def _contours(take: Records) -> list[Contour]:
    return [window.contour for window in windows_of(take) if len(window.contour.notes()) >= _FEWEST_NOTES]


def _as_heard(contour: Contour) -> Model:
    return _model(spread(contour.midi, contour.weights), contour.onsets.astype(np.float32))


def _model(melody: Floats, onsets: Floats) -> Model:
    return Model(melody.astype("<f4").tobytes(), onsets.astype("<f4").tobytes())


def _baum_welch(first: Contour, repeats: Sequence[Contour]) -> Model:
    """The first contour lays out the states; the repeats, already in its key, refine what each one emits."""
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
