import os
import re
import wave
import zlib
from contextlib import closing
from pathlib import Path

import mutagen
import pytest
from mutagen import apev2, id3

from humdinger.server.library.formats.identity import MusicFile, identify
from humdinger.server.library.indexing.worker import Worker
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


def entry(path, **settings):
    (only,) = identify(MusicFile(path, **settings), lambda: None)
    return only


@pytest.mark.parametrize("name", FORMATS)
def test_a_tagger_changes_the_tags_and_not_the_id(source, tmp_path, name):
    options, keys = FORMATS[name]
    file = ffmpeg(source, tmp_path / name, *options)
    before = entry(file)
    assert (before.tags.title, before.tags.artist, before.tags.album) == (file.stem, None, None)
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
    assert (after.track_id, after.tags.title, after.tags.artist) == (before.track_id, TITLE, ARTIST)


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
    assert (entry(file).tags.title, entry(file).tags.artist) == (TITLE, "One, Two")


def test_other_sound_is_another_track(source, tmp_path):
    other = clip(0, seconds=2).copy()
    other[-1] += 0.01
    assert entry(save(tmp_path / "other.flac", other)).track_id != entry(source).track_id


def test_odd_names_and_tags_stay_one_line_of_text(tmp_path):
    file = save(tmp_path / "a.flac", clip(0, seconds=2), artist=" two\nlines " + "x" * 1000)
    found = entry(file.rename(tmp_path / os.fsdecode(b"concat:caf\xe9 100%d.flac")))
    assert found.tags.title == r"concat:caf\xe9 100%d"
    assert found.tags.artist == ("two lines " + "x" * 1000)[:300]


@pytest.mark.parametrize("name", ["a.mka", "a.flac", "a.wv"])
def test_a_tag_that_is_not_utf_8_becomes_valid_text(source, tmp_path, name):
    file = ffmpeg(source, tmp_path / name, "-metadata", "title=cafXX")
    file.write_bytes(file.read_bytes().replace(b"cafXX", b"caf\xe9\xff"))
    assert entry(file).tags.title == "caf\ufffd\ufffd"


def test_the_id_of_a_sound_never_changes(tmp_path):
    """Taught hums and the history are stored under these ids."""
    with wave.open(str(file := tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(256)) * 100)
    assert entry(file).track_id == "70f0e5e52628"


def test_a_huge_title_or_picture_takes_little_memory(source, tmp_path):
    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    side = 10_000  # 400 MB once decoded.
    header, packer = 2 * side.to_bytes(4) + bytes([8, 6, 0, 0, 0]), zlib.compressobj(1)
    rows = b"".join(packer.compress(bytes(1 + 4 * side)) for _ in range(side)) + packer.flush()
    png = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    tags = id3.ID3(file := ffmpeg(source, tmp_path / "a.mp3"))
    tags.add(id3.TIT2(text="la " * 4_000_000, encoding=id3.Encoding.UTF8))
    tags.add(id3.APIC(data=png, mime="image/png"))
    tags.save()
    with closing(Worker()) as worker:
        (found,) = worker.run(identify, MusicFile(file))
        status = Path(f"/proc/{worker._process.pid}/status").read_text()
    assert found.tags.title == "la " * 100 and int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 200_000
