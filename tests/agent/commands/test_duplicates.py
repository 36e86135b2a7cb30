import soxr

from tests.product import save
from tests.server.library.tools import clip, ffmpeg


def test_copies_and_versions_are_listed_with_their_encoding_and_nothing_is_deleted(user, tmp_path):
    music = tmp_path / "music"
    song = save(music / "album/song.flac", clip(0, 20), title="Song\x1b[31m", artist="Band")
    copy = ffmpeg(song, music / "best of/song.mp3", "-b:a", "96k")
    fast = save(music / "fast.flac", soxr.resample(clip(0, 20), 1.05, 1))
    (music / "link.flac").symlink_to(save(music / "other.flac", clip(1)))
    user.run("index", music)

    copies, versions = user.json("duplicates", "--versions")
    assert (copies["kind"], copies["paths"]) == ("copies", [str(song), str(copy)])
    assert (versions["kind"], versions["paths"]) == ("versions", [str(song), str(fast)])
    assert (copies["spare_size"], versions["spare_size"]) == (copy.stat().st_size, 0)
    assert [(each["format"], each["size"]) for each in copies["files"]] == [
        ("FLAC", song.stat().st_size),
        ("MP3", copy.stat().st_size),
    ]
    shown = user.run("duplicates", "--library", music).stdout
    assert "2 copies of Song" in shown and "96 kb/s" in shown and "1 recording with copies" in shown
    assert "\x1b" not in shown and "fast" not in shown and copy.exists()
