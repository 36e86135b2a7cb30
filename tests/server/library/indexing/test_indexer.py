import dataclasses
import errno
import os
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import av
import mutagen
import pytest

from humdinger.server.library.indexing import analysis, indexer, reading
from humdinger.server.library.indexing.indexer import Indexer, Progress
from humdinger.server.library.listing import file_of
from humdinger.server.library.scan import ScannedFile
from humdinger.server.library.storage import catalogue, store
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.registry import SEARCHES
from humdinger.server.search.segment import Segment
from humdinger.server.session import snapshot
from humdinger.shared.errors import LibraryError, TransientReadError, UnreadableFileError
from tests.product import save, small_disk
from tests.server.library.tools import InlineWorker, Library, album, clip, ffmpeg, names


def test_only_what_has_changed_is_read(library):
    first, second = album(library.music)
    assert names(library.index()) == {"0.flac": False, "1.flac": False}
    revision = library.store.catalogue.database.revision()
    library.index()
    assert not library.jobs and library.store.catalogue.database.revision() == revision
    first.unlink()
    save(second, clip(2))
    assert names(library.index()) == {"1.flac": False}
    assert library.jobs == {"identify": 1, "analyse": 1}


def test_moved_files_answer_throughout_and_are_not_analysed_again(library):
    album(library.music / "old")
    ids = library.index().tracks.keys()
    (library.music / "old/0.flac").rename(library.music / "old/renamed.flac")
    (library.music / "old").rename(library.music / "new")
    Indexer(library.store).survey([library.music], remember=True)
    assert library.listing().tracks.keys() == ids
    listing = library.index()
    assert listing.tracks.keys() == ids and library.jobs == {"identify": 2}
    assert {track.title for track in listing.tracks.values()} == {"renamed", "1"}
    assert {file.parent.name for file in map(file_of, listing.tracks.values())} == {"new"}


def test_a_retag_that_keeps_the_size_and_the_date_is_noticed(library):
    (file,) = album(library.music, 1)
    (track_id,), before = library.index().tracks, file.stat()
    tagged = mutagen.File(file)
    tagged["title"] = "New"
    tagged.save(padding=lambda info: info.padding)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    assert library.index().tracks[track_id].title == "New" and library.jobs == {"identify": 1}


def test_a_deleted_track_is_kept_for_a_while_and_then_its_room_is_freed(library, tmp_path, monkeypatch):
    first, _ = album(library.music)
    library.index()
    first.rename(tmp_path / "away")
    assert len(library.index().tracks) == 1
    (tmp_path / "away").rename(first)
    assert len(library.index().tracks) == 2 and library.jobs == {"identify": 1}
    monkeypatch.setattr(catalogue, "_KEEP_MISSING_S", -1)
    library.store.catalogue.forget(library.music)
    Indexer(library.store).run([])
    assert library.segments() == []


@pytest.mark.parametrize("left_behind", [None, "", "README"])
def test_a_folder_that_is_gone_or_empty_keeps_its_tracks(library, tmp_path, left_behind):
    album(library.music)
    library.index()
    away = library.music.rename(tmp_path / "away")
    if left_behind is not None:
        library.music.mkdir()
        (library.music / left_behind).touch()
    assert names(library.index()) == {"0.flac": True, "1.flac": True}
    assert library.recognise(away / "1.flac").offline
    shutil.rmtree(library.music, ignore_errors=True)
    away.rename(library.music)
    assert names(library.index()) == {"0.flac": False, "1.flac": False} and not library.jobs


@pytest.mark.parametrize("folder", ["", "album"])
def test_files_that_are_deleted_from_a_folder_that_stays_are_gone(library, folder):
    files = album(library.music / folder)
    library.index()
    for file in files:
        file.unlink()
    assert not library.index().tracks


def test_a_stray_file_in_an_unmounted_folder_drops_no_track(library, tmp_path):
    album(library.music, 3)
    library.index()
    library.music.rename(tmp_path / "away")
    album(library.music, 1, first=3)
    for _ in range(2):
        assert names(library.index()) == {"0.flac": True, "1.flac": True, "2.flac": True, "3.flac": False}


def test_a_disk_inside_the_folder_is_told_from_its_mount_point(library):
    album(library.music, 1)
    with small_disk(library.music / "usb", "1m") as disk:
        _, deleted = album(disk, first=1)
        library.index()
        deleted.unlink()
        assert names(library.index()) == {"0.flac": False, "1.flac": False}
    assert names(library.index()) == {"0.flac": False, "1.flac": True}


