"""The part of the store that one server answers from."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.store import Store
from humdinger.shared.text import printable

_log = logging.getLogger(__name__)


class ServedLibrary:
    """The named folders or, with none named, all that have been indexed."""

    def __init__(self, store: Store, named: Sequence[Path]) -> None:
        self.store = store
        self.named = named
        self.folders = named
        """Those, and any that `index` has announced since `follow_announcements`."""
        self.is_first_scan = False
        self._following_since: float | None = None
        store.check(thoroughly=False)
        self._revision = store.catalogue.database.revision(), self.is_first_scan
        self.listing = Listing(store.catalogue, named)

    def follow_announcements(self) -> None:
        """From now on, also serve each folder that `index` is run on: whoever does that expects to find it here."""
        self._following_since = time.time()

    def refresh(self) -> None:
        """Replace `listing`, if this process or another has changed the catalogue. For one thread at a time."""
        catalogue, scanning = self.store.catalogue, self.is_first_scan
        if (revision := (catalogue.database.revision(), scanning)) == self._revision:
            return
        if self.named and self._following_since:
            announced = catalogue.folders(since=self._following_since).values()
            for folder in set(announced) - set(self.folders):
                _log.info("Serving %s too, until this server stops; name it to keep it.", printable(str(folder)))
            self.folders = list(dict.fromkeys([*self.named, *announced]))
        self.listing = Listing(catalogue, self.folders, scanning, earlier=self.listing)
        self._revision = revision
