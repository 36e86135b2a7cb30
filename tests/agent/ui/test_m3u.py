from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from humdinger.agent.ui.m3u import write_playlist
from humdinger.shared.errors import RefusedError
from humdinger.shared.messages import Track


def entry(path, title="Title", artist=None, **details):
    return Track(id="", path=path, title=title, artist=artist, duration_s=61.6, **details)


def lines(folder, *entries, relative=False, prefix=None):
    write_playlist(folder / "list.m3u8", entries, relative=relative, prefix=prefix)
    return (folder / "list.m3u8").read_text(encoding="utf-8").splitlines()


def test_the_format(tmp_path):
    lines(tmp_path, entry("/music/Jóga.flac", "Jóga", "Björk"), entry("/music/b.mp3"))
    expected = "#EXTM3U\n#EXTINF:62,Björk - Jóga\n/music/Jóga.flac\n#EXTINF:62,Title\n/music/b.mp3\n"
    assert (tmp_path / "list.m3u8").read_bytes() == expected.encode()


@pytest.mark.parametrize(
    ("path", "prefix", "expected"),
    [
        ("/music/a/b.mp3", ("/music/", "/mnt/nas"), "/mnt/nas/a/b.mp3"),
        ("/mu\u0308sik/e\u0301.mp3", ("/müsik", "/mnt"), "/mnt/e\u0301.mp3"),
        ("/music/a/b.mp3", ("/music", "M:"), r"M:\a\b.mp3"),
        ("/music/a/b.mp3", ("/music", r"\\nas\music"), r"\\nas\music\a\b.mp3"),
        (r"D:\Music\a\b.mp3", ("d:/music", "/mnt"), "/mnt/a/b.mp3"),
        ("/music/a b/#1.mp3", ("/music", "smb://nas/music/"), "smb://nas/music/a%20b/%231.mp3"),
        ("/music/#1.mp3", ("/music", ""), "./#1.mp3"),
        ("/music/No #1?.mp3", None, "/music/No #1?.mp3"),
        ("/music/No #1?.mp3", ("/", "file:///"), "file:///music/No%20%231%3F.mp3"),
        ("/music/50% off.mp3", None, "/music/50% off.mp3"),
        ("/music/caf\udce9.mp3", None, "file:///music/caf%E9.mp3"),
        ("D:\\\t1.mp3", None, "file:///D:/%091.mp3"),
        ("\\\\nas\\music\\\t1.mp3", None, "file://nas/music/%091.mp3"),
    ],
)
def test_where_the_player_is_sent(tmp_path, path, prefix, expected):
    assert lines(tmp_path, entry(path), prefix=prefix)[2] == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("a/b.mp3", "../a/b.mp3"), ("lists/#1.mp3", "./#1.mp3"), ("lists/http:x.mp3", "./http:x.mp3")],
)
def test_relative_paths_follow_the_prefix(tmp_path, name, expected):
    (tmp_path / "lists").mkdir()
    found = lines(tmp_path / "lists", entry(f"/nas/{name}"), relative=True, prefix=("/nas", str(tmp_path)))
    assert found[2] == expected


def test_a_prefix_must_fit_some_path_and_leaves_the_others(tmp_path):
    tracks = entry("/music2/a/1.mp3"), entry("/music2/b/2.mp3")
    assert lines(tmp_path, *tracks, prefix=("/music2/a", "/mnt"))[2::2] == ["/mnt/1.mp3", "/music2/b/2.mp3"]
    with pytest.raises(RefusedError, match='they begin with "/music2"'):
        lines(tmp_path, *tracks, prefix=("/music", "/mnt"))
    assert "/mnt/1.mp3" in (tmp_path / "list.m3u8").read_text()


def test_a_path_with_no_way_to_it_stays_absolute(tmp_path):
    assert lines(tmp_path, entry(r"Q:\a.mp3"), relative=True)[2] == r"Q:\a.mp3"


def test_relative_paths_lead_out_of_a_linked_folder(tmp_path, monkeypatch):
    (tmp_path / "deep/down").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep/down")
    monkeypatch.chdir(tmp_path)
    assert lines(Path("link"), entry(str(tmp_path / "a.mp3")), relative=True)[2] == "../../a.mp3"


@given(st.text(), st.text(), st.text(st.sampled_from("a #%2?:\n\r\t\u2028é"), min_size=1), st.booleans())
def test_any_text_gives_one_entry_that_leads_to_the_file(tmp_path_factory, title, artist, name, relative):
    folder = tmp_path_factory.getbasetemp()
    _, _, line = lines(folder, entry(str(folder / name), title, artist), relative=relative)
    assert line == line.strip()
    assert not line.startswith("#")
    assert folder / (unquote(line[7:]) if line.startswith("file://") else line) == folder / name


def test_a_name_that_is_not_utf_8_and_a_part_of_a_file_are_written_so_that_they_play(tmp_path):
    track = entry(r"/m/caf\xe9.flac", path_bytes=b"/m/caf\xe9.flac", start_s=10, divided=True)
    expected = ["#EXTVLCOPT:start-time=10.00", "#EXTVLCOPT:stop-time=71.60", "file:///m/caf%E9.flac"]
    assert lines(tmp_path, track)[2:] == expected