@pytest.mark.parametrize("disk", ["with another number", None], ids=["remounted", "upgraded"])
def test_a_disk_is_also_known_by_its_files(library, disk):
    first, *_ = album(library.music, 3)
    library.index()
    library.store.catalogue.database.rows("UPDATE files SET disk = ?", disk)
    first.unlink()
    assert names(library.index()) == {"1.flac": False, "2.flac": False}


def test_a_file_moved_out_of_a_folder_leaves_no_ghost(library, tmp_path):
    album(library.music / "kept", 1)
    (file,) = album(library.music / "inbox", 1, first=1)
    album(tmp_path / "other", 1, first=2)
    library.index(library.music, tmp_path / "other")
    file.rename(tmp_path / "other/1.flac")
    listing = library.index(library.music, tmp_path / "other")
    assert [(track.offline, track.copies) for track in listing.tracks.values()] == [(False, ())] * 3


def test_a_folder_used_in_passing_disturbs_no_other(library, tmp_path):
    album(library.music)
    library.index()
    copy = library.music.rename(tmp_path / "copy")
    assert len(library.index(copy, remember=False).tracks) == 2 and "analyse" not in library.jobs
    assert [folder.path for folder in library.listing().folders] == [str(library.music)]


def test_an_index_made_on_a_desktop_answers_at_once_on_the_nas(library, tmp_path):
    album(library.music / "album")
    ids = library.index().tracks.keys()
    nas = Library(shutil.copytree(library.data / "index", tmp_path / "nas/index").parent, tmp_path / "volume1")
    shutil.copytree(library.music, nas.music, copy_function=shutil.copyfile)
    shutil.rmtree(library.music)
    Indexer(nas.store).survey([nas.music], remember=True)
    assert nas.recognise(nas.music / "album/1.flac").path == str(nas.music / "album/1.flac")
    listing = nas.index()
    assert listing.tracks.keys() == ids and "analyse" not in nas.jobs
    assert [folder.path for folder in listing.folders] == [str(nas.music)]


def test_copies_are_one_track_whatever_the_order_of_indexing(library, tmp_path):
    source = save(tmp_path / "source.flac", clip(0, seconds=10))
    files = [source, *(ffmpeg(source, tmp_path / f"copy.{suffix}") for suffix in ("mp3", "opus", "m4a"))]
    results = []
    for number, order in enumerate((files, files[::-1])):
        each = Library(tmp_path / f"data{number}", library.music)
        for file in order:
            shutil.copy(file, library.music)
            results.append(each.index().tracks)
        for file in list(library.music.iterdir()):
            file.unlink()
    (track,) = results[3].values()
    assert results[3] == results[7]
    assert [Path(path).suffix for path in (track.path, *track.copies)] == [".flac", ".m4a", ".mp3", ".opus"]


def test_a_corrupt_file_costs_only_itself_and_waits_for_a_change(library, monkeypatch):
    album(library.music, 1)
    (bad := library.music / "bad.mp3").write_bytes(b"not music" * 100)
    listing = library.index()
    assert [(failure.path, "not audio" in failure.reason) for failure in listing.failures] == [(str(bad), True)]
    assert listing.tracks_indexed == listing.tracks_total == 1 and "from a backup" in listing.failures[0].reason
    assert library.index().failures and not library.jobs
    monkeypatch.setattr(reading, "_READER", "a newer decoder")
    assert library.index().failures and library.jobs
    ffmpeg(library.music / "0.flac", bad)
    assert not library.index().failures


def test_a_share_that_drops_out_is_no_fault_of_the_file(library, monkeypatch):
    def fail(*_):
        raise UnreadableFileError("is damaged")

    def drop_out(_):
        raise OSError(errno.EIO, "Input/output error")

    album(library.music, 1)
    with monkeypatch.context() as patch:
        patch.setattr(InlineWorker, "run", fail)
        patch.setattr(reading, "_read_through", drop_out)
        assert "Input/output error" in library.index().failures[0].reason
    assert len(library.index().tracks) == 1


def test_a_fault_of_the_machine_is_retried_but_not_at_every_look(library, monkeypatch):
    def fail(*_):
        raise TransientReadError("ran out of memory")

    (file,) = album(library.music, 1)
    server = Indexer(library.store)
    with monkeypatch.context() as patch:
        patch.setattr(InlineWorker, "run", fail)
        patch.setattr(indexer, "_PAUSE_PER_FAILURE", 1e9)
        server.run(server.survey([library.music], remember=True))
    assert library.listing().failures and not server.survey([library.music], remember=True)
    with monkeypatch.context() as patch:
        patch.setattr(indexer, "time", SimpleNamespace(monotonic=lambda: 1e18))
        assert [job.path for job in server.survey([library.music], remember=True)] == [file]
    listing = library.index()
    assert listing.tracks_indexed == 1 and not listing.failures


