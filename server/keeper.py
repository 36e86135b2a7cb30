"""The server's state, and the background work that keeps it up to date."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from humdinger.shared.text import clock, counted, printable

_REFRESH_S = 0.5
_LOG_PROGRESS_S = 30.0
_FIRST_CHECK_S = 60.0
_CHECK_EVERY_S = 7 * 24 * 3600.0
_SHORTEST_RESCAN_S, _LONGEST_RESCAN_S = 5.0, 600.0
_PAUSE_PER_SCAN = 200  # So that scanning takes half a percent of the time.
_RETRY_S = 60.0

_log = logging.getLogger(__name__)


class Keeper:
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
        self._revision: object = None
        self.store.check(thoroughly=False)
        self.refresh()

    @property
    def problem(self) -> str | None:
        """What the owner should see to."""
        return next(iter(self._problems.copy().values()), None)

    def refresh(self) -> None:
        """Take a new snapshot, if this process or another has changed anything."""
        with self._refresh_lock:
            revision = self.store.catalogue.database.revision(), self.lessons.revision(), self._scanning
            if revision != self._revision:
                self._take_up_announced_folders()
                listing = Listing(self.store.catalogue, self._folders, scanning=revision[-1])
                self.snapshot = Snapshot(self.store, listing, self.lessons.all())
                self._revision = revision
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
            pause_s = max(_REFRESH_S, 10 * (time.monotonic() - began_s))

    def _keep_indexing(self) -> None:
        indexer = Indexer(self.store, self.settings.exclude, self.stop)
        check_at_s = time.monotonic() + _FIRST_CHECK_S
        told: set[object] = set()
        while True:
            pause_s = _RETRY_S
            with self._outliving_faults("Indexing"):
                if time.monotonic() > check_at_s:
                    self.store.check(thoroughly=True)
                    check_at_s = time.monotonic() + _CHECK_EVERY_S
                scan_s = self._index_once(indexer)
                if not self.stop.is_set():
                    told = self._tell_changes(told)
                pause_s = min(max(_SHORTEST_RESCAN_S, _PAUSE_PER_SCAN * scan_s), _LONGEST_RESCAN_S)
            self.progress = None
            if self.stop.wait(self.settings.rescan_s or pause_s):
                return

    def _index_once(self, indexer: Indexer) -> float:
        """Returns how long the scan took."""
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
