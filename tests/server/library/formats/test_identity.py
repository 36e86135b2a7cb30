import os

import mutagen
import pytest
from mutagen import apev2, id3

from humdinger.server.library.formats.identity import identify
from tests.product import save
from tests.server.library.tools import clip, ffmpeg

TITLE, ARTIST = "Группа крови ☂", "坂本九"
VORBIS = ("title", "artist")
FORMATS = {
    "a.mp3": ((), None),
    "a.flac": ((), VORBIS),
    "aac.m4a": ((), ("\xa9nam", "\xa9ART")),
    "alac.m4a": (("-c:a", "alac"), ("\xa9nam", "\xa9ART")),
    "a.ogg": ((), VORBIS),
    "a.opus": ((), VORBIS),
    "a.wav": ((), None),
    "a.aiff": ((), None),
    "a.wma": ((), ("Title", "Author")),
    "a.wv": ((), VORBIS),
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return save(tmp_path_factory.mktemp("source") / "source.flac", clip(0, seconds=2))


def entry(path):
    (only,) = identify(path, [], lambda: None)
    return only


@pytest.mark.parametrize("name", FORMATS)
def test_a_tagger_changes_the_tags_and_not_the_id(source, tmp_path, name):
    options, keys = FORMATS[name]
    file = ffmpeg(source, tmp_path / name, *options)
    before = entry(file)
    assert (before.title, before.artist, before.album) == (file.stem, None, None)
    tagged = mutagen.File(file)
    if tagged.tags is None:
        tagged.add_tags()
    if keys:
        tagged.update(dict(zip(keys, ([TITLE], [ARTIST]), strict=True)))
    else:
        for frame in (id3.TIT2(text=TITLE), id3.TPE1(text=ARTIST), id3.APIC(data=bytes(200_000))):
            tagged.tags.add(frame)
    tagged.save()
    after = entry(file.rename(tmp_path / f"moved{file.suffix.upper()}"))
    assert (after.track_id, after.title, after.artist) == (before.track_id, TITLE, ARTIST)


@pytest.mark.parametrize("name", ["a.mp3", "a.aac", "a.flac", "a.mp2"])
def test_appended_tags_are_not_sound(source, tmp_path, name):
    file = ffmpeg(source, tmp_path / name, "-id3v2_version", "0")
    ids = {entry(file).track_id}
    tag = apev2.APEv2()
    tag.update({"Title": TITLE, "Artist": ["One", "Two"], "Cover Art (Front)": bytes(range(256)) * 40})
    tag.save(file)
    for trailer in (b"", b"LYRICSBEGININD0000210000021LYRICS200", id3.MakeID3v1({"TIT2": id3.TIT2(text="Old")})):
        file.write_bytes(file.read_bytes() + trailer)
        ids.add(entry(file).track_id)
    assert len(ids) == 1
    assert (entry(file).title, entry(file).artist) == (TITLE, "One, Two")


def test_other_sound_is_another_track(source, tmp_path):
    other = clip(0, seconds=2).copy()
    other[-1] += 0.01
    assert entry(save(tmp_path / "other.flac", other)).track_id != entry(source).track_id


def test_odd_names_and_tags_stay_one_line_of_text(tmp_path):
    file = save(tmp_path / "a.flac", clip(0, seconds=2), artist=" two\nlines " + "x" * 1000)
    found = entry(file.rename(tmp_path / os.fsdecode(b"concat:caf\xe9 100%d.flac")))
    assert found.title == r"concat:caf\xe9 100%d"
    assert found.artist == ("two lines " + "x" * 1000)[:300]
