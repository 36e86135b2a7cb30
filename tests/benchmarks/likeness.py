"""How often the nearest tracks share a genre, or a game: ours, the paper's method and Musly.

Needs `pip install pymusly`. Every figure leaves the query's own track out, except the real microphones'.
"""

from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pymusly

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.likeness import SEARCH, space
from humdinger.server.search.likeness.texture import describe
from humdinger.server.search.segment import Segment
from humdinger.server.training import whitening as training
from humdinger.server.training.corpora import game_tracks, middle_minute
from humdinger.server.training.whitening import at_home, at_noisy_home
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import RATE_HZ
from tests.benchmarks import likeness_paper as paper
from tests.benchmarks.data import labelled_queries
from tests.benchmarks.likeness_data import (
    MUSLY_RATE_HZ,
    analysed,
    at_8_khz,
    gaussians,
    music_arguments,
)

VOTERS = 5
"""The paper's 30 would be three times the size of a genre here."""
HOME_DRAWS = 3


def hits(rankings, labels):
    return labels[np.asarray(rankings)[:, :9]] == labels[:, None]


def report(name, rankings, labels):
    """`rankings` holds a ranking for each track, or several such rounds one after another."""
    rounds = np.reshape([ranking[:9] for ranking in rankings], (-1, len(labels), 9))
    right = np.concatenate([hits(one, labels) for one in rounds])
    # A tie goes to the nearest.
    votes = [[Counter(labels[ranking[:VOTERS]]).most_common(1)[0][0] for ranking in one] for one in rounds]
    figures = right[:, 0].mean(), right[:, :5].mean(), right.mean(), np.mean(votes == labels)
    print(f"{name:52}", *(f"{100 * figure:8.1f}" for figure in figures), flush=True)


def heading(name):
    print(f"\n{name:52}", *(f"{column:>8}" for column in ("nearest", "at 5", "at 9", "vote")))


def by_distance(distances):
    return np.argsort(distances + np.diag(np.full(len(distances), np.inf)))


def standardised(distances):
    """By row, leaving out each track's distance to itself."""
    others = ~np.eye(len(distances), dtype=bool)
    centred = distances - distances.mean(axis=1, where=others, keepdims=True)
    return centred / distances.std(axis=1, where=others, keepdims=True)


def paper_terms(records):
    """(4, tracks, tracks)."""
    pieces = [paper.piece(one) for one in records]
    terms = np.ones((4, len(pieces), len(pieces)))
    for a, b in combinations(range(len(pieces)), 2):
        terms[:, a, b] = terms[:, b, a] = paper.distances(pieces[a], pieces[b])
    return terms


def musly_distances(paths, cache):
    jukebox = pymusly.MuslyJukebox()
    tracks = [jukebox.track_from_audiodata(middle_minute(path, cache, MUSLY_RATE_HZ).tolist()) for path in paths]
    jukebox.set_style(tracks)
    known = list(zip(jukebox.add_tracks(tracks), tracks, strict=True))
    return np.array([jukebox.compute_similarity(seed, known) for seed in known])


def ask(segment, records, without=None):
    ids = [None if slot == without else str(slot) for slot in range(len(segment))]
    query = SEARCH.open_index([SegmentView(segment, ids)]).query()
    query.push(FeatureBatch(gaussians=records))
    return [int(candidate.track_id) for candidate in query.rank(10)]


def queries(sounds, labels, data):
    """The whole product, with the whitening that it ships."""
    segment = Segment.pack([analysed(sound) for sound in sounds], SEARCH.build_tables)
    rng = np.random.default_rng(1)
    for name, draws, degrade in [
        ("the clip", 1, lambda sound: sound),
        ("through a room and a phone", HOME_DRAWS, lambda sound: at_home(sound, data, rng)),
        ("the same, with noise at 10 to 30 dB", 1, lambda sound: at_noisy_home(sound, data, rng)),
        ("40 dB quieter, amid silence", 1, lambda sound: np.pad(sound / 100, round(7.5 * RATE_HZ))),
        ("10 s", 1, lambda sound: sound[10 * RATE_HZ : 20 * RATE_HZ]),
        ("8 kHz", 1, at_8_khz),
        ("10 s at 8 kHz", 1, lambda sound: at_8_khz(sound[10 * RATE_HZ : 20 * RATE_HZ])),
    ]:
        heard = list(enumerate(sounds)) * draws
        report(f"ours, query: {name}", [ask(segment, gaussians(degrade(x)), slot) for slot, x in heard], labels)
    mixed = [analysed(at_8_khz(sound) if slot % 2 else sound) for slot, sound in enumerate(sounds)]
    segment = Segment.pack(mixed, SEARCH.build_tables)
    rankings = [ask(segment, gaussians(sound), slot) for slot, sound in enumerate(sounds)]
    report("ours, with every other library track at 8 kHz", rankings, labels)


