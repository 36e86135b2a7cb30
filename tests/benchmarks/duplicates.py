"""Precision and recall of copies and versions, on synthetic relatives of real recordings, among all of `records`.

The relatives join a copy of the index as files without sound, and are then judged by the product's own steps.
"""

import csv
import shutil
import tempfile
import time
from itertools import combinations
from pathlib import Path

from humdinger.server.library.formats.identity import Entry
from humdinger.server.library.indexing.comparing import Comparer, song_name
from humdinger.server.library.indexing.indexer import Indexer
from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.analysis import Analysis
from humdinger.server.library.storage.catalogue import Reading
from humdinger.server.library.storage.store import Store
from humdinger.server.search.melody.embedding import with_embedding
from humdinger.shared.messages import Tags
from tests.benchmarks.data import arguments
from tests.benchmarks.relatives import COPIES, EDITS, MIXES, relative, sources


def add_relatives(store, folder, wanted, options):
    """Store a relative for each pair of a kind and a file. Its id and its title are its place in `wanted`."""
    folder.mkdir()
    for number in range(len(wanted)):
        (folder / f"{number}.flac").touch()
    readings, analyses = [], []
    for job in Indexer(store).survey([folder], remember=True):
        kind, file = wanted[int(job.path.stem)]
        made = relative(file, kind, options.data, options.cache)
        arrays = {"recording": {"peaks": made["peaks"]}, "melody": with_embedding(made)}
        readings.append(Reading(job.file_id, job.found.stat_key, [Entry(job.path.stem, Tags(f"r{job.path.stem}"))]))
        analyses.append(Analysis(job.path.stem, len(made["peaks"]), arrays))
    store.commit(readings, analyses)


def report(name, kinds, right, found, is_allowed):
    """`right` has each kind's true pairs. Of the pairs that were `found`, those that are not allowed are wrong."""
    for kind in kinds:
        print(f"  {kind}: {sum(pair in found for pair in right[kind])} of {len(right[kind])}")
    pairs = [pair for kind in kinds for pair in right[kind]]
    wrong = sum(not is_allowed(pair) for pair in found)
    recall = sum(pair in found for pair in pairs) / len(pairs)
    print(f"{name}: precision {1 - wrong / len(found):.1%} ({wrong} of {len(found)} wrong), recall {recall:.1%}")


def main():
    parser = arguments(__doc__)
    parser.add_argument("records", type=Path, help="the folder `records`")
    parser.add_argument("indexed", type=Path, help="a data folder that has indexed its library; it is not changed")
    parser.add_argument("cache", type=Path, help="where the relatives are kept between runs")
    parser.add_argument("--half", choices=["train", "test"], default="test")
    parser.add_argument("--count", type=int, default=60, help="how many relatives of each kind")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    with (options.records / "tracks.csv").open(newline="") as file:
        rows = {options.records.resolve() / row["track"]: row for row in csv.DictReader(file)}
    wanted = [
        (kind, options.records.resolve() / row["track"])
        for kind, chosen in sources(rows.values(), options.half, options.count).items()
        for row in chosen
    ]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(options.indexed / "index", Path(scratch, "index"))
        store = Store(Path(scratch))
        entries = "SELECT folders.path || '/' || files.path, track FROM entries, files, folders"
        entries += " WHERE (files.id, folders.id) = (file, folder)"
        id_of = {Path(path): track_id for path, track_id in store.catalogue.database.rows(entries)}
        add_relatives(store, Path(scratch, "relatives"), wanted, options)
        began_s, comparer = time.process_time(), Comparer(store, ())
        while comparer.waiting():
            comparer.compare_some()
        print(f"{len(id_of) + len(wanted):,} tracks compared in {time.process_time() - began_s:.1f} s of CPU")
        listing = Listing(store.catalogue)

    # Some songs are in `records` twice. A pair is of one song if the set's own titles say so.
    row_of = {id_of[path]: row for path, row in rows.items() if path in id_of}
    row_of |= {str(number): rows[file] for number, (_, file) in enumerate(wanted)}
    right = {kind: [] for kind, _ in wanted}
    for number, (kind, file) in enumerate(wanted):
        right[kind].append(frozenset([str(number), id_of[file]]))
    by_leader = {}
    for track_id, leader in listing.leaders.items():
        by_leader.setdefault(leader, []).append(track_id)

    def pairs_in(groups):
        pairs = (frozenset(pair) for group in groups for pair in combinations(group, 2))
        return {pair for pair in pairs if all(each in row_of and row_of[each]["half"] == options.half for each in pair)}

    def is_one_song(pair):
        first, second = (row_of[each] for each in pair)
        return first is second or song_name(first["title"]) == song_name(second["title"]) != ""

    copies = pairs_in(by_leader.values())
    songs = ([each for leader in song for each in by_leader[leader]] for song in set(listing.songs.values()))
    versions = pairs_in(songs) - copies
    altered = {str(number) for number, (kind, _) in enumerate(wanted) if kind not in COPIES}
    report("copies", COPIES, right, copies, lambda pair: is_one_song(pair) and not pair & altered)
    report("edits and other speeds", EDITS, right, versions, is_one_song)
    report("mixes, as versions", MIXES, right, versions, is_one_song)
    for pair in copies | versions:
        if not is_one_song(pair) or (pair in copies and pair & altered):
            names = (
                wanted[int(each)][0] if each in altered else "{track} {artist}: {title}".format(**row_of[each])
                for each in pair
            )
            print("wrong copy:" if pair in copies else "wrong version:", " | ".join(names))


if __name__ == "__main__":
    main()
