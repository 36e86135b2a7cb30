import os
from unicodedata import normalize

import pytest

from humdinger.server.library.names import Names
from humdinger.server.library.scan import Scan
from humdinger.shared.messages import Skipped
from tests.server.library.tools import album, ffmpeg


def touch(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()


def test_music_is_found_in_any_case_and_housekeeping_is_not(tmp_path):
    music = {"a.MP3", "b.Flac", "c.KAR", ".38 Special/d.ogg", "...Baby.m4a", "東京/e.wv", os.fsdecode(b"caf\xe9.ape")}
    touch(tmp_path, *music, "._a.MP3", "@eaDir/a.mp3", "x/#Recycle/a.mp3", ".Trash-1000/a.mp3", "cover.jpg", "mp3")
    os.mkfifo(tmp_path / "pipe.mp3")
    assert Scan(tmp_path).files.keys() == music


def test_links_are_followed_but_not_in_circles_or_upwards(tmp_path):
    touch(tmp_path, "music/real/a.mp3", "elsewhere/b.mp3", "private/c.mp3")
    links = {"alias": "real", "real/loop": "..", "up": "..", "self": "self", "more": "../elsewhere", "x.mp3": "gone"}
    for name, target in links.items():
        (tmp_path / "music" / name).symlink_to(target)
    assert Scan(tmp_path / "music").files.keys() == {"real/a.mp3", "more/b.mp3"}


@pytest.mark.parametrize(
    ("pattern", "excluded"),
    [
        ("podcasts", {"Podcasts/a.mp3", "Rock/Podcasts/b.mp3"}),
        ("Podcasts/", {"Podcasts/a.mp3", "Rock/Podcasts/b.mp3"}),
        ("/Podcasts", {"Podcasts/a.mp3"}),
        ("{music}/Rock/Podcasts", {"Rock/Podcasts/b.mp3"}),
        ("{music}/Podcasts", {"Podcasts/a.mp3"}),
        ("rock/*.wav", {"Rock/c.WAV"}),
        ("**/Podcasts/**", {"Podcasts/a.mp3", "Rock/Podcasts/b.mp3"}),
        ("*.wav", {"Rock/c.WAV"}),
        ("Hits [Live]", {"Hits [Live]/d.mp3"}),
    ],
)
def test_exclusions(tmp_path, pattern, excluded):
    files = {"Podcasts/a.mp3", "Rock/Podcasts/b.mp3", "Rock/c.WAV", "Hits [Live]/d.mp3"}
    touch(tmp_path, *files)
    scan = Scan(tmp_path, [pattern.format(music=tmp_path)])
    assert files - scan.files.keys() == excluded
    assert not any(scan.hides(path, is_disk_present=False) for path in excluded)


def test_what_may_be_out_of_reach_is_told_from_what_is_deleted(tmp_path):
    touch(tmp_path, "here/a.mp3", "visited/.DS_Store", "emptied/cover.jpg")
    (tmp_path / "empty").mkdir()
    (tmp_path / "share").symlink_to("gone")
    scan = Scan(tmp_path)
    assert not any(scan.hides(f"{folder}/b.mp3", True) for folder in ("here", "visited", "emptied", "empty", "deleted"))
    assert scan.hides("share/album/b.mp3", True) and scan.hides("here/b.mp3", is_disk_present=False)
    assert Scan(tmp_path / "gone").hides("b.mp3", True)


@pytest.mark.parametrize(("on_disk", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_an_accent_may_be_written_either_way(library, on_disk, typed):
    (file,) = album(library.music / normalize(on_disk, "Hörbücher"), 1)
    file = file.rename(file.with_stem(normalize(on_disk, "é")))
    assert not Scan(library.music, [normalize(typed, "HÖRBÜCHER")]).files
    (track,) = Names(library.store.catalogue, library.index()).at_path(normalize(typed, str(file)))
    assert track.path == str(file)


@pytest.mark.parametrize(
    ("marker", "text", "excluded"),
    [
        *((f"a/{name}", "", {"a/1.mp3", "a/b/2.wav"}) for name in (".nomedia", ".ndignore", ".ignore")),
        ("a/.plexignore", "", set()),
        (".nomedia", "", set()),
        (".mpdignore", "\ufeff*.wav\r\n# a comment\r\n", {"a/b/2.wav", "3.wav"}),
        ("a/.plexignore", "b/*", {"a/b/2.wav"}),
        (".ndignore", "*.wav\n!/3.wav\n!\n[z-a]\n", {"a/b/2.wav"}),
        ("a/.ignore", "b/", {"a/b/2.wav"}),
    ],
)
def test_other_servers_markers(tmp_path, marker, text, excluded):
    touch(tmp_path, *(files := {"a/1.mp3", "a/b/2.wav", "3.wav"}))
    (tmp_path / marker).write_bytes(text.encode())
    scan = Scan(tmp_path)
    assert files - scan.files.keys() == excluded
    assert not any(scan.hides(path, is_disk_present=False) for path in excluded)


def test_video_containers_are_read_and_the_rest_is_counted(library):
    (file,) = album(library.music, 1)
    for suffix in ("mp4", "webm"):
        ffmpeg(file, file.with_suffix(f".{suffix}"))
    touch(library.music, "a.XM", "b/c.xm", "cover.jpg", "README", ".hidden", "a.cue", "a.lrc")
    listing = library.index()
    assert listing.tracks_indexed == 3 and listing.skipped == [Skipped(".xm", 2), Skipped("", 1), Skipped(".jpg", 1)]
