"""A listing that follows changes, on a catalogue of made-up tracks."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.server.library.formats.identity import Entry
from humdinger.server.library.indexing.indexer import Indexer
from humdinger.server.library.listing import Listing, file_of
from humdinger.server.library.storage.analysis import Analysis
from humdinger.server.library.storage.catalogue import Reading
from humdinger.server.library.storage.store import Store
from humdinger.server.search import likeness
from humdinger.shared.messages import Tags

_IDS = st.sampled_from("abcde")
_FILES = st.sampled_from(["1.flac", "2.mid", "in/3.flac", "in/4.flac"])
_STEPS = st.one_of(
    st.tuples(st.just("write"), _FILES, st.lists(_IDS, max_size=2)),
    st.tuples(st.just("add unread"), _FILES),
    st.tuples(st.just("delete"), _FILES),
    st.tuples(st.just("pair"), _IDS, _IDS),
    st.tuples(st.sampled_from(["unpair", "damage", "merge", "hide", "move"])),
)


class MadeUp:
    """Two folders, one inside the other. A file holds its tracks' ids; an empty one cannot be read."""

    def __init__(self, root):
        self.music, self.store = root / "music", Store(root / "data")
        self.rows = self.store.catalogue.database.rows
        self.rows("PRAGMA synchronous = OFF")
        (self.music / "in").mkdir(parents=True)
        for name in ("0.flac", "in/0.flac"):
            self.take("write", name, ["z"])

    def take(self, step, *details):
        match step, *details:
            case "write", name, track_ids:
                (self.music / name).write_text("".join(track_ids))
            case "add unread", name:
                (self.music / name).write_text("a")
            case "delete", name:
                (self.music / name).unlink(missing_ok=True)
            case "pair", *pair:
                insert = "INSERT OR IGNORE INTO copies SELECT a.id, b.id FROM tracks a, tracks b"
                self.rows(f"{insert} WHERE a.id = ? AND b.id = ? AND a.id < b.id", *pair)
            case ("unpair",):
                self.rows("DELETE FROM copies WHERE rowid = (SELECT min(rowid) FROM copies)")
            case ("damage",):
                self.rows("DELETE FROM segments WHERE rowid = (SELECT max(rowid) FROM segments)")
            case ("hide",):
                self.rows("UPDATE folders SET remembered_at = iif(remembered_at IS NULL, 0, NULL) WHERE id = 2")
                return
            case ("move",):
                self.rows("UPDATE folders SET path = CAST(path || '-moved' AS BLOB) WHERE id = 1")
                return
            case ("merge",):
                self.store.merge()
        for job in Indexer(self.store).survey([self.music, self.music / "in"], remember=True):
            if step == "write" and job.path == self.music / details[0]:
                self._read(job)

    def _read(self, job):
        track_ids = job.path.read_text()
        entries = [Entry(each, Tags(f"Title {each}"), float(place)) for place, each in enumerate(track_ids)]
        analyses = [Analysis(each, 1.0, {"likeness": {"vector": np.ones((1, 4), np.int8)}}) for each in track_ids]
        self.store.commit([Reading(job.file_id, job.found.stat_key, entries, None if entries else "is bad")], analyses)


def public(listing):
    return {name: value for name, value in vars(listing).items() if not name.startswith("_")}


def shelved(store):
    return [view.track_ids for view in store.views(likeness.SEARCH)]


@settings(max_examples=15)
@given(st.lists(_STEPS, min_size=4, max_size=12))
def test_following_changes_is_as_reading_afresh_and_leaves_the_earlier_listing_alone(steps):
    with tempfile.TemporaryDirectory() as root:
        library = MadeUp(Path(root))
        catalogue = library.store.catalogue
        listing, afresh = Listing(catalogue), Listing(catalogue)
        for step in steps:
            library.take(*step)
            later = Listing(catalogue, earlier=listing)
            assert public(listing) == public(afresh)
            listing, afresh = later, Listing(catalogue)
            assert public(listing) == public(afresh)
            assert shelved(library.store) == shelved(Store(Path(root) / "data"))
            assert not library.rows(
                "SELECT 1 FROM segments WHERE alive != (SELECT count(*) FROM analyses WHERE segment = name)"
            )


def test_what_has_not_changed_is_shared(tmp_path):
    library = MadeUp(tmp_path)
    before = Listing(library.store.catalogue)
    library.take("write", "1.flac", ["a"])
    after = Listing(library.store.catalogue, earlier=before)
    assert after.tracks["z"] is before.tracks["z"] and file_of(after.tracks["a"]) == library.music / "1.flac"
