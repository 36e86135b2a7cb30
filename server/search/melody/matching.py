"""One window of a hum against the library: a cascade, in which each pass looks more closely at fewer passages."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.kernels.parallel import ParallelMap
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody import verifier, viterbi
from humdinger.server.search.melody.contour import Contour
from humdinger.server.search.melody.corpus import PASSAGE, PASSAGE_VECTORS, MelodyCorpus
from humdinger.server.search.melody.embedding import (
    COST_SCALE,
    DIMENSIONS,
    STRIDE,
    VECTOR_SCALE,
    HumEmbedding,
    embed_hum,
)
from humdinger.server.search.melody.first_pass import leading_cells
from humdinger.server.search.melody.sketch import build_tables
from humdinger.server.search.melody.states import PRIOR_BYTE, REPEAT_SCALE, SCORE_PER_NAT, STATE_S
from humdinger.server.search.melody.viterbi import LANES
from humdinger.server.search.segment import Arrays, Segment
from humdinger.shared.features.framing import Floats, Records

# More of each would find a few more hums, and take longer. Both grow with the root of the library's length.
_FEWEST_PASSAGES, _PASSAGES_PER_ROOT_VECTOR = 256, 0.8
FEWEST_VERIFIED, _VERIFIED_SHARE = 3 * LANES, 1 / 16
_VERIFIED_PER_TRACK = 2
_SPLIT_FROM_STEPS = 52  # The first pass cannot jump, so from 13 s on it also takes a window in two parts.
# The networks expect a hum within about 1.5 times its track's tempo. One that finds nothing sure is tried again: faster
# if its notes are few for its length, and slower if they are many. Two tries find more by chance, hence the handicap.
SURE_ODDS = 2.0
_OTHER_SPEED, _OTHER_SPEED_HANDICAP = 1.5, 1.5
_USUAL_NOTES_PER_S = 2.2


class Fit(NamedTuple):
    """How a window fits one passage."""

    track: int
    first: int
    """The passage's first vector."""
    log_odds: float
    """The verifier's, for the passage and its repeats together."""
    alignment: verifier.Alignment
    """Its states count from the start of the track."""
    speed: float = 1.0
    """How much the hum was sped up to fit."""
    first_step: int = 0
    """Where in the window the tune begins, after any talk."""


def match(corpus: MelodyCorpus, contour: Contour, parallel: ParallelMap | None = None) -> list[Fit]:
    """The best fit of each leading track, best first."""
    parallel, fits = parallel or ParallelMap(), list[Fit]()
    is_slow = len(contour.notes()) < _USUAL_NOTES_PER_S * STATE_S * len(contour)
    for speed in (1, _OTHER_SPEED if is_slow else 1 / _OTHER_SPEED):
        if all(fit.log_odds < SURE_ODDS for fit in fits):
            attempt = _Attempt(contour, speed)
            fits += attempt.verified(corpus, shortlist(corpus, attempt.hum, parallel), parallel)
    best = _best_of_each_track(corpus, fits)
    return [_aligned_in_tempo(corpus, contour, fit) if fit.log_odds >= SURE_ODDS else fit for fit in best]


def match_in_tempo(corpus: MelodyCorpus, contour: Contour) -> list[Fit]:
    """As `match`, on one thread and with no second try: for a contour that is near its track's tempo."""
    attempt, parallel = _Attempt(contour, 1), ParallelMap(1)
    return _best_of_each_track(corpus, attempt.verified(corpus, shortlist(corpus, attempt.hum, parallel), parallel))


def match_among(melodies: Sequence[Arrays], contour: Contour) -> Fit | None:
    """The one best fit among a few stored melodies. Its track is the place of its melody among them."""
    view = SegmentView(Segment.pack(melodies, build_tables), [""] * len(melodies))
    return next(iter(match(MelodyCorpus([view]), contour, ParallelMap(1))), None)


