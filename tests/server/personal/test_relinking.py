"""What users made finds its track again, whatever has become of the file and of the index."""

import shutil
from pathlib import Path

import pytest

from humdinger.server.library.storage import catalogue
from humdinger.server.session.handlers import open_stream
from humdinger.server.session.requests import answer
from humdinger.shared import messages as m
from tests.product import save, wait_for
from tests.server.library.tools import InlineWorker, clip, ffmpeg
from tests.server.watching import await_tracks, hum, leader, played, streamed, taught, watched

OWN_WAY = "Für Elise"
"""What the user hums for the track: nothing like it, so only teaching can find it."""


@pytest.fixture
def master(tmp_path):
    return save(tmp_path / "master.flac", clip(0, 12))


def teach_and_play(data, file):
    with watched(data, file.parent) as state:
        await_tracks(state, 1)
        (track,) = state.snapshot.listing.tracks.values()
        state.history.record(m.Play("kitchen", track, 0, 4, 0, 1e9, ended=True), None)
        streamed(state, m.StartTake(track.id), hum(OWN_WAY))
        return state


def await_link(state, file):
    wait_for(lambda: [track.path for track in taught(state)] == [str(file)], f"the hum to belong to {file}")
    assert taught(state) == played(state) and not taught(state)[0].orphaned
    assert leader(state, hum(OWN_WAY, 1)).path == str(file)


@pytest.mark.parametrize("left_out", [(), ("index",)])
def test_it_survives_a_move_a_retag_and_a_backup(tmp_path, master, left_out):
    old = ffmpeg(master, tmp_path / "music/old.flac")
    before = teach_and_play(tmp_path / "data", old)
    token = before.access.pair_by_code(before.access.invite().code, "laptop", "here")
    new = ffmpeg(old, tmp_path / "music/new/name.flac", "-c", "copy", "-metadata", "title=Retagged")
    old.unlink()
    restored = shutil.copytree(tmp_path / "data", tmp_path / "restored", ignore=shutil.ignore_patterns(*left_out))
    InlineWorker.jobs.clear()
    with watched(restored, old.parent) as state:
        await_link(state, new)
        assert InlineWorker.jobs["analyse"] == len(left_out) and taught(state)[0].title == "Retagged"
        assert state.access.client_id(token) and state.access.fingerprint == before.access.fingerprint


@pytest.mark.parametrize("then", ["a month passes", "the index is deleted"])
def test_it_follows_a_recording_from_one_encoding_to_the_next(tmp_path, master, monkeypatch, then):
    data, old = tmp_path / "data", ffmpeg(master, tmp_path / "music/old.mp3")
    teach_and_play(data, old)
    monkeypatch.setattr(catalogue, "_KEEP_MISSING_S", -1)
    for name in ("renamed.flac", "again.ogg"):
        old.unlink()
        old = ffmpeg(master, old.with_name(name), "-af", "adelay=700:all=1")
        if then == "the index is deleted":
            shutil.rmtree(data / "index")
        with watched(data, old.parent) as state:
            wait_for(lambda: state.store.catalogue.database.rows("SELECT count(*) FROM tracks") == [(1,)], "tidying")
            await_link(state, old)


def test_a_file_that_was_still_being_copied_keeps_it(tmp_path):
    whole = ffmpeg(save(tmp_path / "long.flac", clip(0, 24)), tmp_path / "song.mp3").read_bytes()
    (file := tmp_path / "music/song.mp3").parent.mkdir()
    file.write_bytes(whole[: len(whole) // 4])
    teach_and_play(tmp_path / "data", file)
    file.write_bytes(whole)
    with watched(tmp_path / "data", file.parent) as state:
        wait_for(lambda: taught(state)[0].duration_s > 20, "the whole file")
        await_link(state, file)


def test_an_orphan_answers_by_its_title_and_takes_no_namesake_until_its_recording_is_back(tmp_path, master):
    old = ffmpeg(master, tmp_path / "music/Song.mp3")
    teach_and_play(tmp_path / "data", old)
    old.unlink()
    save(tmp_path / "music/Song.flac", clip(1, 12))
    with watched(tmp_path / "data", old.parent) as state:
        wait_for(lambda: state.snapshot.names.at_path("Song.flac"), "the namesake")
        assert [(track.orphaned, track.path) for track in taught(state) + played(state)] == [(True, str(old))] * 2
        found = leader(state, hum(OWN_WAY, 1))
        assert (found.title, found.orphaned, found.path) == ("Song", True, None)
        assert streamed(state, m.StartTake(found.id), hum(OWN_WAY, 2)).lessons[0].takes == 2

        await_link(state, Path(shutil.copy(master, old.with_name("back.flac"))))
        assert answer(state, m.Forget("back")).lessons[0].takes == 2 and not taught(state)


def test_a_track_of_a_folder_that_another_server_has_is_no_orphan(tmp_path, master):
    teach_and_play(tmp_path / "data", ffmpeg(master, tmp_path / "music/song.flac"))
    with watched(tmp_path / "data", save(tmp_path / "other/1.flac", clip(1)).parent) as state:
        await_tracks(state, 1)
        assert not taught(state)[0].orphaned and not leader(state, hum(OWN_WAY, 1))


def test_a_signature_goes_with_the_last_hum_or_play_of_its_track(tmp_path, master):
    state = teach_and_play(tmp_path / "data", ffmpeg(master, tmp_path / "music/song.flac"))
    counts = []
    for request in (m.GetStatus(), m.Forget("song"), m.ClearHistory()):
        answer(state, request)
        counts += state.history._rows("SELECT count(*) FROM signatures")[0]
    assert counts == [1, 1, 0]


def test_a_take_is_confirmed_though_its_file_was_replaced_while_it_was_hummed(tmp_path, master):
    old = ffmpeg(master, tmp_path / "music/old.mp3")
    with watched(tmp_path / "data", old.parent) as state:
        await_tracks(state, 1)
        take = open_stream(state, m.StartTake("old"))
        take.push(hum(OWN_WAY))
        new = master.rename(old.with_name("new.flac"))
        old.unlink()
        wait_for(lambda: [track.path for track in state.snapshot.listing.tracks.values()] == [str(new)], "the new file")
        assert [(each.track.path, each.takes) for each in take.finish().lessons] == [(str(new), 1)]
