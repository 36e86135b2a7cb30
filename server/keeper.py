"""The server's state, and the background work that keeps it up to date."""

import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from humdinger.server.library.indexer import Indexer, Progress
from humdinger.server.library.listing import Listing
from humdinger.server.library.store import Store
from humdinger.server.personal.access import Access
from humdinger.server.personal.history import History
from humdinger.server.personal.lessons import Lessons
from humdinger.server.personal.schema import open_personal
from humdinger.server.snapshot import Snapshot
from humdinger.shared.errors import HumdingerError
from humdinger.shared.settings import Settings
from humdinger.shared.text import clock, counted, path_text, printable

_REFRESH_S = 0.5
_LOG_PROGRESS_S = 30.0
_FIRST_CHECK_S = 120.0
_CHECK_EVERY_S = 7 * 24 * 3600.0

_log = logging.getLogger(__name__)


class Keeper:
    """Serves the named folders or, with none named, all that have been indexed."""

    def __init__(self, settings: Settings, folders: Sequence[Path]) -> None:
        self.settings = settings
        self.store = Store(settings.data)
        personal = open_personal(settings.data)
        self.access = Access(settings.data, personal)
        self.lessons = Lessons(personal)
        self.history = History(personal)
        self.progress: Progress | None = None
        self.problem: str | None = None
        """Why indexing is held up."""
        self.stop = threading.Event()
        self._folders = folders
        self._surveyed = threading.Event()
        self._surveyed.set()
        self._refresh_lock = threading.Lock()
        self._revision: object = None
        self.refresh()

    @property
    def snapshot(self) -> Snapshot:
        # Until the first scan, a new library would pass for an empty one.
        if not self._snapshot.listing.tracks_total:
            self._surveyed.wait(10)
        return self._snapshot

    def refresh(self) -> None:
        """Take a new snapshot, if this process or another has changed anything."""
        with self._refresh_lock:
            revision = self.store.catalogue.database.revision(), self.lessons.revision()
            if revision != self._revision:
                self._snapshot = Snapshot(self.store, Listing(self.store.catalogue, self._folders), self.lessons.all())
                self._revision = revision

    def keep_up_to_date(self) -> None:
        """Index and refresh in the background until `stop` is set."""
        self._surveyed.clear()
        for job in (self._keep_indexing, self._keep_refreshing):
            threading.Thread(target=job, daemon=True).start()

    def _keep_refreshing(self) -> None:
        pause_s = _REFRESH_S
        while not self.stop.wait(pause_s):
            began_s = time.monotonic()
            try:
                self.refresh()
            except HumdingerError as error:
                self._note_problem(str(error))
            pause_s = max(_REFRESH_S, 10 * (time.monotonic() - began_s))

    def _keep_indexing(self) -> None:
        indexer = Indexer(self.store, self.settings.exclude, self.stop)
        check_at_s = time.monotonic() + _FIRST_CHECK_S
        while True:
            try:
                if time.monotonic() > check_at_s:
                    self.store.check(thoroughly=True)
                    check_at_s = time.monotonic() + _CHECK_EVERY_S
                self._index_once(indexer)
                self.problem = None
            except HumdingerError as error:
                self._note_problem(str(error))
            except Exception as error:  # Indexing must outlive a fault, on a machine that nobody watches.
                _log.exception("Indexing failed.")
                self.problem = f"Indexing failed ({error!r}); see the server's log."
            self.progress = None
            self._surveyed.set()
            if self.stop.wait(self.settings.rescan_s):
                return

    def _index_once(self, indexer: Indexer) -> None:
        before, first = self._snapshot.listing, not self._surveyed.is_set()
        jobs = indexer.survey(self._folders or list(self.store.catalogue.folders().values()), remember=True)
        self.refresh()
        self._surveyed.set()
        logged_s = -_LOG_PROGRESS_S

        def report(progress: Progress) -> None:
            nonlocal logged_s
            self.progress = progress
            left_s = progress.time_left_s()
            if left_s and time.monotonic() - logged_s > _LOG_PROGRESS_S:
                logged_s = time.monotonic()
                _log.info(
                    "Indexing: %d of %s, about %s left.",
                    progress.files_done,
                    counted(progress.files, "file"),
                    clock(left_s),
                )

        indexer.run(jobs, report)
        self.refresh()
        after = self._snapshot.listing
        for failure in set(after.failures) - set(before.failures):
            _log.warning("%s %s.", printable(failure.path), printable(failure.reason))
        if (first or after.folders != before.folders) and not self.stop.is_set():
            for folder in after.folders:
                offline = f", {folder.tracks_offline} offline" if folder.tracks_offline else ""
                _log.info("%s: %s%s.", printable(folder.path), counted(folder.tracks, "track"), offline)
            if not after.tracks_total:
                where = ", ".join(printable(path_text(folder)) for folder in self._folders) or "the library"
                _log.warning("No music in %s yet; check the path, or run `humdinger index FOLDER`.", where)

    def _note_problem(self, problem: str) -> None:
        if problem != self.problem:
            _log.error("%s", problem)
        self.problem = problem
