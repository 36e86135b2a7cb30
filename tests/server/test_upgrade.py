"""What users stored with a released version opens, whole."""

import shutil

import mutagen
import pytest

from humdinger.server.library.indexing import indexer
from humdinger.server.library.names import Names
from humdinger.server.session.state import AppState
from humdinger.shared import messages as m
from humdinger.shared.settings import Settings
from tests.product import User, wait_for
from tests.server.library.tools import InlineWorker, Library, ffmpeg
from tests.server.released import RELEASES, unpacked
from tests.server.watching import hum, leader, played, streamed, taught, watched

pytestmark = pytest.mark.parametrize("release", RELEASES)


def test_a_paired_agent_finds_the_tracks_the_taught_hums_and_the_history(release, tmp_path, hums):
    unpacked(release, tmp_path)
    music, agent = tmp_path / "music", User(tmp_path / "agent")
    with User(tmp_path / "server").serving(music) as server:

        def ask(*arguments):
            return agent.json(*arguments, "--server", server.address)

        answers = ask(
            "query", music / "grace.mp3", *(hums[each] for each in ("Ode to Joy", "Für Elise", "Jingle Bells"))
        )
        assert [(each["verdict"], each["results"][0]["title"]) for each in answers] == [
            ("match", title) for title in ("Amazing Grace", "Ode to Joy", "Greensleeves", "Prelude in C#")
        ]
        assert [(each["path"], each["takes"]) for each in ask("teach", "--list")] == [
            (str(music / "greensleeves.mp3"), 2),
            (None, 1),
        ]
        assert sorted((each["agent"], each["path"], each["position_s"]) for each in ask("history")) == [
            ("hall", str(music / "grace.mp3"), 1.5),
            ("kitchen", str(music / "greensleeves.mp3"), 1.5),
        ]
    assert "ERROR" not in server.log.read_text()


def test_the_stored_index_is_upgraded_with_no_music_to_read_and_a_title_keeps_its_takes(release, tmp_path):
    state = AppState(Settings(data=unpacked(release, tmp_path)), ())
    assert (state.snapshot.listing.tracks_indexed, state.snapshot.listing.tracks_total) == (0, 3)
    state.store.upgrade(state.stop)
    state.refresh()
    assert state.snapshot.listing.tracks_indexed == 3
    assert leader(state, hum("Ode to Joy")).title == "Ode to Joy"
    assert streamed(state, m.StartTake(title="prelude in c#"), hum("Jingle Bells")).lessons[0].takes == 2
    assert streamed(state, m.StartTake(title="Prelude in C"), hum("Silent Night")).lessons[0].takes == 1


@pytest.mark.parametrize("has_run_since", [True, False])
def test_a_hum_taught_then_follows_its_recording(release, tmp_path, has_run_since):
    """By its sound, once this version has seen the index. If that was lost before, by its tags and its length."""
    data, old = unpacked(release, tmp_path), tmp_path / "music/greensleeves.mp3"
    if has_run_since:
        AppState(Settings(data=data), ())
    new = ffmpeg(old, old.with_name("new.flac"), *["-map_metadata", "-1"] * has_run_since)
    old.unlink()
    shutil.rmtree(data / "index")
    with watched(data, new.parent) as state:
        wait_for(lambda: str(new) in [track.path for track in taught(state)], "the hum to find the new file")
        assert played(state)[1].path == leader(state, hum("Für Elise")).path == str(new)


def test_stored_tracks_are_found_by_words_at_once_and_get_their_other_tags_without_an_analysis(release, tmp_path):
    library = Library(unpacked(release, tmp_path), tmp_path / "music")
    (before,) = Names(library.store.catalogue, library.listing()).search("grace")
    tags = mutagen.File(library.music / "grace.mp3", easy=True)
    tags.update({"date": "1779", "genre": "Hymn"})
    tags.save()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(indexer, "Worker", InlineWorker)
        after = library.index().tracks[before.id]
    assert (after.year, after.genre) == (1779, "Hymn") and library.jobs == {"identify": 3}
