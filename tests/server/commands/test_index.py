"""`humdinger index`, with real processes and real disks."""

import os
import shutil

import pytest
from click.testing import CliRunner

from humdinger.agent.main import humdinger
from humdinger.server.library.indexing.indexer import Indexer
from humdinger.shared.errors import LibraryError
from tests.benchmarks import kills
from tests.product import finished, small_disk
from tests.server.library.tools import Library, album, names


@pytest.fixture
def index(library, tmp_path):
    def run(*arguments):
        arguments = ["index", "--data", library.data, *arguments]
        result = CliRunner().invoke(humdinger, list(map(str, arguments)), env={"XDG_CONFIG_HOME": str(tmp_path)})
        return result.exit_code, result.output

    return run


def test_indexing_nothing_is_an_error(library, index):
    assert index()[0] == 2
    for folder, cause in ((library.music / "typo", "is not a folder"), (library.music, "holds no music")):
        status, output = index(folder)
        assert status == 1 and cause in output
    (library.music / "bad.mp3").touch()
    status, output = index(library.music)
    assert status == 1 and "bad.mp3 is not audio" in output and "holds no music" in output


def test_counts_offline_folders_and_forgetting(library, index, tmp_path):
    album(tmp_path / "plain")
    music = (tmp_path / "plain").rename(tmp_path / os.fsdecode(b"M\xfcsik"))
    (music / "bad.mp3").touch()
    assert index(music)[1].endswith("2 tracks indexed, 1 file could not be read.\n")
    assert index(music, "--exclude", "bad*", "--exclude", "1.*") == (0, "1 track indexed.\n")
    shutil.rmtree(music)
    status, output = index(music)
    assert status == 1 and "kept as offline" in output
    assert index("--forget", music)[0] == 0 and not library.listing().folders


def test_an_unplugged_disk_inside_the_folder_keeps_its_tracks(library):
    album(library.music, 1)
    with small_disk(library.music / "usb", "1m") as usb:
        album(usb, 1, first=1)
        library.index()
    usb.rmdir()  # As an automounter does.
    assert names(library.index()) == {"0.flac": False, "1.flac": True}


@pytest.mark.parametrize("free_kib", [0, 8, 24])
def test_a_full_disk_loses_only_the_tracks_in_progress(library, tmp_path, free_kib):
    with small_disk(tmp_path / "disk", "2m") as disk:
        cramped = Library(disk, library.music)
        (first,) = album(library.music, 1)
        cramped.index()
        *_, last = album(library.music, 3, first=1)
        if free_kib:
            Indexer(cramped.store).survey([library.music], remember=True)
        (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - 1024 * free_kib))
        with pytest.raises(LibraryError, match="free space"):
            cramped.index()
        assert Library(disk, library.music).recognise(first).title == "0"
        (disk / "ballast").unlink()
        assert cramped.index().tracks_indexed == 4 and cramped.recognise(last).title == "3"


def test_two_processes_share_one_new_data_folder(user, tmp_path):
    album(tmp_path / "a", 1)
    album(tmp_path / "b", 1, first=1)
    both = [user.start("index", *(tmp_path / name for name in order)) for order in ("ab", "ba")]
    assert [finished(process).stdout for process in both] == ["2 tracks indexed.\n"] * 2


def test_a_kill_loses_only_the_tracks_in_progress(tmp_path):
    assert kills.run(tmp_path, kills=1, files=24)["libraries finished, with the same answers"]
