import pytest

from humdinger.server.commands.index import index_with_progress
from humdinger.server.library.storage.store import Store
from humdinger.server.library.watcher import LibraryWatcher
from humdinger.shared import messages as m
from humdinger.shared.errors import LibraryError
from tests.product import wait_for
from tests.server.library.tools import album
from tests.server.watching import await_tracks, status, watched


def test_changes_are_picked_up_and_logged_once(tmp_path, caplog):
    (music := tmp_path / "music").mkdir()
    with watched(tmp_path / "data", music) as state:
        assert "No music in" in wait_for(state.problems.first, "the complaint")
        assert status(state).folders == [m.Folder(str(music), 0, 0)]
        (music / "bad.mp3").touch()
        album(music)
        await_tracks(state, 2)
        wait_for(lambda: state.problems.first() is None and "bad.mp3" in caplog.text, "the log")
        music.rename(tmp_path / "away")
        wait_for(lambda: status(state).folders == [m.Folder(str(music), 2, 2)], "the folder to be offline")
    assert caplog.text.count("bad.mp3") == 1


def test_a_new_album_is_seen_long_before_the_next_look(tmp_path, monkeypatch):
    monkeypatch.setattr("humdinger.server.library.watcher._SHORTEST_RESCAN_S", 600)
    album(tmp_path / "music/artist", 1)
    album(tmp_path / "new", 1, first=1)
    with watched(tmp_path / "data", tmp_path / "music", rescan_s=None) as state:
        await_tracks(state, 1)
        (tmp_path / "new").rename(tmp_path / "music/artist/new")
        await_tracks(state, 2)


def test_a_new_library_does_not_pass_for_an_empty_one(tmp_path, monkeypatch):
    album(tmp_path / "music")
    monkeypatch.setattr(LibraryWatcher, "_keep_indexing", lambda *_: None)  # As during a long scan.
    with watched(tmp_path / "data", tmp_path / "music") as state:
        assert status(state).tracks_indexed < status(state).tracks_total


@pytest.mark.parametrize("named", [True, False])
def test_a_folder_indexed_beside_the_server_is_served_and_a_private_one_is_not(tmp_path, named):
    for number, name in enumerate(("own", "private", "added")):
        album(tmp_path / name, 1, first=number)
    with watched(tmp_path / "data", *[tmp_path / "own"] * named) as state:
        for name in ("private", "added"):
            index_with_progress(Store(tmp_path / "data"), [tmp_path / name], (), remember=name == "added")
        await_tracks(state, 1 + named)
        assert {track.title for track in state.snapshot.listing.tracks.values()} == {"2", *"0" * named}


def test_indexing_outlives_a_fault_and_says_what_it_is(tmp_path, monkeypatch):
    def fail(*_):
        raise LibraryError("The disk is full.")

    album(tmp_path / "music", 1)
    monkeypatch.setattr(Store, "commit", (commit := Store.commit) and fail)
    with watched(tmp_path / "data", tmp_path / "music") as state:
        assert wait_for(lambda: status(state).problem, "the problem") == "The disk is full."
        monkeypatch.setattr(Store, "commit", commit)
        await_tracks(state, 1)
        wait_for(lambda: not state.problems.first(), "the problem to clear")
