"""Bringing the store up to date with music folders."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from humdinger.server.library.analysis import Analysis, analyse, searches_for
from humdinger.server.library.catalogue import Reading
from humdinger.server.library.identity import identify
from humdinger.server.library.scan import Found, scan
from humdinger.server.library.store import Store
from humdinger.server.library.worker import Worker
from humdinger.server.searches import SEARCHES
from humdinger.server.threads import CORES
from humdinger.shared.errors import HumdingerError, UnreadableFileError

_COMMIT_EVERY_S = 0.5

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    file_id: int
    path: Path
    found: Found


@dataclass
class Progress:
    files: int
    size: int
    files_done: int = 0
    size_done: int = 0
    began_s: float = field(default_factory=time.monotonic)

    def time_left_s(self) -> float | None:
        if not self.size_done:
            return None
        return (time.monotonic() - self.began_s) * (self.size - self.size_done) / self.size_done


class Indexer:
    def __init__(self, store: Store, exclude: Sequence[str] = (), stop: threading.Event | None = None) -> None:
        self._store = store
        self._exclude = exclude
        self._stop = stop or threading.Event()

    def survey(self, folders: Sequence[Path], remember: bool) -> list[Job]:
        """Scan the folders into the catalogue, and list the files that are new, changed or lack an analysis."""
        catalogue = self._store.catalogue
        self._store.check(thoroughly=False)
        jobs = []
        for folder in dict.fromkeys(folders):
            found = scan(folder, self._exclude)
            ids = catalogue.reconcile(folder, found, remember)
            stamps = catalogue.stamps()
            lacking = {search.name: catalogue.files_lacking(search.name, search.version) for search in SEARCHES}
            for path, file in found.files.items():
                if stamps.get(ids[path]) != file.stamp or any(
                    ids[path] in lacking[name] for name in searches_for(path)
                ):
                    jobs.append(Job(ids[path], folder / path, file))
        return jobs

    def run(self, jobs: Sequence[Job], report: Callable[[Progress], None]) -> None:
        """Read the files on all cores, committing and reporting twice a second."""
        progress = Progress(len(jobs), sum(job.found.size for job in jobs))
        waiting = iter(jobs)
        finished: queue.SimpleQueue[tuple[Job, Reading, list[Analysis]] | HumdingerError] = queue.SimpleQueue()
        workers = [Worker() for _ in range(min(CORES, len(jobs)))]

        def work(worker: Worker) -> None:
            try:
                for job in waiting:
                    finished.put((job, *self._read(worker, job)))
            except HumdingerError as error:
                finished.put(error)
            except InterruptedError:
                pass

        try:
            for worker in workers:
                threading.Thread(target=work, args=[worker], daemon=True).start()
            while progress.files_done < progress.files and not self._stop.wait(_COMMIT_EVERY_S):
                readings, analyses = [], []
                for _ in range(finished.qsize()):
                    if isinstance(outcome := finished.get(), HumdingerError):
                        raise outcome
                    job, reading, new_analyses = outcome
                    readings.append(reading)
                    analyses += new_analyses
                    progress.files_done += 1
                    progress.size_done += job.found.size
                if readings:
                    self._store.commit(readings, analyses)
                    self._store.merge()
                report(progress)
        finally:
            for worker in workers:
                worker.close()
        if not self._stop.is_set():
            self._store.catalogue.tidy()
            self._store.merge()

    def _read(self, worker: Worker, job: Job) -> tuple[Reading, list[Analysis]]:
        try:
            entries = worker.run(identify, job.path, job.found.sheets)
            wanted = searches_for(job.path).items()
            stored = [self._store.catalogue.versions(entry.track_id) for entry in entries]
            missing = {name for name, version in wanted for versions in stored if versions.get(name) != version}
            analyses = worker.run(analyse, job.path, entries, missing) if missing else []
        except InterruptedError:
            raise
        except (UnreadableFileError, OSError) as error:
            # A share that dropped out, or a permission, can be mended without the file changing.
            lasting = _can_be_read(job.path) and not isinstance(error, OSError)
            reason = (
                f"cannot be read ({error.strerror}); check its access" if isinstance(error, OSError) else str(error)
            )
            return Reading(job.file_id, job.found.stamp if lasting else None, error=reason), []
        except HumdingerError:
            raise
        except Exception as error:  # No one file may stop the rest, whatever it does to a library.
            _log.debug("Reading %r failed", job.path, exc_info=True)
            return Reading(
                job.file_id, job.found.stamp, error=f"could not be analysed ({error!r}); replace the file"
            ), []
        return Reading(job.file_id, job.found.stamp, entries), analyses


def _can_be_read(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.read(1)
    except OSError:
        return False
    return True
