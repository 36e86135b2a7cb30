"""Fit the melody search's confidence: multinomial logistic regression over a hum's leading tracks and "none of them".

Half of the hums are whole. The others are cut to a random length, and half of those put in a noisy room. Each is
tried against libraries of many sizes, with its tune and without it.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from humdinger.server.search.melody import SEARCH, MelodyIndex, confidence
from humdinger.server.search.melody.contour import Values
from humdinger.server.search.melody.matching import match
from humdinger.server.search.melody.phrases import Phraser
from humdinger.server.search.segment import Arrays
from humdinger.server.training.augmentation import speech, through_room, with_noise
from humdinger.server.training.corpora import labelled_queries, real_hums
from humdinger.server.training.libraries import indexed, melodies, melody_index, opened, stem_of
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ, Floats
from humdinger.shared.features.pitch import PitchExtractor

FITTED_ON = (
    "the 577 real hums of `hum-midi`, the 144 simulated ones of `songs`, and synthetic speech and noise, against "
    "libraries of 3 to 20,000 tracks made from `hum-midi`, `hum-band`, `songs`, `genres`, `room`, `voices` and game "
    "music, partly through the rooms and noises of `acoustics`"
)
ABSENT_WEIGHT = 0.7
"""How much a trial whose tune is not in the library counts, against 1 for one whose tune is."""

_LEADERS = 30
# Real tunes have close relatives, which spliced ones lack. Only the folk tunes are real and many, so in the fit their
# absent trials count this many times, which keeps false matches there under one in twenty.
_FOLK, _FOLK_ABSENT_WEIGHT = "MIDI, 2,048", 5


@dataclass
class HumTrial:
    """One query against one library."""

    condition: str
    group: int
    """A hash of the singer or song, to cross-validate by."""
    whole: bool
    evidence: Values
    """(leaders, `confidence.FEATURES`)"""
    right: int | None
    """The right track's row; None if it is not in the library, and `_LEADERS` if it is not among the leaders."""
    penalty: float


def gather(data: Path, collections: Sequence[Path], cache: Path, rng: Generator) -> Iterator[HumTrial]:
    """All trials. `collections` are servers' data folders, with `hum-band` and `songs` indexed among other tracks."""
    midi, band = (melodies(indexed(data, cache, f"{name}/library")) for name in ("hum-midi", "hum-band"))
    records = melodies(indexed(data, cache, "songs/library", "genres/library", "room/library"))
    all_midi, all_records, all_audio = map(melody_index, (midi, records, band | records))
    large = {folder.name: _collection(folder) for folder in collections}

    def among(tracks: Mapping[str, Arrays], count: int, tune: str | None) -> MelodyIndex:
        others = rng.permutation(sorted(tracks.keys() - {tune})).tolist()
        return melody_index({name: tracks[name] for name in ([tune, *others] if tune else others)[:count]})

    def varied(condition: str, index: MelodyIndex, sound: Floats, tune: str, group: str) -> Iterator[HumTrial]:
        whole = rng.random() < 0.5
        if not whole:
            if rng.random() < 0.5:
                sound = with_noise(through_room(sound, data, rng), data, rng, 10)
            sound = sound[: round(rng.uniform(2.5, 8) * RATE_HZ)]
        return _trials(condition, index, sound, tune, group, whole)

    for number, (singer, tune, hum) in enumerate(real_hums(data)):
        for name, (index, ids) in large.items() if number % 2 else ():
            yield from varied(f"band, {name}", index, hum, ids[tune], singer)
        midi_count, band_count = (3, 12, 50, 300)[number % 4], (3, 12, 48)[number % 3]
        for condition, index in (
            (_FOLK, all_midi),
            ("band and records, 350", all_audio),
            (f"MIDI, {midi_count}", among(midi, midi_count, tune)),
            (f"band, {band_count}", among(band, band_count, tune)),
        ):
            yield from varied(condition, index, hum, tune, singer)
    for row in labelled_queries(data / "songs"):
        (tune,), hum = (path.stem for path in row["track"]), decode_whole(row["query"])
        for name, (index, ids) in large.items():
            yield from varied(f"songs, {name}", index, hum, ids[tune], tune)
        for condition, index in (("songs, 300", all_records),) * 2 + (("songs, 50", among(records, 50, tune)),):
            yield from varied(condition, index, hum, tune, tune)
    for number in range(120):
        sound = speech(rng) if number % 2 else with_noise(rng.standard_normal(8 * RATE_HZ), data, rng, -40)
        for index in (among(midi, 12, None), among(band, 12, None), all_audio):
            yield from _trials("speech and noise", index, sound, None, str(number), True)


