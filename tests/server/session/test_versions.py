"""A collector's folder: a song as a studio take, a copy of that, a faster edit and a cover, beside other songs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soxr

from humdinger.agent.demo import synthesis
from humdinger.server.library.indexing import indexer
from humdinger.server.library.indexing.comparing import Comparer, song_name
from humdinger.server.search import kinship
from humdinger.server.session.requests import answer
from humdinger.server.session.state import AppState
from humdinger.shared import messages as m
from humdinger.shared.settings import Settings
from tests.product import TUNE, arrangement, save, wait_for
from tests.server.library.tools import InlineWorker, Library, ffmpeg
from tests.server.watching import hum, streamed, watched

VERSIONS = ["cover.flac", "edit.flac", "studio.flac"]


def cover(title, seed):
    """In another key, on another instrument."""
    return synthesis.arrange(TUNE[title], seed)


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    library = Library(tmp_path_factory.mktemp("data"), music := tmp_path_factory.mktemp("collection"))
    sound = arrangement("Ode to Joy")
    studio = save(music / "studio.flac", sound, title="Ode to Joy", artist="A", album="First")
    ffmpeg(studio, music / "best of.mp3", "-b:a", "128k", "-metadata", "album=Best Of")
    save(music / "edit.flac", soxr.resample(sound[: len(sound) * 2 // 3], 1.04, 1), title="Track 3", artist="B")
    save(music / "cover.flac", cover("Ode to Joy", 21), title="02 Ode To Joy (Live)", artist="C")
    save(music / "namesake.flac", arrangement("Oh! Susanna"), title="Ode to Joy", artist="D")
    save(music / "green.flac", arrangement("Greensleeves"), title="Greensleeves", artist="E")
    save(music / "child.flac", cover("Greensleeves", 23), title="What Child Is This?", artist="F")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(indexer, "Worker", InlineWorker)
        library.index()
    return library


@pytest.fixture
def state(collection, tmp_path):
    """Its tracks are indexed, and not yet compared."""
    return AppState(Settings(data=shutil.copytree(collection.data, tmp_path / "data")), ())


def file_names(tracks):
    return sorted(Path(track.path).name for track in tracks)


def groups(state, versions=True):
    while (reply := answer(state, m.GetDuplicates(versions))).comparisons_left:
        assert not reply.groups
    return [(group.kind, file_names(each.track for each in group.files)) for group in reply.groups]


def test_copies_are_found_by_sound_edits_under_any_title_and_covers_by_their_tune(state):
    assert groups(state) == [("copies", ["best of.mp3", "studio.flac"]), ("versions", VERSIONS)]
    assert groups(state, versions=False) == [("copies", ["best of.mp3", "studio.flac"])]


@pytest.mark.parametrize(("title", "files"), [("Ode to Joy", VERSIONS), ("Greensleeves", ["child.flac", "green.flac"])])
def test_a_hum_that_fits_several_versions_gives_one_sure_result(state, title, files):
    groups(state)
    ranking = streamed(state, m.StartQuery("hum"), hum(title))
    leader, *others = ranking.results
    assert ranking.verdict == "match" and file_names([leader, *leader.versions]) == files
    assert not set(files) & set(file_names(others))
    assert sum(each.confidence for each in ranking.results) <= 1.001


def test_a_playlist_takes_one_version(state):
    groups(state)
    chosen = file_names(answer(state, m.GetPlaylist(["greensleeves"])).results)
    assert len(chosen) == 4 and len(set(chosen) & set(VERSIONS)) == 1


def test_a_wrong_copy_is_judged_again_when_the_method_changes(state, monkeypatch):
    before, ids = groups(state), {track.artist: track.id for track in state.snapshot.listing.tracks.values()}
    state.store.catalogue.database.rows("INSERT INTO copies VALUES (?, ?)", *sorted([ids["D"], ids["E"]]))
    assert ("copies", ["green.flac", "namesake.flac"]) in groups(state)
    monkeypatch.setattr(kinship, "METHOD", "a later one")
    assert groups(state) == before and ids["D"] in state.snapshot.listing.tracks


def test_a_server_compares_new_and_renamed_tracks_by_itself(collection, tmp_path):
    music = shutil.copytree(collection.music, tmp_path / "music")
    with watched(shutil.copytree(collection.data, tmp_path / "data"), music) as state:
        wait_for(lambda: len(state.snapshot.listing.songs) == 3, "the first versions")
        renamed = ffmpeg(music / "child.flac", tmp_path / "new.flac", "-c", "copy", "-metadata", "title=Greensleeves")
        renamed.replace(music / "child.flac")
        wait_for(lambda: len(state.snapshot.listing.songs) == 5, "the renamed cover")
        (music / "edit.flac").unlink()
        wait_for(lambda: len(state.snapshot.listing.songs) == 4, "the edit to go")


def test_a_mix_with_a_quiet_voice_stays_a_track_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(indexer, "Worker", InlineWorker)
    library, sound = Library(tmp_path / "data", tmp_path / "music"), arrangement("Silent Night")
    voice = np.resize(synthesis.hum(TUNE["Oh! Susanna"], 0, octave=0), len(sound))
    save(library.music / "instrumental.flac", sound / 2)
    save(library.music / "sung.flac", (sound + voice * sound.std() / voice.std() / 4) / 2)
    assert len(library.index().tracks) == 2
    comparer = Comparer(library.store, ())
    while comparer.waiting():
        comparer.compare_some()
    assert len(library.listing().tracks) == len(library.listing().songs) == 2


@pytest.mark.parametrize(
    "title", ["01 Satisfaction", "(I Can't Get No) Satisfaction", "SATISFACTION [Live]", "Satisfaction - 2002 Remaster"]
)
def test_remarks_are_no_part_of_a_songs_name(title):
    assert song_name(title) == song_name("Satisfaction") != song_name("(Untitled)") != ""
