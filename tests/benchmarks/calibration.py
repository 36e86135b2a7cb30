"""Fit the melody search's confidence, and test it cross-validated by singer (by song for the simulated hums).

Each query is cut to a random length, put in a noisy room one time in four, and tried against libraries of many
sizes, with its tune and without it. The largest are those of `collection`, which are mostly synthetic.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from humdinger.server.search.melody import confidence
from humdinger.server.search.melody.matching import match
from humdinger.server.search.melody.phrases import Phraser
from humdinger.server.session.verdict import MATCH
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.pitch import PitchExtractor
from tests.benchmarks import data as d
from tests.benchmarks.collection import collection, collection_arguments, opened
from tests.benchmarks.library import SONGS_FOLDERS, indexed, melodies, melody_index

LEADERS = 30
FOLDS = 4
ABSENT_WEIGHT = 0.7  # Against 1 for a query whose tune is there.
# Real tunes have close relatives, which spliced ones lack. Only the folk tunes are real and many, so in the fit their
# absent trials count this many times, which keeps false matches there under one in twenty.
FOLK, FOLK_ABSENT_WEIGHT = "MIDI, 2,048", 5


@dataclass
class Trial:
    condition: str
    fold: int
    whole: bool
    evidence: np.ndarray
    right: int | None
    """The right track's row; None if it is not in the library, and LEADERS if it is not among the leaders."""
    penalty: float


def trials_of(condition, index, sound, tune, group, whole):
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
            evidence = confidence.describe(phrase.contour, scores, clarity, count)[:LEADERS]
            right = min(names.index(tune) if tune in names else LEADERS, LEADERS) if present else None
            yield Trial(
                condition,
                zlib.crc32(group.encode()) % FOLDS,
                whole,
                evidence,
                right,
                confidence.penalty(phrase.contour),
            )


def whole_songs(options, size):
    """The melody index of a collection, and the id of each file's name."""
    snapshot = opened(collection(options, size))
    queried = (track for track in snapshot.listing.tracks.values() if "/library/" in track.path)
    return snapshot.melody, {Path(track.path).stem: track.id for track in queried}


def gather(options, rng):
    midi, band = (
        melodies(indexed(options, "hum-midi/library")),
        melodies(indexed(options, "hum-band/library")),
    )
    records = melodies(indexed(options, *SONGS_FOLDERS))
    large = {FOLK: melody_index(midi), "band and records, 350": melody_index(band | records)}
    collections = {size: whole_songs(options, size) for size in (2000, 20_000)}

    def in_collections(kind, sound, tune, group):
        for size, (index, ids) in collections.items():
            cut, whole = as_heard(sound)
            yield from trials_of(f"{kind}, {size:,}", index, cut, ids[tune], group, whole)

    def among(tracks, count, tune):
        others = rng.permutation(sorted(set(tracks) - {tune}))[: count - bool(tune)].tolist()
        return melody_index({name: tracks[name] for name in filter(None, [tune, *others])})

    def as_heard(sound):
        whole = rng.random() < 0.5
        if not whole and rng.random() < 0.5:
            sound = d.with_noise(d.through_room(sound, options.data, rng), options.data, rng, 10)
        return sound if whole else sound[: round(rng.uniform(2.5, 8) * RATE_HZ)], whole

    for number, (singer, tune, hum) in enumerate(d.real_hums(options.data)):
        if number % 2:
            yield from in_collections("band", hum, tune, singer)
        libraries = dict(large)
        for kind, tracks, count in (
            ("MIDI", midi, (3, 12, 50, 300)[number % 4]),
            ("band", band, (3, 12, 48)[number % 3]),
        ):
            libraries[f"{kind}, {count}"] = among(tracks, count, tune)
        for condition, index in libraries.items():
            sound, whole = as_heard(hum)
            yield from trials_of(condition, index, sound, tune, singer, whole)
    all_records = melody_index(records)
    for row in d.labelled_queries(options.data / "songs"):
        (tune,) = (path.stem for path in row["track"])
        yield from in_collections("songs", decode_whole(row["query"]), tune, tune)
        for condition, index in (("songs, 300", all_records),) * 2 + (("songs, 50", among(records, 50, tune)),):
            sound, whole = as_heard(decode_whole(row["query"]))
            yield from trials_of(condition, index, sound, tune, tune, whole)
    for number in range(120):
        sound = d.speech(rng) if number % 2 else d.with_noise(rng.standard_normal(8 * RATE_HZ), options.data, rng, -40)
        for index in (among(midi, 12, None), among(band, 12, None), large["band and records, 350"]):
            yield from trials_of("speech and noise", index, sound, None, str(number), True)


