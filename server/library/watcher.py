"""Keeping a served library up to date in the background, by polling, so that network mounts work too."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from humdinger.server.library.indexing.comparing import Comparer, compare_some
from humdinger.server.library.indexing.indexer import Indexer, Progress
from humdinger.server.library.indexing.worker import Worker, WorkerClosedError
from humdinger.server.library.problems import Problems
from humdinger.server.library.served import ServedLibrary
from humdinger.shared.errors import LibraryError, UnreadableFileError
from humdinger.shared.settings import Settings
from humdinger.shared.text import clock, counted, printable

_REFRESH_S = 0.2
_LOG_PROGRESS_S = 30.0
_SHORTEST_RESCAN_S, _LONGEST_RESCAN_S = 5.0, 600.0
_PAUSE_PER_SCAN = 200  # So that full scans take half a percent of the time.
_SHORTEST_POLL_S = 0.5
_PAUSE_PER_POLL = 100  # And polling the folders' dates one percent.
_PAUSE_PER_WORK = 10  # However fast the library changes, following it takes only a tenth of the time.
_RETRY_S = 60.0

_log = logging.getLogger(__name__)


class LibraryWatcher:
    """One thread scans and indexes. Another keeps calling `refresh`, which must bring the library's listing up to date.

    A third has the tracks compared with each other after each scan, in a low-priority process.
    Faults go to `problems`, and the work is tried again.
    """

    def __init__(
        self,
        library: ServedLibrary,
        settings: Settings,
        refresh: Callable[[], None],
        problems: Problems,
        stop: threading.Event,
    ) -> None:
        self.progress: Progress | None = None
        self._library = library
        self._rescan_s = settings.rescan_s
        self._indexer = Indexer(library.store, settings.exclude, stop, legacy_encoding=settings.legacy_encoding)
        self._comparing_worker = Worker()
        self._scanned = threading.Event()
        self._refresh = refresh
        self._problems = problems
        self._stop = stop
        self._progress_logged_s = -_LOG_PROGRESS_S

    def start(self, opening_s: float) -> list[threading.Thread]:
        """Start the threads, which end soon after `stop` is set. `opening_s` is how long the library took to open."""
        self._library.follow_announcements()
        self._library.is_first_scan = True
        self._refresh()
        # A large library's first answers come before its first scan, which would compete for the interpreter.
        delay_s = min(_PAUSE_PER_WORK * opening_s, _SHORTEST_RESCAN_S)
        threads = [
            threading.Thread(target=self._keep_indexing, args=[delay_s], daemon=True),
            threading.Thread(target=self._keep_refreshing, daemon=True),
            threading.Thread(target=self._keep_comparing, daemon=True),
        ]
        for thread in threads:
            thread.start()
        return threads

    def _keep_refreshing(self) -> None:
        pause_s = _REFRESH_S
        while not self._stop.wait(pause_s):
            began_s = time.monotonic()
            with self._problems.catching("Refreshing"):
                self._refresh()
            if self._library.listing.tracks_total:
                self._problems.clear("library")
            pause_s = max(_REFRESH_S, _PAUSE_PER_WORK * (time.monotonic() - began_s))
        self._comparing_worker.close()

    def _keep_comparing(self) -> None:
        store = self._library.store
        while not self._stop.is_set():
            if not self._scanned.wait(_REFRESH_S):
                continue
            self._scanned.clear()
            with self._problems.catching("Comparing"), suppress(WorkerClosedError):
                comparer = Comparer(store, folders := self._library.folders)
                try:
                    while not self._stop.is_set() and comparer.waiting():
                        self._comparing_worker.run(compare_some, store.data, folders)
                except UnreadableFileError as error:
                    raise LibraryError(f"Looking for versions failed: a track {error}.") from error

    def _keep_indexing(self, delay_s: float) -> None:
        logged: set[object] = set()
        self._stop.wait(delay_s)
        while not self._stop.is_set():
            began_s, scan_s = time.monotonic(), None
            with self._problems.catching("Indexing"):
                scan_s = self._index_once()
                if not self._stop.is_set():
                    logged = self._log_changes(logged)
            self.progress = None
            if self._rescan_s or scan_s is None:
                self._stop.wait(self._rescan_s or _RETRY_S)
            else:
                self._await_change(began_s, scan_s)

    def _await_change(self, scanned_s: float, scan_s: float) -> None:
        """Wait until the folders' dates show that files have come or gone, or a full scan is due anyway."""
        due_s = time.monotonic() + min(max(_SHORTEST_RESCAN_S, _PAUSE_PER_SCAN * scan_s), _LONGEST_RESCAN_S)
        poll_s, took_s = scanned_s + _PAUSE_PER_WORK * scan_s, 0.0
        while not self._stop.wait(max(_SHORTEST_POLL_S, min(poll_s, due_s) - time.monotonic())):
            if (began_s := time.monotonic()) >= due_s or self._indexer.sees_change():
                return
            took_before_s, took_s = took_s, time.monotonic() - began_s
            poll_s = began_s + _PAUSE_PER_POLL * min(took_before_s, took_s)  # One slow poll may be chance.

    def _index_once(self) -> float:
        """Scan, and index what is new. Returns how long the scan took."""
        library = self._library
        if not library.is_first_scan:  # The first scan has no time to lose.
            library.store.check(thoroughly=True)
        began_s = time.monotonic()
        try:
            # With none named, remembering would undo an `index --forget` that came during the scan.
            folders = library.folders or list(library.store.catalogue.folders().values())
            jobs = self._indexer.survey(folders, remember=bool(library.named))
        finally:
            library.is_first_scan = False
        scan_s = time.monotonic() - began_s
        self._refresh()
        if library.listing.tracks_total:
            self._problems.clear("library")
        if (waiting := library.listing.tracks_total - library.listing.tracks_indexed) and not self._problems.first():
            _log.info("Indexing %s.", counted(waiting, "new file"))
        self._indexer.run(jobs, self._note_progress)
        self._scanned.set()
        self._refresh()
        return scan_s

    def _note_progress(self, progress: Progress) -> None:
        self.progress = progress
        if progress.files_done:
            self._problems.clear("Indexing")
        if (left_s := progress.time_left_s()) and time.monotonic() - self._progress_logged_s > _LOG_PROGRESS_S:
            self._progress_logged_s = time.monotonic()
            files = counted(progress.files, "file")
            _log.info("Indexing: %d of %s, about %s left.", progress.files_done, files, clock(left_s))

    def _log_changes(self, logged: set[object]) -> set[object]:
        """Log the failures and the folders that are not as they were last logged, and return them all."""
        listing = self._library.listing
        for failure in listing.failures:
            if failure not in logged:
                _log.warning("%s %s.", printable(failure.path), printable(failure.reason))
        for folder in listing.folders:
            if folder not in logged:
                offline = f", {folder.tracks_offline} offline" if folder.tracks_offline else ""
                _log.info("%s: %s%s.", printable(folder.path), counted(folder.tracks, "track"), offline)
        if not listing.tracks_total:
            where = ", ".join(printable(folder.path) for folder in listing.folders) or "the library"
            self._problems.note("library", f"No music in {where} yet; check the path, or run `humdinger index FOLDER`.")
        return {*listing.failures, *listing.folders}
