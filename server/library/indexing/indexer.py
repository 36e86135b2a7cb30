"""Bringing the store up to date with music folders."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from filelock import Timeout

from humdinger.server.library.indexing.analysis import searches_for
from humdinger.server.library.indexing.pool import LocalPool, Pool
from humdinger.server.library.indexing.reading import Job, read, tags_key
from humdinger.server.library.indexing.worker import Worker
from humdinger.server.library.scan import Scan
from humdinger.server.library.stat_key import stat_key_at
from humdinger.server.library.storage.analysis import Analysis
from humdinger.server.library.storage.catalogue import Reading
from humdinger.server.library.storage.store import Store
from humdinger.server.search.registry import SEARCHES

_COMMIT_EVERY_S = 0.5  # Shorter makes tracks searchable sooner, and leaves more segments to merge.
_MOST_UNCOMMITTED = 512  # Files begun and not yet stored. It bounds the memory when a cluster outruns the commits.
_LAST_FILES = 32  # So many are sorted by size; the rest keep their order, so that albums arrive whole.
_PAUSE_PER_FAILURE = 50  # After a failed read, a server leaves the file alone for this many times as long as that took.
_READERS_PER_WORKER = 2  # So that a job waits for each worker, also while the catalogue is busy.

_Outcome = tuple[Job, Reading, Sequence[Analysis]]


@dataclass
class Progress:
    """How far a run of the indexer has got. Sizes are in bytes."""

    files: int
    size: int
    files_done: int = 0
    size_done: int = 0
    _first: tuple[float, int] | None = None
    """When the first files were done, and their size. They pay for starting up, so the pace is timed from there."""

    def advance(self, jobs: Sequence[Job]) -> None:
        """Count these files as done."""
        self.files_done += len(jobs)
        self.size_done += sum(job.found.size for job in jobs)
        if jobs and not self._first:
            self._first = time.monotonic(), self.size_done

    def time_left_s(self) -> float | None:
        """An estimate from the bytes read so far, or None before there is a pace to go by."""
        if not self._first or self.size_done == self._first[1]:
            return None
        first_s, first_size = self._first
        return (time.monotonic() - first_s) * (self.size - self.size_done) / (self.size_done - first_size)


class Indexer:
    """Keeps a store in step with music folders: `survey` finds the files that are due, and `run` reads them."""

    def __init__(
        self,
        store: Store,
        exclude: Sequence[str] = (),
        stop: threading.Event | None = None,
        cluster: Pool | None = None,
        legacy_encoding: str | None = None,
    ) -> None:
        self._store = store
        self._cluster = cluster
        self._exclude = exclude
        self._legacy_encoding = legacy_encoding
        self._stop = stop or threading.Event()
        self._watched: dict[Path, str | None] = {}
        self._paused_until_s: dict[tuple[int, str], float] = {}
        """By the id and the stat key of a file that has failed."""

    def survey(self, folders: Sequence[Path], remember: bool) -> list[Job]:
        """Scan the folders into the catalogue, and list the files that are new, changed or not fully read."""
        self._store.check(thoroughly=False)
        self._store.upgrade(self._stop)
        jobs = []
        watched: dict[Path, str | None] = {}
        for folder in dict.fromkeys(folders):
            scan = Scan(folder, self._exclude)
            ids = self._store.catalogue.reconcile(folder, scan, remember)
            jobs += [Job(ids[path], folder, path, found, self._legacy_encoding) for path, found in scan.files.items()]
            watched |= scan.folder_stat_keys
        now_s = time.monotonic()
        jobs = [
            job for job in self._due(jobs) if self._paused_until_s.get((job.file_id, job.found.stat_key), 0) <= now_s
        ]
        # A new file may be still being written.
        self._watched = watched | {job.path: job.found.stat_key.partition("/")[0] for job in jobs}
        return jobs

    def sees_change(self) -> bool:
        """Whether a file has come or gone since the survey. Far quicker than another, but blind to edits in place."""
        return any(stat_key_at(path) != stat_key for path, stat_key in self._watched.items())

    def run(self, jobs: Sequence[Job], report: Callable[[Progress], None] = lambda _: None) -> None:
        """Read the files on all cores or the cluster, committing and reporting twice a second."""
        progress = Progress(len(jobs), sum(job.found.size for job in jobs))

        def done(some: Sequence[Job]) -> None:
            progress.advance(some)
            report(progress)

        self._store.sweep()  # On a full disk, this may be the room that the first commit needs.
        for folder, its_jobs in groupby(jobs, lambda job: job.folder):
            with self._turn(folder, list(its_jobs), done) as due, closing(self._read_all(due)) as batches:
                for batch in batches:
                    if batch:
                        analyses = [analysis for _, _, some in batch for analysis in some]
                        self._store.commit([reading for _, reading, _ in batch], analyses)
                        self._store.merge()
                    done([job for job, _, _ in batch])
        if not self._stop.is_set():
            self._store.catalogue.tidy()
            self._store.merge()

    def _due(self, jobs: Sequence[Job]) -> list[Job]:
        catalogue = self._store.catalogue
        stat_keys = catalogue.stat_keys()
        lacking = {search.name: catalogue.files_lacking(search.name, search.version) for search in SEARCHES}
        lacking_any = set[int]().union(*lacking.values())
        with_old_tags = catalogue.files_with_other_tags(tags_key(self._legacy_encoding))
        return [
            job
            for job in jobs
            if job.found.stat_key != stat_keys.get(job.file_id) != job.failed_key
            or job.file_id in with_old_tags
            or (job.file_id in lacking_any and any(job.file_id in lacking[name] for name in searches_for(job.path)))
        ]

    @contextmanager
    def _turn(self, folder: Path, jobs: list[Job], done: Callable[[Sequence[Job]], None]) -> Iterator[list[Job]]:
        """The jobs that are left once no other process indexes this folder. Its progress counts meanwhile."""
        lock = self._store.folder_lock(folder)
        try:
            while jobs and not lock.is_locked and not self._stop.is_set():
                with self._store.explained(), suppress(Timeout):
                    lock.acquire(timeout=2 * _COMMIT_EVERY_S)
                jobs, before = self._due(jobs), jobs
                due_ids = {job.file_id for job in jobs}
                done([job for job in before if job.file_id not in due_ids])
            yield jobs if lock.is_locked else []
        finally:
            lock.release()

    def _read_all(self, jobs: Sequence[Job]) -> Generator[list[_Outcome]]:
        """What has been read in each half second, until all is or `stop` is set."""
        # The last files go largest first, so that the workers end together.
        waiting = iter([*jobs[:-_LAST_FILES], *sorted(jobs[-_LAST_FILES:], key=lambda job: -job.found.size)])
        finished: queue.SimpleQueue[_Outcome | Exception] = queue.SimpleQueue()
        room = threading.Semaphore(_MOST_UNCOMMITTED)
        over = threading.Event()
        local_pool = LocalPool(Worker)
        pool = self._cluster or local_pool

        def keep_reading() -> None:
            try:
                while room.acquire() and not over.is_set() and (job := next(waiting, None)):
                    began_s = time.monotonic()
                    reading, analyses = read(job, pool, local_pool, self._store.catalogue)
                    if reading.error:
                        pause_s = _PAUSE_PER_FAILURE * (time.monotonic() - began_s)
                        self._paused_until_s[job.file_id, job.found.stat_key] = began_s + pause_s
                    finished.put((job, reading, analyses))
            except Exception as error:
                finished.put(error)

        left, readers = len(jobs), 0
        try:
            while left and not self._stop.is_set():
                # A cluster may grow. An executor would wait at exit for a thread that hangs on a dead share.
                for _ in range(readers, min(_READERS_PER_WORKER * pool.width(), _MOST_UNCOMMITTED, left)):
                    threading.Thread(target=keep_reading, daemon=True).start()
                    readers += 1
                batch, error = _collect(finished, left)
                left -= len(batch)
                yield batch
                if error:
                    raise error
                if batch:
                    room.release(len(batch))
        finally:
            over.set()
            room.release(_MOST_UNCOMMITTED)
            local_pool.close()


def _collect(finished: queue.SimpleQueue[_Outcome | Exception], most: int) -> tuple[list[_Outcome], Exception | None]:
    """What comes in the next half second, up to the first error."""
    batch: list[_Outcome] = []
    deadline_s = time.monotonic() + _COMMIT_EVERY_S
    with suppress(queue.Empty):
        while len(batch) < most:
            if isinstance(outcome := finished.get(timeout=max(0, deadline_s - time.monotonic())), Exception):
                return batch, outcome
            batch.append(outcome)
    return batch, None
