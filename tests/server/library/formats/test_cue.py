import unicodedata

import numpy as np
import pytest
from mutagen import flac

from humdinger.agent.demo.synthesis import RATE_HZ
from humdinger.server.library.formats import cue
from humdinger.server.library.formats.identity import MusicFile, identify
from humdinger.shared.messages import Tags
from tests.product import save
from tests.server.library.tools import clip, ffmpeg

SHEET = """REM GENRE Classical
PERFORMER "The Band"
TITLE "Album"
FILE "{file}" WAVE
  TRACK 01 AUDIO
    TITLE "{title}"
    INDEX 01 00:00:00
  TRACK 02 AUDIO
    TITLE "The "Second" One"
    PERFORMER Guest
    INDEX 00 00:03:00
    INDEX 01 00:04:15
"""


def tracks(folder, audio, text, encoding="utf-8", sheet="sheet.cue", legacy_encoding=None):
    (folder / sheet).write_bytes(text.encode(encoding))
    parts = cue.tracks_of(folder / audio, [folder / sheet], legacy_encoding)
    return [(part.tags["title"], part.tags["artist"], part.start_s) for part in parts]


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        *[(encoding, "Dvořák") for encoding in ("utf-8", "utf-8-sig", "utf-16")],
        *[("cp1252", title) for title in ("Für Elise", "Déjà vu à Noël", "Señorita")],
        ("cp1251", "Звезда по имени Солнце"),
        ("cp932", "上を向いて歩こう"),
        ("cp932", "静かな夜"),
        ("big5", "月亮代表我的心"),
        ("gbk", "春天的小河"),
        ("cp949", "서른 즈음에"),
        ("cp1250", "Větrný mlýn a přátelství"),
        ("cp1250", "Płonąca stodoła"),
    ],
)
def test_a_sheet_as_rippers_write_it(tmp_path, encoding, title):
    text = SHEET.format(file=r"C:\Rips\ALBUM.wav", title=title).replace("\n", "\r\n")
    assert tracks(tmp_path, "album.ape", text, encoding) == [(title, "The Band", 0), ('The "Second" One', "Guest", 4.2)]


def test_which_file_a_sheet_divides(tmp_path):
    text = SHEET.format(file="Café.wav", title="One")
    assert len(tracks(tmp_path, unicodedata.normalize("NFD", "Café.flac"), text)) == 2
    assert len(tracks(tmp_path, "renamed.flac", text, sheet="renamed.flac.cue")) == 2
    assert tracks(tmp_path, "other.flac", text) == []


def test_a_file_for_each_track_and_a_data_track_divide_nothing(tmp_path):
    text = SHEET.format(file="1.wav", title="One")
    assert (
        tracks(tmp_path, "1.flac", text.replace("    INDEX 01 00:04:15", 'FILE "2.wav" WAVE\nINDEX 01 0:00:00')) == []
    )
    assert tracks(tmp_path, "1.flac", text.replace("02 AUDIO", "02 MODE1/2352"), sheet="data.cue") == []


