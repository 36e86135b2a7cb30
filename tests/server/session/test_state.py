import shutil
from contextlib import contextmanager

import pytest

from humdinger.agent.demo import synthesis
from humdinger.server.commands.index import index_with_progress
from humdinger.server.library.indexing import indexer
from humdinger.server.library.storage.store import Store
from humdinger.server.personal.lessons import titled_tune
from humdinger.server.session.requests import answer
from humdinger.server.session.state import AppState
from humdinger.shared import messages as m
from humdinger.shared.decoding import decode_whole
from humdinger.shared.errors import LibraryError
from humdinger.shared.features.stream import FeatureWriter
from humdinger.shared.settings import Settings
from tests.product import TUNE, save, wait_for
from tests.server.library.tools import InlineWorker, album, ffmpeg


@pytest.fixture
def keeping(tmp_path, monkeypatch):
    monkeypatch.setattr(indexer, "Worker", InlineWorker)

    @contextmanager
    def keep(*folders, data=tmp_path / "data", rescan_s=0.05):
        state = AppState(Settings(data=data, rescan_s=rescan_s), folders)
        threads = state.keep_up_to_date()
        try:
            yield state
        finally:
            state.stop.set()
            for thread in threads:
                thread.join()

    return keep


def status(state):
    return answer(state, m.GetStatus())


def await_tracks(state, count):
    wait_for(lambda: status(state).tracks_indexed == status(state).tracks_total == count, f"{count} tracks")


def test_changes_are_picked_up_and_logged_once(keeping, tmp_path, caplog):
    (music := tmp_path / "music").mkdir()
    with keeping(music) as state:
        assert "No music in" in wait_for(lambda: state.problem, "the complaint")
        assert status(state).folders == [m.Folder(str(music), 0, 0)]
        (music / "bad.mp3").touch()
        album(music)
        await_tracks(state, 2)
        wait_for(lambda: state.problem is None and "bad.mp3" in caplog.text, "the log")
        music.rename(tmp_path / "away")
        wait_for(lambda: status(state).folders == [m.Folder(str(music), 2, 2)], "the folder to be offline")
    assert caplog.text.count("bad.mp3") == 1


def test_a_new_album_is_seen_long_before_the_next_look(keeping, tmp_path, monkeypatch):
    monkeypatch.setattr("humdinger.server.session.state._SHORTEST_RESCAN_S", 600)
    album(tmp_path / "music/artist", 1)
    album(tmp_path / "new", 1, first=1)
    with keeping(tmp_path / "music", rescan_s=None) as state:
        await_tracks(state, 1)
        (tmp_path / "new").rename(tmp_path / "music/artist/new")
        await_tracks(state, 2)


def test_a_lesson_leaves_the_listing_and_the_indexes_as_they_are(tmp_path):
    state = AppState(Settings(data=tmp_path / "data"), ())
    before = state.snapshot
    hum = decode_whole(save(tmp_path / "hum.flac", synthesis.hum(TUNE["Greensleeves"], 0)))
    state.lessons.add(tune := titled_tune("Mine"), FeatureWriter().push(hum).pitch)
    state.refresh()
    assert state.snapshot.names.having("mine") == [tune]
    assert state.snapshot.listing is before.listing and state.snapshot.likeness is before.likeness


def test_a_new_library_does_not_pass_for_an_empty_one(keeping, tmp_path, monkeypatch):
    album(tmp_path / "music")
    monkeypatch.setattr(AppState, "_keep_indexing", lambda state: None)  # As during a long scan.
    with keeping(tmp_path / "music") as state:
        assert status(state).tracks_indexed < status(state).tracks_total


@pytest.mark.parametrize("named", [True, False])
def test_a_folder_indexed_beside_the_server_is_served_and_a_private_one_is_not(keeping, tmp_path, named):
    for number, name in enumerate(("own", "private", "added")):
        album(tmp_path / name, 1, first=number)
    with keeping(*[tmp_path / "own"] * named) as state:
        for name in ("private", "added"):
            index_with_progress(Store(tmp_path / "data"), [tmp_path / name], (), remember=name == "added")
        await_tracks(state, 1 + named)
        assert {track.title for track in state.snapshot.listing.tracks.values()} == {"2", *"0" * named}


def test_indexing_outlives_a_fault_and_says_what_it_is(keeping, tmp_path, monkeypatch):
    def fail(*_):
        raise LibraryError("The disk is full.")

    album(tmp_path / "music", 1)
    monkeypatch.setattr(Store, "commit", (commit := Store.commit) and fail)
    with keeping(tmp_path / "music") as state:
        assert wait_for(lambda: status(state).problem, "the problem") == "The disk is full."
        monkeypatch.setattr(Store, "commit", commit)
        await_tracks(state, 1)
        wait_for(lambda: not state.problem, "the problem to clear")


def test_what_users_made_survives_a_move_a_retag_a_backup_and_a_lost_index(keeping, tmp_path):
    (file,) = album(music := tmp_path / "music", 1)
    hum = decode_whole(save(tmp_path / "hum.flac", synthesis.hum(TUNE["Greensleeves"], 0)))
    with keeping(music) as state:
        await_tracks(state, 1)
        (track,) = state.snapshot.listing.tracks.values()
        state.lessons.add(track, FeatureWriter().push(hum).pitch)
        state.history.record(m.Play("kitchen", track, 0, 4, 0, 1e9, ended=True), None)
        token = state.access.pair_by_code(state.access.invite().code, "laptop", "here")
    ffmpeg(file, music / "new/name.flac", "-c", "copy", "-metadata", "title=Retagged")
    file.unlink()
    for name, left_out in (("whole", ()), ("personal-only", ("index",))):
        restored = shutil.copytree(tmp_path / "data", tmp_path / name, ignore=shutil.ignore_patterns(*left_out))
        InlineWorker.jobs.clear()
        with keeping(music, data=restored) as again:
            wait_for(lambda: again.snapshot.names.having("Retagged"), "the new tags")
            assert InlineWorker.jobs["analyse"] == len(left_out)
            assert answer(again, m.GetLessons()).lessons[0].track.title == "Retagged"
            assert answer(again, m.GetHistory()).plays[0].track.title == "Retagged"
            assert again.access.client_id(token) and again.access.fingerprint == state.access.fingerprint
