"""What all of a server's connections share."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

from humdinger.server.library.problems import Problems
from humdinger.server.library.served import ServedLibrary
from humdinger.server.library.storage.store import Store
from humdinger.server.library.watcher import LibraryWatcher
from humdinger.server.personal.access import Access
from humdinger.server.personal.history import History
from humdinger.server.personal.relinking import Relinker
from humdinger.server.personal.schema import open_personal
from humdinger.server.personal.taught_hums import TaughtHums
from humdinger.server.session.snapshot import Snapshot
from humdinger.shared.settings import Settings


class AppState:
    """The state of a server of the named folders or, with none named, of all that have been indexed."""

    snapshot: Snapshot
    """Replaced whole, so reading it never waits."""

    def __init__(self, settings: Settings, folders: Sequence[Path]) -> None:
        self.settings = settings
        self.stop = threading.Event()
        self.problems = Problems()
        self.store = Store(settings.data)
        personal = open_personal(settings.data)
        self.access = Access(settings.data, personal)
        self.taught_hums = TaughtHums(personal)
        self.history = History(personal)
        self.relinker = Relinker(personal, self.store)

        began_s = time.monotonic()
        self._library = ServedLibrary(self.store, folders)
        self._refresh_lock = threading.Lock()
        self._taught_revision = self.taught_hums.revision()
        listing = self._library.listing
        self.snapshot = Snapshot(self.store, listing, self.taught_hums.all(), self.relinker.links(listing))
        self._opening_s = time.monotonic() - began_s
        self.watcher = LibraryWatcher(self._library, settings, self.refresh, self.problems, self.stop)

    @property
    def folders(self) -> Sequence[Path]:
        """The folders that are served by name; none if all are."""
        return self._library.folders

    def watch_library(self) -> list[threading.Thread]:
        """Index and refresh in the background. The threads end soon after `stop` is set."""
        return self.watcher.start(self._opening_s)

    def refresh(self) -> None:
        """Take a new snapshot, if this process or another has changed the library or the taught hums."""
        with self._refresh_lock:
            earlier, taught_revision = self.snapshot, self.taught_hums.revision()
            self._library.refresh()
            listing, is_retaught = self._library.listing, taught_revision != self._taught_revision
            if listing is not earlier.listing or is_retaught or not earlier.links.is_complete:
                taught = self.taught_hums.all() if is_retaught else earlier.taught
                self.snapshot = Snapshot(self.store, listing, taught, self.relinker.links(listing), earlier)
                self._taught_revision = taught_revision
