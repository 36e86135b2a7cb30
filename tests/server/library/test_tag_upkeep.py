"""Tags and lyrics follow the files, and cost no analysis."""

import mutagen

from humdinger.server.library.formats import identity
from humdinger.server.library.indexing import reading
from humdinger.server.library.names import Names
from humdinger.shared.errors import UnreadableFileError
from tests.product import save
from tests.server.library.tools import InlineWorker, clip


def found(library, words):
    return [track.title for track in Names(library.store.catalogue, library.index()).search(words)]


def test_words_follow_the_tags_and_an_lrc_file(library):
    file = save(library.music / "Café.flac", clip(0), title="Old", lyrics="in the tag")
    assert found(library, "old") == found(library, "in the tag") == ["Old"]
    tags = mutagen.File(file)
    tags["title"] = "New"
    tags.save()
    assert (found(library, "old"), found(library, "new")) == ([], ["New"])
    (lrc := library.music / "cafe\u0301.LRC").write_text("[00:01.00]Déjà chanté", encoding="utf-16")
    assert found(library, "deja chante") == ["New"] and library.jobs == {"identify": 1}
    lrc.unlink()
    assert not found(library, "deja")
    file.unlink()
    assert not found(library, "new") and not library.store.catalogue.database.rows("SELECT * FROM names")


def test_tags_are_read_again_without_the_sound_and_once(library, monkeypatch):
    save(library.music / "a.flac", clip(0), date="1969")
    before = library.index().tracks
    library.store.catalogue.database.rows("UPDATE entries SET year = NULL")
    monkeypatch.setattr(reading, "_TAGS_VERSION", 1000)
    monkeypatch.delattr(identity, "_digest")
    assert library.index().tracks == before and library.jobs == {"identify": 1}
    library.index()
    assert not library.jobs


def test_a_track_stays_if_only_reading_its_tags_again_fails(library, monkeypatch):
    def fail(*_):
        raise UnreadableFileError("crashes the decoder")

    save(library.music / "a.flac", clip(0))
    before = library.index().tracks
    monkeypatch.setattr(reading, "_TAGS_VERSION", 1000)
    with monkeypatch.context() as patch:
        patch.setattr(InlineWorker, "run", fail)
        assert library.index().tracks == before
    assert not library.index().failures and not library.jobs
