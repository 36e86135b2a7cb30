import os

import pytest

from humdinger.server.library.stat_key import stat_key_of
from humdinger.server.library.storage import store
from tests.server.library.tools import album


def flip(file, offset):
    content = bytearray(file.read_bytes())
    content[offset] ^= 0xFF
    file.write_bytes(content)


def decay(library, file, offset):
    """Damage, over eight days, that leaves no trace in the file's dates."""
    flip(file, offset)
    update = "UPDATE segments SET checked_stamp = ?, checked_at = checked_at - 8 * 86400 WHERE name = ?"
    library.store.catalogue.database.rows(update, stat_key_of(file.stat()), file.name)


@pytest.mark.parametrize("damage", [os.unlink, lambda file: os.truncate(file, 100), lambda file: flip(file, -9)])
def test_a_damaged_segment_is_noticed_admitted_and_rebuilt(library, damage):
    (file,) = album(library.music, 1)
    library.index()
    others = library.segments("melody")
    damage(*library.segments("recording"))
    assert library.recognise(file) is None
    assert (library.listing().tracks_indexed, library.listing().tracks_total) == (0, 1)
    assert library.index().tracks_indexed == 1
    assert library.recognise(file).title == "0" and library.segments("melody") == others


def test_decay_is_found_by_a_thorough_check_or_when_the_header_fails(library):
    (file,) = album(library.music, 1)
    library.index()
    library.store = store.Store(library.data)
    decay(library, *library.segments("recording"), 0)
    decay(library, *library.segments("likeness"), -1)
    assert library.recognise(file) is None
    (track_id,) = library.listing().tracks
    assert library.store.catalogue.versions(track_id).keys() == {"melody", "likeness"}
    library.store.check(thoroughly=True)
    assert library.store.catalogue.versions(track_id).keys() == {"melody"}


def test_a_thorough_check_reads_only_so_much_and_the_next_goes_on(library, monkeypatch):
    monkeypatch.setattr(store, "_CHECK_AT_ONCE_BYTES", 1)
    album(library.music, 1)
    library.index()
    (track_id,) = library.listing().tracks
    for segment in library.segments():
        decay(library, segment, -1)
    for left in (2, 1, 0):
        library.store.check(thoroughly=True)
        assert len(library.store.catalogue.versions(track_id)) == left


def test_merging_keeps_segments_few_and_does_not_launder_decay(library, monkeypatch):
    monkeypatch.setattr(store, "_MERGE_FAN", 3)
    files = []
    for number in range(3):
        files += album(library.music, 1, first=number)
        library.index()
        if number == 0:
            decay(library, *library.segments("likeness"), -1)
    assert len(library.segments()) == 3
    assert [library.recognise(file).title for file in files] == ["0", "1", "2"]
    assert library.listing().tracks_indexed == 2
    assert library.index().tracks_indexed == 3


def test_what_a_crash_left_is_swept_away(library):
    album(library.music, 1)
    library.index()
    before = library.segments()
    before[0].with_name("melody-unfinished.segment").write_bytes(b"half")
    library.index()
    assert library.segments() == before