def follow(corpus: MelodyCorpus, contour: Contour, leaders: Sequence[Fit]) -> list[Fit]:
    """The leaders of a moment ago against the hum as it is now, without a search."""
    fits = []
    for speed in {fit.speed for fit in leaders[:LANES]}:
        tracks, ends = np.array(
            [(fit.track, fit.alignment.states[-1]) for fit in leaders[:LANES] if fit.speed == speed]
        ).T
        attempt = _Attempt(contour, speed)
        passages = corpus.passages_around(tracks, ends // STRIDE - len(attempt.hum.vectors) // 2)
        fits += attempt.verified(corpus, passages, ParallelMap(1))
    return _best_of_each_track(corpus, fits)


def shortlist(corpus: MelodyCorpus, hum: HumEmbedding, parallel: ParallelMap) -> Records:
    """The `PASSAGE`s that the first pass offers and the full recurrence likes best, best first."""
    steps = len(hum.vectors)
    count = max(_FEWEST_PASSAGES, round(_PASSAGES_PER_ROOT_VECTOR * math.sqrt(corpus.lengths.sum())))
    parts = [(0, steps, count)]
    if steps >= _SPLIT_FROM_STEPS:
        cut = steps // 3 + int(hum.jump_costs[steps // 3 : -steps // 3].argmin())
        parts += [(0, cut, count // 4), (cut, steps, count // 4)]
    tracks, middles = [], []
    for start, end, most in parts:
        found, ends = leading_cells(corpus, HumEmbedding(*(each[start:end] for each in hum)), most, parallel)
        tracks.append(found)
        middles.append(ends - end + steps // 2)
    passages = corpus.passages_around(np.concatenate(tracks), np.concatenate(middles))
    scores = np.empty(len(passages), np.float32)

    def score(jobs: Iterator[int]) -> None:
        best = np.empty((steps, PASSAGE_VECTORS, LANES), np.float32)
        for first in jobs:
            embeddings = corpus.embeddings(passages[first : first + 8 * LANES])
            for place in range(0, len(embeddings), LANES):
                group = embeddings[place : place + LANES]
                scores[first + place :][: len(group)] = viterbi.forward(hum, _side_by_side(group), best)[: len(group)]

    parallel.run(score, range(0, len(passages), 8 * LANES))
    ranked, seen, kept = passages[np.argsort(-scores, kind="stable")], Counter[str](), []
    for place, track in enumerate(ranked["track"].tolist()):
        seen[track_id := corpus.track_ids[track]] += 1
        if seen[track_id] <= _VERIFIED_PER_TRACK:
            kept.append(place)
        if len(kept) >= max(FEWEST_VERIFIED, _VERIFIED_SHARE * count):
            break
    return np.asarray(ranked[kept])


def alignments(
    corpus: MelodyCorpus, contour: Contour, hum: HumEmbedding, passages: Records
) -> tuple[list[verifier.Alignment], Floats]:
    """How the hum lies on each of at most `LANES` passages, and the verifier's input for them."""
    group = _side_by_side(corpus.embeddings(passages))
    best = np.empty((len(hum.vectors), PASSAGE_VECTORS, LANES), np.float32)
    viterbi.forward(hum, group, best)
    found = []
    for lane, (track, first) in enumerate(passages.tolist()):
        path = viterbi.backtrace(hum, group, best, lane)
        terms = _terms(hum, group, best, lane, path)
        path[:, 0] += first
        found.append(verifier.aligned(contour, corpus.states(track), path, terms))
    return [alignment for alignment, _ in found], np.stack([features for _, features in found])


class _Attempt:
    """A contour at one speed, and its embedding."""

    def __init__(self, contour: Contour, speed: float) -> None:
        self._speed, self._contour = speed, contour.at_speed(speed)
        self._steps = (np.arange(len(contour)) / speed).astype(int).clip(max=len(self._contour) - 1)
        self.hum = embed_hum(self._contour)

    def verified(self, corpus: MelodyCorpus, passages: Records, parallel: ParallelMap) -> list[Fit]:
        """The fit of each passage, in the steps of the contour as it was hummed."""

        def judge(starts: Iterator[int]) -> list[Fit]:
            return [fit for start in starts for fit in self._fits(corpus, passages[start : start + LANES])]

        return [fit for some in parallel.run(judge, range(0, len(passages), LANES)) for fit in some]

    def _fits(self, corpus: MelodyCorpus, passages: Records) -> Iterator[Fit]:
        laid, features = alignments(corpus, self._contour, self.hum, passages)
        all_odds = verifier.log_odds(features) - (self._speed != 1) * _OTHER_SPEED_HANDICAP
        starts = np.searchsorted(self._steps, verifier.tune_starts(features)).clip(max=len(self._steps) - 1)
        columns = passages.tolist(), all_odds.tolist(), laid, starts.tolist()
        for (track, first), odds, (states, keys, tempo), first_step in zip(*columns, strict=True):
            # Only a track's best passage is counted, so one that recurs must stand for its repeats.
            priors = corpus.states(track).take(states, axis=0, mode="clip")[:, PRIOR_BYTE]
            odds += float(priors.mean()) / (SCORE_PER_NAT * REPEAT_SCALE)
            as_hummed = verifier.Alignment(states[self._steps], keys[self._steps], tempo / self._speed)
            yield Fit(track, first, odds, as_hummed, self._speed, first_step)


def _aligned_in_tempo(corpus: MelodyCorpus, contour: Contour, fit: Fit) -> Fit:
    """A hum far off its track's tempo may be found at its own speed, but its path wanders, and so would its place."""
    if fit.speed != 1 or 1 / _OTHER_SPEED < fit.alignment.tempo < _OTHER_SPEED:
        return fit
    passage = np.array([(fit.track, fit.first)], PASSAGE)
    (again,) = _Attempt(contour, 1 / fit.alignment.tempo).verified(corpus, passage, ParallelMap(1))
    return fit._replace(alignment=again.alignment, first_step=again.first_step)


def _best_of_each_track(corpus: MelodyCorpus, fits: Sequence[Fit]) -> list[Fit]:
    best: dict[str, Fit] = {}
    for fit in sorted(fits, key=lambda fit: (-fit.log_odds, fit.track, fit.first, fit.speed)):
        best.setdefault(corpus.track_ids[fit.track], fit)
    return list(best.values())


@kernel
def _side_by_side(embeddings: NDArray[np.int8]) -> Floats:
    """At most `LANES` passages' stored bytes, as `viterbi.forward` reads them."""
    group = np.zeros((PASSAGE_VECTORS, DIMENSIONS + 1, LANES), np.float32)
    for state in range(PASSAGE_VECTORS):
        for lane in range(len(embeddings)):
            for axis in range(DIMENSIONS):
                group[state, axis, lane] = embeddings[lane, state, axis] * np.float32(1 / VECTOR_SCALE)
            group[state, DIMENSIONS, lane] = embeddings[lane, state, DIMENSIONS] * np.float32(1 / COST_SCALE)
    return group


@kernel
def _terms(hum: HumEmbedding, group: Floats, best: Floats, lane: int, path: NDArray[np.int64]) -> Floats:
    """(steps, 3): what each step of a path gained by its similarity, what it paid for its move, and its weight."""
    terms = np.zeros((len(path), 3), np.float32)
    for step in range(len(path)):
        for axis in range(DIMENSIONS):
            terms[step, 0] += hum.vectors[step, axis] * group[path[step, 0], axis, lane]
            terms[step, 2] += hum.vectors[step, axis] ** 2
        terms[step, 2] = np.sqrt(terms[step, 2])
        if step:
            terms[step, 1] = best[step - 1, path[step - 1, 0], lane] + terms[step, 0] - best[step, path[step, 0], lane]
    return terms
