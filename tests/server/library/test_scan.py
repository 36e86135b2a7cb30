import os

import pytest

from humdinger.server.library.scan import Scan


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
    assert not any(scan.hides(path, "") for path in excluded)


def test_what_may_be_out_of_reach_is_told_from_what_is_deleted(tmp_path):
    touch(tmp_path, "here/a.mp3", "visited/.DS_Store", "visited/@eaDir/x", "emptied/cover.jpg")
    (tmp_path / "empty").mkdir()
    (tmp_path / "share").symlink_to("gone")
    scan = Scan(tmp_path)
    assert all(scan.hides(f"{folder}/album/b.mp3", "") for folder in ("empty", "visited", "share"))
    assert not any(scan.hides(f"{folder}/b.mp3", "") for folder in ("here", "emptied", "deleted"))
    assert scan.hides("usb/b.mp3", mount="usb")
    assert Scan(tmp_path / "emptied").hides("b.mp3", "") and Scan(tmp_path / "gone").hides("b.mp3", "")
