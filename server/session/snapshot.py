"""The library at one moment: its tracks and their indexes. A query keeps the snapshot that it began with."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from humdinger.server.library.listing import Listing
from humdinger.server.library.names import Names, choose
from humdinger.server.library.storage.store import Store
from humdinger.server.personal.relinking import Links
from humdinger.server.personal.taught_hums import TaughtTune
from humdinger.server.search.interface import Candidate, IndexT, Search
from humdinger.server.search.registry import SEARCHES
from humdinger.shared.errors import RefusedError
from humdinger.shared.messages import Result, Tags, Track

_NO_LINKS = Links()
_NO_COPIES: Mapping[str, Track] = {}


class Snapshot:
    """All that can be found: a listing's tracks and the taught hums. It reuses what holds of an `earlier` one."""

    def __init__(
        self,
        store: Store,
        listing: Listing,
        taught: Sequence[TaughtTune] = (),
        links: Links = _NO_LINKS,
        earlier: "Snapshot | None" = None,
    ) -> None:
        self.listing: Listing = listing
        self.taught = taught
        self.links = links
        self._without_file = {
            tune.track.id: tune.track if tune.is_title_only else _orphan(tune.track)
            for tune in taught
            if tune.is_title_only or tune.track.id in links.orphans
        }
        self.names = Names(store.catalogue, listing, self._without_file.values())
        is_unchanged = earlier and earlier.listing is listing
        self._untaught: dict[str, Any] = earlier._untaught if earlier and is_unchanged else _open(store, listing)
        models = [(track.id, model) for tune in taught if (track := self.track(tune.track.id)) for model in tune.models]
        self._indexes = self._untaught | {
            search.name: search.with_taught(self._untaught[search.name], models)
            for search in SEARCHES
            if search.with_taught
        }

    def index(self, search: Search[IndexT]) -> IndexT:
        """One search's index of these tracks."""
        index: IndexT = self._indexes[search.name]
        return index

    def track(self, track_id: str) -> Track | None:
        """The track that stands for an id or a copy's id, also if that file has since been replaced."""
        if "-" in track_id and (copies := self.copies_of(track_id.partition("-")[0])):
            return next((each for each in copies if each.copy_id == track_id), copies[0])
        return self.listing.tracks.get(self._leader(track_id)) or self._without_file.get(track_id)

    def copies_of(self, track_id: str) -> list[Track]:
        """The recording as each of its files has it, the leading one first."""
        return self.listing.copies_of(self._leader(track_id))

    def as_it_is_now(self, stored: Track) -> Track:
        """A track that was taught or played, on the same album, wherever it has moved. An orphan keeps its path."""
        if stored.id in self.links.orphans:
            return msgspec.structs.replace(stored, orphaned=True)
        alike = (each for each in self.copies_of(stored.id) if each.album == stored.album or each.path == stored.path)
        return next(alike, None) or self.track(stored.id) or stored

    def results(self, candidates: Iterable[Candidate], copies: Mapping[str, Track] = _NO_COPIES) -> list[Result]:
        """A search's candidates with their tracks' details, for a reply. `copies` has the one to give for some ids."""
        return [
            Result(
                **msgspec.structs.asdict(track),
                confidence=round(float(candidate.confidence), 4),
                position_s=round(max(0.0, float(candidate.position_s)), 2),
                passage_s=candidate.passage_s and round(candidate.passage_s, 2),
                versions=tuple(self.results(candidate.versions)),
            )
            for candidate in candidates
            if (track := copies.get(candidate.track_id) or self.track(candidate.track_id))
        ]

    def require_tracks(self) -> None:
        """Refuse if there is nothing to find, and nothing waiting to be indexed."""
        if not self.listing.tracks_total and not self._without_file:
            raise RefusedError("The library is empty; give the server music with `humdinger serve FOLDER`.")

    def resolve(self, text: str) -> Track:
        """The one track that an id, a path or some words name."""
        return self.track(text) or choose(text, self.names.at_path(text) or self.names.best_fitting(text))

    def _leader(self, track_id: str) -> str:
        return self.listing.leaders.get(self.links.successors.get(track_id, track_id), "")


def _open(store: Store, listing: Listing) -> dict[str, Any]:
    # Only the leading copy of a recording is in view, so no search ever meets two.
    leading = dict(zip(listing.tracks, listing.tracks, strict=True)).get
    return {search.name: search.open_index(store.views(search, leading)) for search in SEARCHES}


def _orphan(track: Track) -> Track:
    """A track whose file has gone, as a result: it answers by its names, and there is nothing to play."""
    tags = {name: getattr(track, name) for name in Tags.__struct_fields__}
    return Track(**tags, id=track.id, path=None, orphaned=True)
