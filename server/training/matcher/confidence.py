"""Fit the melody search's confidence: multinomial logistic regression over a query's leading tracks and "none of them".

The queries are real hums of songs that neither network was trained on, talk, and music. Each is tried against a library
of a random size, once with its tune and once without. No trial counts more than another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from humdinger.server.kernels.parallel import ParallelMap
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody.confidence import FEATURES, Evidence
from humdinger.server.search.melody.contour import Contour, Values, joined
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.matching import match
from humdinger.server.search.melody.states import STATE_S
from humdinger.server.search.melody.windows import windows_along
from humdinger.server.training.augmentation import pick
from humdinger.server.training.libraries import melody_view
from humdinger.server.training.matcher.material import Material, RealHum, States
from humdinger.server.training.matcher.rivals import record_name, rival_records
from humdinger.server.training.matcher.simulation import as_stored

_LEADERS = 30
_SIZES = (2, 11, 31, 100, 300, 1000, 2000, 6000, 24_000)
_ROUNDS = 2  # Each query is varied anew in each.


class Trial(NamedTuple):
    """One query against one library."""

    kind: str
    song: str
    evidence: Values
    """(leaders, `FEATURES`)"""
    right: int | None
    """The right track's row; None if it is not in the library, and `_LEADERS` if it is not among the leaders."""


class _Query(NamedTuple):
    kind: str
    song: str
    contour: Contour
    track: States | None


def gather(material: Material, rng: Generator) -> Iterator[Trial]:
    """All the trials. Half of the libraries are real records, and the others MIDI tunes."""
    tunes = [(f"tune {number}", _whole(notes, None, rng)) for number, notes in enumerate(material.tunes[-_SIZES[-2] :])]
    records = list(islice(rival_records(material.library, 16), _SIZES[-1]))
    libraries = {
        True: _nested_libraries(tunes, len(tunes), rng),
        False: _nested_libraries(records, len(material.library), rng),
    }
    for query in (query for _ in range(_ROUNDS) for query in _queries(material, rng)):
        others = [
            replace(
                view, track_ids=[None if record_name(name or "") == query.song else name for name in view.track_ids]
            )
            for view in pick(rng, libraries[query.kind.endswith("MIDI")])
        ]
        corpus = MelodyCorpus(others if query.track is None else [*others, melody_view({"": query.track})])
        windows = windows_along(query.contour)
        found = [match(corpus, window.contour, ParallelMap(1)) for window in windows]
        for is_present in (False,) if query.track is None else (True, False):
            evidence = Evidence()
            for window, fits in zip(windows, found, strict=True):
                evidence = evidence.including(
                    window, [fit for fit in fits if is_present or corpus.track_ids[fit.track]], corpus
                )
            rows = evidence.describe(int(corpus.lengths.sum()), query.kind.startswith("music"))[:_LEADERS]
            right = [*list(evidence.leads)[:_LEADERS], ""].index("") if is_present else None
            yield Trial(query.kind, query.song, rows, right)


def probabilities(trials: Sequence[Trial], weights: Values) -> Values:
    """(trials, leaders + 1): the chance of each leader, and last that of "none of them"."""
    logits = np.full((len(trials), _LEADERS + 1), -np.inf)
    logits[:, -1] = 0
    for row, trial in zip(logits, trials, strict=True):
        row[: len(trial.evidence)] = trial.evidence @ weights
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))


def fit_confidence(trials: Sequence[Trial]) -> Values:
    """The likeliest weight of each of `FEATURES`, under a weak L2 penalty."""
    evidence = np.zeros((len(trials), _LEADERS + 1, len(FEATURES)))
    for rows, trial in zip(evidence, trials, strict=True):
        rows[: len(trial.evidence)] = trial.evidence
    truth = np.arange(len(trials)), np.array([_LEADERS if trial.right is None else trial.right for trial in trials])

    def loss(weights: Values) -> tuple[float, Values]:
        chances = probabilities(trials, weights)
        gradient = np.einsum("tl,tlf->f", chances, evidence) - evidence[truth].sum(axis=0)
        return float(0.1 * weights @ weights - np.log(chances[truth] + 1e-300).sum()), gradient + 0.2 * weights

    return np.asarray(minimize(loss, np.zeros(len(FEATURES)), jac=True, method="L-BFGS-B").x)


def _nested_libraries(tracks: list[tuple[str, States]], real: int, rng: Generator) -> list[list[SegmentView]]:
    """A library of each of `_SIZES`, as far as the tracks go. The first `real` tracks come first, in a random order."""
    tracks = [*(tracks[place] for place in rng.permutation(real)), *tracks[real:]]
    views = [melody_view(dict(part)) for first, end in pairwise((0, *_SIZES)) if (part := tracks[first:end])]
    return [views[: count + 1] for count in range(len(views))]


def _queries(material: Material, rng: Generator) -> Iterator[_Query]:
    hums = [hum for hum in material.hums if hum.is_held_out]
    for hum in hums:
        yield _Query("hum of MIDI", hum.song, _varied(hum, hums, material, rng), _whole(hum.notes, None, rng))
        start_s = hum.notes[hum.note_at[0], 0]
        mixes = [mix for mix in material.mixes if mix.song == hum.song and 0 <= mix.notes[hum.note_at[0], 0] < 15]
        notes, band = hum.notes - (max(0, start_s - 10), max(0, start_s - 10), 0), pick(rng, material.library)[1]
        track = pick(rng, mixes).states if mixes and rng.random() < 0.5 else _whole(notes, band, rng)[:1000]
        yield _Query("hum of a mix", hum.song, _varied(hum, hums, material, rng), track)
    for number, talk in enumerate(material.talk * 2):
        more = [pick(rng, material.talk) for _ in range(pick(rng, [0, 0, 1, 4]))]
        yield _Query(pick(rng, ["talk", "talk, MIDI"]), f"talk {number}", joined([talk, *more])[:1000], None)
    # Most music that a library does not have is no version of any of its tunes either.
    for record in (pick(rng, material.records) for _ in material.records[::2]):
        yield _Query("music, unknown", record.name, record.lead_line[: int(rng.integers(50, 470))], None)
    for mix in (mix for mix in (pick(rng, material.mixes) for _ in material.records[::4]) if not mix.song):
        line, stretch = mix.lead_line[: int(rng.integers(50, 470))], rng.uniform(0.85, 1.2)
        yield _Query("music of a tune", "", line, _whole(mix.notes * (stretch, stretch, 1), None, rng))


def _varied(hum: RealHum, hums: Sequence[RealHum], material: Material, rng: Generator) -> Contour:
    """The hum, or its first seconds as in a live query, or with another try or some talk before it."""
    way, contour = rng.random(), hum.contour[int((hum.contour.weights > 0.5).argmax()) :]
    if way < 0.25:
        return contour[: int(rng.integers(8, 100))]
    if way < 0.4:
        tries = [each.contour for each in hums if each.song == hum.song]
        return joined([*(pick(rng, [contour, pick(rng, tries)]) for _ in range(rng.integers(1, 3))), contour])
    return joined([*(pick(rng, material.talk)[:200] for _ in range(rng.integers(1, 7) * (way < 0.48))), contour])


def _whole(notes: Values, band: States | None, rng: Generator) -> States:
    return as_stored(notes, int(notes[-1, 1] / STATE_S) + 8, band, rng)
