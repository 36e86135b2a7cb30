"""How often the nearest tracks share a genre: ours, the paper's method and Musly.

Needs `pip install pymusly`. Every figure leaves the query's own track out, except the real microphones'.
"""

import csv
import tempfile
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pymusly

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.likeness import SEARCH, space
from humdinger.server.search.likeness.embedding import shipped_whitening
from humdinger.server.search.likeness.texture import describe
from humdinger.server.search.segment import Segment
from humdinger.server.training.corpora import middle_minute
from humdinger.server.training.whitening import at_home, at_noisy_home
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import RATE_HZ
from tests.benchmarks import likeness_paper as paper
from tests.benchmarks.data import arguments, labelled_queries
from tests.benchmarks.likeness_data import MUSLY_RATE_HZ, analysed, at_8_khz, gaussians

VOTERS = 5
"""The paper's 30 would be three times the size of a genre here."""
HOME_DRAWS = 3
_RANKED = 100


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


def paper_terms(records):
    """(4, tracks, tracks)."""
    pieces = [paper.piece(one) for one in records]
    terms = np.ones((4, len(pieces), len(pieces)))
    for a, b in combinations(range(len(pieces)), 2):
        terms[:, a, b] = terms[:, b, a] = paper.distances(pieces[a], pieces[b])
    return terms


def musly_distances(paths):
    jukebox = pymusly.MuslyJukebox()
    with tempfile.TemporaryDirectory() as cache:
        sounds = (middle_minute(path, Path(cache), MUSLY_RATE_HZ) for path in paths)
        tracks = [jukebox.track_from_audiodata(sound.tolist()) for sound in sounds]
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


def our_distances(textures, whitening):
    vectors = np.array([whitening.apply(texture) for texture in textures])
    library, distances = space.LikenessSpace([vectors], np.arange(len(vectors))), np.ones((len(vectors),) * 2)
    for slot, point in enumerate(library.points_of(vectors)):
        rows, likeness = zip(*islice(library.ranking(point, np.array([slot])), _RANKED), strict=True)
        distances[slot, list(rows)] = 1 - np.array(likeness)
    return distances


def methods(paths):
    """Each method's name, and its distances."""
    yield "Musly", musly_distances(paths)
    textures, whitening = [describe(gaussians(decode_whole(path))) for path in paths], shipped_whitening()
    for name, (context, used) in {
        "ours": (nullcontext(), whitening),
        "  without smoothing": (patch.object(space, "_LEAST_PULL", np.inf), whitening),
        "  without whitening": (nullcontext(), replace(whitening, nuisances=whitening.nuisances[:0])),
        "  without query expansion": (patch.object(space, "_FEEDBACK_NEIGHBOURS", 0), whitening),
        "  without local scaling": (patch.object(space, "_SMALLEST_SCALE", 4), whitening),
    }.items():
        with context:
            yield name, our_distances(textures, used)


def quadrants(records):
    """Precision at 5 by any shared genre, among other artists only."""
    with (records / "tracks.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if "/quadrants/" in row["track"]]
    genres = [set(row["genres"].split("|")) - {""} for row in rows]
    shares_genre = np.array([[not first.isdisjoint(second) for second in genres] for first in genres])
    artists, is_test = np.array([row["artist"] for row in rows]), np.array([row["half"] == "test" for row in rows])
    is_own = artists[:, None] == artists
    print(f"\nquadrants, precision at 5: all {len(rows)} clips, and the {is_test.sum()} of the test half as queries")
    print(f"{'chance':52} {100 * shares_genre[~is_own].mean():8.1f}")
    for name, distances in methods([records / row["track"] for row in rows]):
        right = np.take_along_axis(shares_genre, np.argsort(np.where(is_own, np.inf, distances))[:, :5], axis=1)
        print(f"{name:52} {100 * right.mean():8.1f} {100 * right[is_test].mean():8.1f}", flush=True)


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
    parser = arguments(__doc__)
    parser.add_argument("records", type=Path, help="the folder `records`")
    options = parser.parse_args()
    paths = sorted((options.data / "genres/library").glob("*/*"))
    sounds, labels = [decode_whole(path) for path in paths], np.array([path.parent.name for path in paths])
    heading(f"genres, {len(paths)} clips")
    queries(sounds, labels, options.data)
    report("Harb and Chen", by_distance(paper_terms(list(map(gaussians, sounds))).mean(axis=0)), labels)
    for name, distances in methods(paths):
        report(name, by_distance(distances), labels)
    real_microphones(options.data / "room")
    quadrants(options.records)


if __name__ == "__main__":
    main()