def probabilities(trials, weights):
    """(trials, LEADERS + 1); the last column is "none of them"."""
    logits = np.full((len(trials), LEADERS + 1), -np.inf)
    logits[:, -1] = 0
    for row, trial in zip(logits, trials, strict=True):
        row[: len(trial.evidence)] = trial.evidence @ weights - trial.penalty
    return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def fit(trials):
    evidence = np.zeros((len(trials), LEADERS + 1, trials[0].evidence.shape[1]))
    for rows, trial in zip(evidence, trials, strict=True):
        rows[: len(trial.evidence)] = trial.evidence
    truth = np.arange(len(trials)), [LEADERS if trial.right is None else trial.right for trial in trials]
    shares = np.array([ABSENT_WEIGHT if trial.right is None else 1 for trial in trials])
    shares[[trial.right is None and trial.condition == FOLK for trial in trials]] *= FOLK_ABSENT_WEIGHT

    def loss(weights):
        chances = probabilities(trials, weights)
        gradient = shares @ (np.einsum("tl,tlf->tf", chances, evidence) - evidence[truth])
        return 0.01 * weights @ weights - shares @ np.log(chances[truth] + 1e-300), gradient + 0.02 * weights

    return minimize(loss, np.zeros(evidence.shape[2]), jac=True, method="L-BFGS-B").x


def report(trials):
    leaders = np.zeros(len(trials))
    folds = np.array([trial.fold for trial in trials])
    for fold in range(FOLDS):
        weights = fit([trial for trial in trials if trial.fold != fold])
        leaders[folds == fold] = probabilities([trial for trial in trials if trial.fold == fold], weights)[:, :-1].max(
            axis=1
        )
    conditions, whole = (
        np.array([trial.condition for trial in trials]),
        np.array([trial.whole for trial in trials]),
    )
    right, absent = (
        np.array([trial.right == 0 for trial in trials]),
        np.array([trial.right is None for trial in trials]),
    )
    matched, shares = leaders >= MATCH, np.where(absent, ABSENT_WEIGHT, 1)
    print("whole queries:           match is right | right leader gets match | match when absent || all: says, is")
    for condition in sorted(set(conditions)):
        here = conditions == condition
        rates = [
            right[here & whole & matched & ~absent],
            matched[here & whole & right],
            matched[here & whole & absent],
        ]
        means = [np.average(values[here], weights=shares[here]) for values in (leaders, right)]
        print(
            f"{condition:24}",
            *(f"{100 * rate.mean():8.1f} of {len(rate):3}" if len(rate) else " " * 15 for rate in rates),
            *(f"{mean:6.2f}" for mean in means),
        )
    for low, high in ((0, 0.15), (0.15, 0.5), (0.5, 0.9), (0.9, 0.99), (0.99, 1.01)):
        here = (leaders >= low) & (leaders < high)
        stated, true = (np.average(values[here], weights=shares[here]) for values in (leaders, right))
        print(f"confidence from {low:4}: says {stated:.3f}, is {true:.3f} ({here.sum()} trials)")
    print("weights, from all trials:", fit(trials).round(3).tolist())


def main():
    report(list(gather(collection_arguments(__doc__).parse_args(), np.random.default_rng(0))))


if __name__ == "__main__":
    main()