@pytest.mark.parametrize("embedded", [False, True])
def test_an_album_in_one_file_is_its_tracks(library, tmp_path, embedded):
    sound = np.concatenate([clip(0), np.zeros(RATE_HZ // 5, np.float32), clip(1)])
    text = SHEET.format(file="album.wav", title="One") + "TRACK 03 AUDIO\nINDEX 01 99:00:00\n"
    save(library.music / "album.flac", sound, **({"cuesheet": text} if embedded else {}))
    if not embedded:
        assert len(library.index().tracks) == 1
        (library.music / "album.CUE").write_text(text)
    listing = library.index()
    found = sorted((track.start_s, round(track.duration_s, 1), track.album) for track in listing.tracks.values())
    assert found == [(0, 4.2, "Album"), (4.2, 4, "Album")]
    assert listing.tracks_indexed == listing.tracks_total == 2
    result = library.recognise(save(tmp_path / "query.flac", clip(1)[RATE_HZ:]))
    assert (result.artist, result.position_s) == ("Guest", pytest.approx(1, abs=0.1))
    library.index()
    assert not library.jobs


@pytest.mark.parametrize("encoding", ["koi8-r", "utf-8", "utf-8-sig", "utf-16"])
def test_a_legacy_encoding_is_for_sheets_that_are_not_unicode(tmp_path, encoding):
    text = SHEET.format(file="a.wav", title="Кино")
    assert tracks(tmp_path, "a.flac", text, encoding, legacy_encoding="koi8-r")[0][0] == "Кино"


def test_a_sheet_names_files_in_subfolders_and_its_tracks_inherit_tags(library):
    discs = [SHEET.format(file=rf"CD{disc}\image.wav", title=f"Disc {disc}") for disc in (1, 2)]
    (library.music / "set.cue").write_text("REM DATE 1969\n" + discs[0] + discs[1][discs[1].index("FILE") :])
    for disc, folder in enumerate(("cd1", "CD2", "other")):
        save(library.music / folder / "image.flac", clip(disc, seconds=6), discnumber=str(disc + 1), tracknumber="9")
    found = {track.title: track for track in library.index().tracks.values()}
    assert found.keys() == {"Disc 1", "Disc 2", 'The "Second" One', "image"}
    tags = Tags(*(getattr(found["Disc 2"], name) for name in Tags.__struct_fields__))
    assert tags == Tags("Disc 2", "The Band", "Album", "The Band", 1, 2, 1969, "Classical")


def parts(file):
    return [(entry.tags.title, entry.start_s) for entry in identify(MusicFile(file), lambda: None)]


@pytest.mark.parametrize("suffix", ["mka", "m4b", "mp3", "opus"])
def test_chapters_are_tracks(tmp_path, suffix):
    chapter = "[CHAPTER]\nTIMEBASE=1/1\nSTART={}\nEND={}\ntitle={}\n".format
    (chapters := tmp_path / "chapters.txt").write_text(f";FFMETADATA1\n{chapter(0, 2, 'One')}{chapter(2, 9, 'Two')}")
    file = ffmpeg(save(tmp_path / "a.flac", clip(0, 9)), tmp_path / f"a.{suffix}", "-i", chapters, "-map_chapters", "1")
    assert parts(file) == [("One", 0), ("Two", pytest.approx(2, abs=0.1))]


@pytest.mark.parametrize("name", ["a.wv", "a.mp3", "a.opus", "attached.mka"])
def test_a_sheet_inside_other_formats(tmp_path, name):
    (sheet := tmp_path / "a.cue").write_text(text := SHEET.format(file="a.wav", title="One"))
    attach = ["-attach", sheet, "-metadata:s:t", "mimetype=application/x-cue"]
    options = attach if name == "attached.mka" else ["-metadata", f"CUESHEET={text}"]
    file = ffmpeg(save(tmp_path / "a.flac", clip(0, seconds=6)), tmp_path / name, *options)
    assert parts(file) == [("One", 0), ('The "Second" One', 4.2)]


@pytest.mark.parametrize(
    ("second_s", "length_s", "expected"),
    [(2, 9, [("a, track 1", 0), ("a, track 2", 2)]), (2, 4, [("a", 0)]), (200, 9, [("a", 0)])],
)
def test_flacs_own_cuesheet_block_unless_it_cannot_be_this_files(tmp_path, second_s, length_s, expected):
    audio, block = flac.FLAC(file := save(tmp_path / "a.flac", clip(0, length_s))), flac.CueSheet(None)
    for number, start_s in ((1, 0), (2, second_s), (170, 400)):  # The last is the lead-out.
        block.tracks.append(track := flac.CueSheetTrack(number, start_s * RATE_HZ, b"GBAYE6900001"))
        track.indexes = [flac.CueSheetTrackIndex(1, 0)] * (number < 170)
    audio.metadata_blocks.append(block)
    audio.save()
    assert parts(file) == expected