def probabilities(trials: Sequence[HumTrial], weights: Values) -> Values:
    """(trials, leaders + 1): the chance of each leader, and last that of "none of them"."""
    logits = np.full((len(trials), _LEADERS + 1), -np.inf)
    logits[:, -1] = 0
    for row, trial in zip(logits, trials, strict=True):
        row[: len(trial.evidence)] = trial.evidence @ weights - trial.penalty
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))


def fit(trials: Sequence[HumTrial]) -> Values:
    """The likeliest weight of each of `confidence.FEATURES`, under a weak L2 penalty."""
    evidence = np.zeros((len(trials), _LEADERS + 1, len(confidence.FEATURES)))
    for rows, trial in zip(evidence, trials, strict=True):
        rows[: len(trial.evidence)] = trial.evidence
    truth = np.arange(len(trials)), np.array([_LEADERS if trial.right is None else trial.right for trial in trials])
    shares = np.array([ABSENT_WEIGHT if trial.right is None else 1.0 for trial in trials])
    shares[[trial.right is None and trial.condition == _FOLK for trial in trials]] *= _FOLK_ABSENT_WEIGHT

    def loss(weights: Values) -> tuple[float, Values]:
        chances = probabilities(trials, weights)
        gradient = shares @ (np.einsum("tl,tlf->tf", chances, evidence) - evidence[truth])
        return float(0.01 * weights @ weights - shares @ np.log(chances[truth] + 1e-300)), gradient + 0.02 * weights

    return np.asarray(minimize(loss, np.zeros(evidence.shape[2]), jac=True, method="L-BFGS-B").x)


def _collection(folder: Path) -> tuple[MelodyIndex, dict[str, str]]:
    """A data folder's melody index, and the ids of the data sets' tracks in it, by `stem_of`."""
    snapshot = opened(folder)
    queried = (track.id for track in snapshot.listing.tracks.values() if "/library/" in (track.path or ""))
    return snapshot.index(SEARCH), {stem_of(snapshot, track_id): track_id for track_id in queried}


def _trials(
    condition: str, index: MelodyIndex, sound: Floats, tune: str | None, group: str, whole: bool
) -> Iterator[HumTrial]:
    """The sound's longest phrase, with its tune in the library and without."""
    phraser = Phraser()
    phraser.push(PitchExtractor().push(sound))
    for phrase in sorted(phraser.take(), key=lambda each: len(each.contour))[-1:]:
        passages = match(index.corpus, phrase.contour)
        fits = dict(zip(index.corpus.ids_of(passages), passages, strict=True))
        for present in (True, False) if tune else (False,):
            names = [name for name in fits if present or name != tune]
            scores = np.array([fits[name]["score_nats"] for name in names])
            count = index.corpus.track_count - (bool(tune) and not present)
            clarity = index.corpus.clarity_nats(fits[names[0]])
            evidence = confidence.describe(phrase.contour, scores, clarity, count)[:_LEADERS]
            right = min(names.index(tune) if tune in names else _LEADERS, _LEADERS) if present else None
            penalty = confidence.penalty(phrase.contour)
            yield HumTrial(condition, zlib.crc32(group.encode()), whole, evidence, right, penalty)
