import unicodedata

import numpy as np
import pytest

from humdinger.agent.demo.synthesis import RATE_HZ
from humdinger.server.library.formats import cue
from tests.product import save
from tests.server.library.tools import clip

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


def tracks(folder, audio, text, encoding="utf-8", sheet="sheet.cue"):
    (folder / sheet).write_bytes(text.encode(encoding))
    return [(track.title, track.artist, track.start_s) for track in cue.tracks_of(folder / audio, [folder / sheet])]


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        *[(encoding, "Dvořák") for encoding in ("utf-8", "utf-8-sig", "utf-16")],
        *[("cp1252", title) for title in ("Für Elise", "Déjà vu à Noël", "Señorita")],
        ("cp1251", "Звезда по имени Солнце"),
        ("cp932", "上を向いて歩こう"),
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