def test_a_file_that_the_first_release_marked_as_bad_gets_another_try(library):
    album(library.music, 1)
    (job,) = Indexer(library.store).survey([library.music], remember=True)
    old_key = f"{job.found.stat_key} {av.__version__} {[search.version for search in SEARCHES]}"
    library.store.commit([catalogue.Reading(job.file_id, old_key, error="could not be analysed")], [])
    assert library.index().tracks_indexed == 1


def test_a_file_that_changes_while_it_is_read_is_not_stored(library, monkeypatch):
    def analyse(path, *arguments):
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        half = analysis.analyse(path, *arguments)
        path.write_bytes(whole)
        return half

    album(library.music, 1)
    with monkeypatch.context() as patch:
        patch.setattr(reading, "analyse", analyse)
        assert not library.index().tracks
    assert [track.duration_s for track in library.index().tracks.values()] == [4]


def with_renamed_columns(search, reads_old):
    """The next version of a search, which stores its columns under other names."""

    class Analyser(search.analyser):
        def finish(self):
            return {f"new_{name}": rows for name, rows in super().finish().items()}

    def in_old_layout(segment):
        tracks = [segment.track(slot) for slot in range(len(segment))]
        if reads_old and not any(name.startswith("new_") for name in tracks[0]):
            return segment
        renamed = [{name.split("new_")[1]: rows for name, rows in track.items()} for track in tracks]
        return Segment.pack(renamed, search.build_tables)

    return dataclasses.replace(
        search,
        version=search.version + 1,
        older_versions=(search.version,) * reads_old,
        analyser=Analyser,
        open_index=lambda views: search.open_index([SegmentView(in_old_layout(v.segment), v.track_ids) for v in views]),
    )


@pytest.mark.parametrize("reads_old", [True, False])
def test_a_raised_version_redoes_that_analysis_and_the_old_one_answers_only_if_it_can_be_read(
    library, monkeypatch, reads_old
):
    first, _ = album(library.music)
    library.index()
    before = set(library.segments())
    newer = [with_renamed_columns(each, reads_old) if each.name == "likeness" else each for each in SEARCHES]
    with monkeypatch.context() as patch:
        for module in (analysis, indexer, store, snapshot):
            patch.setattr(module, "SEARCHES", newer)
        assert bool(library.recognise(first, "similar")) == reads_old
        library.store.check(thoroughly=False)
        assert library.listing().tracks_indexed == 2 * reads_old
        assert len(Indexer(library.store).survey([library.music], remember=True)) == 2
        library.index()
        assert {file.name.partition("-")[0] for file in before ^ set(library.segments())} == {"likeness"}
        assert library.recognise(first, "similar").title == "0"
        assert Indexer(library.store).survey([library.music], remember=True) == []
    with pytest.raises(LibraryError, match="newer Humdinger"):
        store.Store(library.data)


def test_two_indexers_of_one_folder_do_the_work_once(library):
    album(library.music, 4)
    indexers = [Indexer(store.Store(library.data)) for _ in range(2)]
    reports = [[], []]
    threads = [
        threading.Thread(target=each.run, args=[each.survey([library.music], remember=True), told.append])
        for each, told in zip(indexers, reports, strict=True)
    ]
    InlineWorker.jobs.clear()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert InlineWorker.jobs == {"identify": 4, "analyse": 4}
    assert [told[-1].files_done for told in reports] == [4, 4]


def test_reading_waits_for_slow_commits(library, monkeypatch):
    monkeypatch.setattr(indexer, "_MOST_UNCOMMITTED", 3)
    monkeypatch.setattr(indexer, "_COMMIT_EVERY_S", 0.01)
    for number in range(20):
        (library.music / f"{number}.mp3").touch()
    begun, ahead = [], []
    monkeypatch.setattr(indexer, "read", lambda job, *_: begun.append(job) or (catalogue.Reading(job.file_id, ""), ()))
    commit, committed = library.store.commit, []

    def slow_commit(readings, analyses):
        ahead.append(len(begun) - len(committed))
        committed.extend(readings)
        commit(readings, analyses)

    monkeypatch.setattr(library.store, "commit", slow_commit)
    library.index()
    assert len(committed) == 20 and max(ahead) <= 3


def test_the_time_left_is_by_size_and_leaves_out_starting_up(monkeypatch):
    progress, job = Progress(files=10, size=1000), reading.Job(1, Path(), "a.mp3", ScannedFile(100, 0, "", (), ""))
    times_left_s = []
    for now_s in (60, 62, 64):
        monkeypatch.setattr(indexer, "time", SimpleNamespace(monotonic=lambda now_s=now_s: now_s))
        progress.advance([job])
        times_left_s.append(progress.time_left_s())
    assert times_left_s == [None, 16, 14]
