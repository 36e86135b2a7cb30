"""Tags and lyrics, as real taggers write them."""

import mutagen
import pytest
from msgspec.structs import replace
from mutagen import id3
from mutagen.mp4 import MP4FreeForm

from humdinger.server.library.formats.lyrics import sung_words
from humdinger.shared.messages import Tags
from tests.server.library.formats.test_identity import entry, source
from tests.server.library.tools import ffmpeg

__all__ = ["source"]

RECORDING, RELEASE, FIRST, SECOND = (f"{digit * 8}-0000-4000-8000-{digit * 12}" for digit in "abcd")
EXPECTED = Tags("Title", "A feat. B", "Album", "A", 3, 2, 1969, "Rock", RECORDING, RELEASE, (FIRST, SECOND))
LYRICS = "la la\nlo"
VORBIS = {
    **{"title": "Title", "artist": "A feat. B", "artists": ["A", "B"], "album": "Album", "albumartist": "A"},
    **{"tracknumber": "03", "discnumber": "2/2", "date": "1969-09-26", "genre": "Rock", "lyrics": LYRICS},
    **{"musicbrainz_trackid": RECORDING, "musicbrainz_albumid": RELEASE, "musicbrainz_artistid": [FIRST, SECOND]},
}
APE_NAMES = {"albumartist": "Album Artist", "tracknumber": "Track", "discnumber": "Disc", "date": "Year"}
MP4 = {
    **{"\xa9nam": "Title", "\xa9ART": "A feat. B", "\xa9alb": "Album", "aART": "A", "trkn": [(3, 12)]},
    **{"disk": [(2, 2)], "\xa9day": "1969-09-26T07:00:00Z", "\xa9gen": "Rock", "\xa9lyr": LYRICS},
    **{
        f"----:com.apple.iTunes:MusicBrainz {name} Id": [MP4FreeForm(each.encode()) for each in ids]
        for name, ids in (("Track", [RECORDING]), ("Album", [RELEASE]), ("Artist", [FIRST, SECOND]))
    },
}
ASF = {
    **{"Title": "Title", "Author": "A feat. B", "WM/AlbumTitle": "Album", "WM/AlbumArtist": "A", "WM/Year": "1969"},
    **{"WM/TrackNumber": "3", "WM/PartOfSet": "2/2", "WM/Genre": "Rock", "WM/Lyrics": LYRICS},
    **{"MusicBrainz/Track Id": RECORDING, "MusicBrainz/Album Id": RELEASE, "MusicBrainz/Artist Id": [FIRST, SECOND]},
}
ID3 = [
    *(id3.TIT2(text="Title"), id3.TPE1(text="A feat. B"), id3.TALB(text="Album"), id3.TPE2(text="A")),
    *(id3.TRCK(text="3/12"), id3.TPOS(text="2"), id3.TDRC(text="1969-09-26"), id3.TCON(text="(17)")),
    *(id3.UFID(owner="http://musicbrainz.org", data=RECORDING.encode()), id3.USLT(lang="eng", text=LYRICS)),
    *(id3.TXXX(desc="MusicBrainz Album Id", text=RELEASE), id3.TXXX(desc="ARTISTS", text=["A", "B"])),
    id3.TXXX(desc="MusicBrainz Artist Id", text=[FIRST, SECOND]),
]


def tagged(file, tags):
    audio = mutagen.File(file)
    if audio.tags is None:
        audio.add_tags()
    audio.update(tags if isinstance(tags, dict) else {frame.HashKey: frame for frame in tags})
    audio.save()
    return file


@pytest.mark.parametrize(
    ("suffix", "tags"),
    [
        *((suffix, VORBIS) for suffix in ("flac", "ogg", "opus")),
        *((suffix, ID3) for suffix in ("mp3", "wav", "aiff")),
        ("wv", {APE_NAMES.get(name, name): value for name, value in VORBIS.items()}),
        ("m4a", MP4),
        ("wma", ASF),
    ],
)
def test_every_tag_in_every_format(source, tmp_path, suffix, tags):
    found = entry(tagged(ffmpeg(source, tmp_path / f"a.{suffix}"), tags))
    in_order = tuple(sorted(found.tags.musicbrainz_artist_ids))  # ASF keeps a second value in another place.
    assert (replace(found.tags, musicbrainz_artist_ids=in_order), found.lyrics) == (EXPECTED, LYRICS)


def test_numbers_and_ids_that_are_none_are_left_out(source, tmp_path):
    odd = {"tracknumber": "A1", "discnumber": "9" * 30, "date": "0000", "musicbrainz_trackid": "unknown"}
    assert entry(tagged(ffmpeg(source, tmp_path / "a.flac"), odd)).tags == Tags("a")


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac"])
def test_of_two_blocks_the_current_one_counts_and_the_other_fills_gaps(source, tmp_path, suffix):
    if suffix == "flac":
        file = tagged(ffmpeg(source, tmp_path / "a.flac"), {"title": "Right", "artist": ["One", "Two"]})
        stale = id3.ID3()
        stale.add(id3.TIT2(text="Track 01"))
        stale.add(id3.TPE1(text="Unknown Artist"))
        stale.save(file)
    else:
        file = ffmpeg(source, tmp_path / f"a.{suffix}", "-metadata", "title=Track 01", "-metadata", "author=Nobody")
        tagged(file, [id3.TIT2(text="Right"), id3.TPE1(text=["One", "Two"])])
    assert entry(file).tags == Tags("Right", "One, Two")
    if suffix == "wav":
        file = ffmpeg(source, file, "-metadata", "album=Only here")
        assert entry(tagged(file, [id3.TIT2(text="Right")])).tags == Tags("Right", album="Only here")


@pytest.mark.parametrize("suffix", ["mka", "webm", "mp4"])
def test_a_streams_name_is_no_title(source, tmp_path, suffix):
    named = ["-metadata:s:a:0", "title=Stereo"]
    assert entry(ffmpeg(source, tmp_path / f"a.{suffix}", *named)).tags.title == "a"
    assert entry(ffmpeg(source, tmp_path / f"b.{suffix}", *named, "-metadata", "title=Song")).tags.title == "Song"


@pytest.mark.parametrize("name", ["a.mp3", "a.wav", "a.wv"])
def test_a_legacy_encoding_mends_tags_that_claim_another_and_spares_unicode(source, tmp_path, name):
    file = ffmpeg(source, tmp_path / name, "-metadata", "title=XXXX", "-metadata", "artist=Björk")
    if name == "a.mp3":
        tagged(file, [id3.TIT2(text="XXXX", encoding=id3.Encoding.LATIN1)])
    file.write_bytes(file.read_bytes().replace(b"XXXX", "Кино".encode("cp1251"), 1))
    assert entry(file, legacy_encoding="cp1251").tags == Tags("Кино", "Björk")


def test_lrc_loses_its_marks_and_is_shared_out_among_the_tracks_of_a_file():
    lrc = "[ar:Somebody]\r\n[offset:+20]\r\n[00:01.50][01:05]<00:01.50>To<00:02.00>day\r\n\r\n[01:30.123] then\r\n"
    assert [sung_words(lrc), sung_words(lrc, 0, 60), sung_words(lrc, 70)] == ["Today\nthen", "Today", "then"]