def as_fitted(whitening):
    return whitening


def our_distances(textures, folds, change=as_fitted, query_textures=None):
    """Each fold is a whitening and the tracks that it answers for."""
    distances = np.zeros((len(textures), len(textures)))
    for whitening, slots in folds:
        whitening = change(whitening)
        library = space.LikenessSpace(
            [np.array([whitening.apply(texture) for texture in textures])], np.arange(len(textures))
        )
        for slot in slots:
            point = whitening.apply((query_textures or textures)[slot]).astype(np.float32)
            rows, likeness = zip(*library.ranking(point, np.array([slot])), strict=True)
            distances[slot, list(rows)] = 1 - np.array(likeness)
    return distances


def compare(paths, sounds, labels, folds, options):
    records = [gaussians(sound) for sound in sounds]
    textures = [describe(one) for one in records]
    terms = paper_terms(records)
    logged_terms = np.mean([standardised(np.log(term)) for term in terms], axis=0)
    ours = our_distances(textures, folds)
    report("Harb and Chen", by_distance(terms.mean(axis=0)), labels)
    report("the same, its terms logged and standardised", by_distance(logged_terms), labels)
    report("Musly", by_distance(musly_distances(paths, options.cache)), labels)
    report("ours, similar tracks", by_distance(ours), labels)
    report("  with a quarter of those terms", by_distance(3 * standardised(ours) + logged_terms), labels)

    part_of = np.repeat(np.arange(4), [len(part) for part in textures[0].parts])
    ablations = {
        "query expansion": (patch.object(space, "_FEEDBACK_NEIGHBOURS", 0), as_fitted),
        "local scaling": (patch.object(space, "_SMALLEST_SCALE", 4), as_fitted),
        "whitening": (nullcontext(), lambda w: replace(w, nuisances=w.nuisances[:0])),
        "frame-to-frame change": (nullcontext(), lambda w: replace(w, scales=w.scales * (part_of != 2))),
        "modulation": (nullcontext(), lambda w: replace(w, scales=w.scales * (part_of != 3))),
    }
    for name, (context, change) in ablations.items():
        with context:
            report(f"  without {name}", by_distance(our_distances(textures, folds, change)), labels)
    report("  expansion chosen on the other half of the tracks", cross_validated(textures, folds, labels), labels)

    rng = np.random.default_rng(2)
    heard = [describe(gaussians(at_home(sound, options.data, rng))) for sound in sounds]
    for name, change in [("", as_fitted), (", without whitening", ablations["whitening"][1])]:
        report(
            f"  through a room and a phone{name}",
            by_distance(our_distances(textures, folds, change, heard)),
            labels,
        )


def cross_validated(textures, folds, labels):
    """Rank odd tracks with the number of feedback neighbours that suits even ones, and the reverse."""
    tries = []
    for neighbours in (0, 1, 3, 5, 8):
        with patch.object(space, "_FEEDBACK_NEIGHBOURS", neighbours):
            tries.append(by_distance(our_distances(textures, folds)))
    rankings = np.empty_like(tries[0])
    for half in (0, 1):
        rankings[half::2] = max(tries, key=lambda one: hits(one, labels)[1 - half :: 2, :5].mean())[half::2]
    return rankings


def real_microphones(folder):
    rows = labelled_queries(folder)
    paths = sorted((folder / "library").iterdir())
    segment = Segment.pack([analysed(decode_whole(path)) for path in paths], SEARCH.build_tables)
    found = [
        [paths[slot] in row["track"] for slot in ask(segment, gaussians(decode_whole(row["query"])))] for row in rows
    ]
    first, listed = np.mean([any(one[:1]) for one in found]), np.mean([any(one) for one in found])
    print(f"\n{len(rows)} real recordings, {len(paths)} clips: first {first:.0%}, in the top ten {listed:.0%}")


def main():
    options = music_arguments(__doc__).parse_args()
    examples = training.examples(options.data, options.music, options.cache, np.random.default_rng(0))

    paths = sorted((options.data / "genres/library").glob("*/*"))
    sounds, labels = [decode_whole(path) for path in paths], np.array([path.parent.name for path in paths])
    heading(f"genres, {len(paths)} clips")
    queries(sounds, labels, options.data)
    compare(paths, sounds, labels, [(training.fit(list(examples.values())), range(len(paths)))], options)

    paths = game_tracks(options.music)
    labels = np.array([path.parent.name for path in paths])
    heading(f"games, {len(paths)} tracks; each game's whitening unaware of it")
    folds = [
        (
            training.fit([one for path, one in examples.items() if path.parent.name != game]),
            np.flatnonzero(labels == game),
        )
        for game in np.unique(labels)
    ]
    compare(paths, [middle_minute(path, options.cache) for path in paths], labels, folds, options)
    real_microphones(options.data / "room")


if __name__ == "__main__":
    main()
