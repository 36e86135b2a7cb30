"""The server's state, and the background work that keeps it up to date."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from humdinger.server.library.indexing.indexer import Indexer, Progress
from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.store import Store
from humdinger.server.personal.access import Access
from humdinger.server.personal.history import History
from humdinger.server.personal.lessons import Lessons
from humdinger.server.personal.schema import open_personal
from humdinger.server.session.snapshot import Snapshot
from humdinger.shared.errors import HumdingerError
from humdinger.shared.settings import Settings
from humdinger.shared.text import clock, counted, printable

_REFRESH_S = 0.2
_LOG_PROGRESS_S = 30.0
_SHORTEST_RESCAN_S, _LONGEST_RESCAN_S = 5.0, 600.0
_PAUSE_PER_SCAN = 200  # So that scanning takes half a percent of the time.
_SHORTEST_GLANCE_S = 0.5
_PAUSE_PER_GLANCE = 100
_PAUSE_PER_WORK = 10  # However fast the library changes, following it takes only a tenth of the time.
_RETRY_S = 60.0

_log = logging.getLogger(__name__)


class _Revisions(NamedTuple):
    library: tuple[object, bool]
    """The catalogue's, and whether the first scan is under way."""
    lessons: object


class AppState:
    """Serves the named folders or, with none named, all that have been indexed."""

    snapshot: Snapshot
    """Replaced whole, so reading it never waits."""

    def __init__(self, settings: Settings, folders: Sequence[Path]) -> None:
        self.settings = settings
        self.store = Store(settings.data)
        personal = open_personal(settings.data)
        self.access = Access(settings.data, personal)
        self.lessons = Lessons(personal)
        self.history = History(personal)
        self.progress: Progress | None = None
        self.stop = threading.Event()
        self._named = folders
        self._folders = folders
        self._began_at: float | None = None
        self._scanning = False
        self._problems: dict[str, str] = {}
        self._progress_logged_s = -_LOG_PROGRESS_S
        self._refresh_lock = threading.Lock()
        self.store.check(thoroughly=False)
        began_s = time.monotonic()
        self._revisions = self._read_revisions()
        self.snapshot = Snapshot(self.store, Listing(self.store.catalogue, folders), self.lessons.all())
        self._opening_s = time.monotonic() - began_s

    @property
    def problem(self) -> str | None:
        """What the owner should see to."""
        return next(iter(self._problems.copy().values()), None)

    def refresh(self) -> None:
        """Take a new snapshot, if this process or another has changed anything."""
        with self._refresh_lock:
            if (revisions := self._read_revisions()) == self._revisions:
                return
            listing = self.snapshot.listing
            if revisions.library != self._revisions.library:
                self._take_up_announced_folders()
                listing = Listing(self.store.catalogue, self._folders, revisions.library[-1], earlier=listing)
            taught = self.snapshot.taught if revisions.lessons == self._revisions.lessons else self.lessons.all()
            self.snapshot = Snapshot(self.store, listing, taught, earlier=self.snapshot)
            self._revisions = revisions
            if listing.tracks_total:
                self._problems.pop("library", None)

    def keep_up_to_date(self) -> list[threading.Thread]:
        """Index and refresh in the background. The threads end soon after `stop` is set."""
        self._began_at = time.time()
        self._scanning = True
        self.refresh()
        threads = [threading.Thread(target=job, daemon=True) for job in (self._keep_indexing, self._keep_refreshing)]
        for thread in threads:
            thread.start()
        return threads

    def _read_revisions(self) -> _Revisions:
        return _Revisions((self.store.catalogue.database.revision(), self._scanning), self.lessons.revision())

    def _take_up_announced_folders(self) -> None:
        """Whoever runs `index` beside a server expects to find that music there, whatever the server was told."""
        if self._named and self._began_at:
            announced = self.store.catalogue.folders(since=self._began_at).values()
            for folder in set(announced) - set(self._folders):
                _log.info("Serving %s too, until this server stops; name it to keep it.", printable(str(folder)))
            self._folders = list(dict.fromkeys([*self._named, *announced]))

    def _keep_refreshing(self) -> None:
        pause_s = _REFRESH_S
        while not self.stop.wait(pause_s):
            began_s = time.monotonic()
            with self._outliving_faults("Refreshing"):
                self.refresh()
            pause_s = max(_REFRESH_S, _PAUSE_PER_WORK * (time.monotonic() - began_s))

    def _keep_indexing(self) -> None:
        indexer = Indexer(self.store, self.settings.exclude, self.stop)
        told: set[object] = set()
        # A large library's first answers come before its first scan, which would compete for the interpreter.
        self.stop.wait(min(_PAUSE_PER_WORK * self._opening_s, _SHORTEST_RESCAN_S))
        while not self.stop.is_set():
            began_s, scan_s = time.monotonic(), None
            with self._outliving_faults("Indexing"):
                scan_s = self._index_once(indexer)
                if not self.stop.is_set():
                    told = self._tell_changes(told)
            self.progress = None
            if self.settings.rescan_s or scan_s is None:
                self.stop.wait(self.settings.rescan_s or _RETRY_S)
            else:
                self._await_change(indexer, began_s, scan_s)

    def _await_change(self, indexer: Indexer, scanned_s: float, scan_s: float) -> None:
        """Until a glance shows that files have come or gone, or it is time to look at them all anyway."""
        due_s = time.monotonic() + min(max(_SHORTEST_RESCAN_S, _PAUSE_PER_SCAN * scan_s), _LONGEST_RESCAN_S)
        glance_s, took_s = scanned_s + _PAUSE_PER_WORK * scan_s, 0.0
        while not self.stop.wait(max(_SHORTEST_GLANCE_S, min(glance_s, due_s) - time.monotonic())):
            if (began_s := time.monotonic()) >= due_s or indexer.sees_change():
                return
            took_before_s, took_s = took_s, time.monotonic() - began_s
            glance_s = began_s + _PAUSE_PER_GLANCE * min(took_before_s, took_s)  # One slow glance may be chance.

    def _index_once(self, indexer: Indexer) -> float:
        """Returns how long the scan took."""
        if not self._scanning:  # The first scan has no time to lose.
            self.store.check(thoroughly=True)
        began_s = time.monotonic()
        try:
            # With none named, remembering would undo an `index --forget` that came during the scan.
            folders = self._folders or list(self.store.catalogue.folders().values())
            jobs = indexer.survey(folders, remember=bool(self._named))
        finally:
            self._scanning = False
        scan_s = time.monotonic() - began_s
        self.refresh()
        if (waiting := self.snapshot.listing.tracks_total - self.snapshot.listing.tracks_indexed) and not self.problem:
            _log.info("Indexing %s.", counted(waiting, "new file"))
        indexer.run(jobs, self._note_progress)
        self.refresh()
        return scan_s

    def _note_progress(self, progress: Progress) -> None:
        self.progress = progress
        if progress.files_done:
            self._problems.pop("Indexing", None)
        if (left_s := progress.time_left_s()) and time.monotonic() - self._progress_logged_s > _LOG_PROGRESS_S:
            self._progress_logged_s = time.monotonic()
            files = counted(progress.files, "file")
            _log.info("Indexing: %d of %s, about %s left.", progress.files_done, files, clock(left_s))

    def _tell_changes(self, told: set[object]) -> set[object]:
        """Log the failures and the folders that are not as they were last told, and return them all."""
        listing = self.snapshot.listing
        for failure in listing.failures:
            if failure not in told:
                _log.warning("%s %s.", printable(failure.path), printable(failure.reason))
        for folder in listing.folders:
            if folder not in told:
                offline = f", {folder.tracks_offline} offline" if folder.tracks_offline else ""
                _log.info("%s: %s%s.", printable(folder.path), counted(folder.tracks, "track"), offline)
        if not listing.tracks_total:
            where = ", ".join(printable(folder.path) for folder in listing.folders) or "the library"
            self._note_problem("library", f"No music in {where} yet; check the path, or run `humdinger index FOLDER`.")
        return {*listing.failures, *listing.folders}

    @contextmanager
    def _outliving_faults(self, work: str) -> Iterator[None]:
        """Nobody watches this machine, so a fault is told once, shown in `status`, and tried again."""
        try:
            yield
        except HumdingerError as error:
            self._note_problem(work, str(error))
        except Exception as error:
            self._note_problem(work, f"{work} failed ({error!r}); see the server's log.", error)
        else:
            self._problems.pop(work, None)

    def _note_problem(self, topic: str, problem: str, cause: Exception | None = None) -> None:
        if self._problems.get(topic) != problem:
            _log.error("%s", problem, exc_info=cause)
        self._problems[topic] = problem
