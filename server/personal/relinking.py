"""Finding the track of a taught hum or a play again, after its file was replaced by another of the same recording.

A track's id is a hash of its compressed sound, so a new encoding has a new id. The personal database therefore keeps
a signature of each track that it names: a sample of its fingerprint. Which new track has that signature can be worked
out again, so it is noted in the catalogue.
"""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import PureWindowsPath

import numpy as np

from humdinger.server.library.folding import exact_name
from humdinger.server.library.formats.suffixes import is_midi
from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.database import Database
from humdinger.server.library.storage.store import Store
from humdinger.server.personal.schema import stored_track
from humdinger.server.search import recording
from humdinger.server.search.recording import signatures
from humdinger.server.search.recording.fingerprint import Rows
from humdinger.shared.errors import LibraryError
from humdinger.shared.messages import Track

_LEAD_IN_AND_OUT_S = 10.0  # How much the lengths of two rips may differ, where their sound is compared.
_SAME_LENGTH_S = 3.0  # And where only their names are.
_LONGEST_ROUND_S = 1.0  # The rest waits for the next round, so that a snapshot is never held up for long.


@dataclass(frozen=True)
class Links:
    """What has become of the tracks, named in taught hums and plays, that no file holds any more."""

    successors: Mapping[str, str] = field(default_factory=dict)
    """From such a track's id to that of the same recording in another file."""
    orphans: Collection[str] = frozenset()
    """The ids of those that have no successor."""
    is_complete: bool = True
    """False while some are still to be looked for."""


class Relinker:
    """Keeps the signatures, and looks for successors."""

    def __init__(self, database: Database, store: Store) -> None:
        self._database = database
        self._store = store

    def sign(self, track_ids: Collection[str]) -> None:
        """Keep the signatures of those of these tracks that lack one, as far as the index has their fingerprints."""
        is_signed = partial(self._database.rows, "SELECT 1 FROM signatures WHERE version = ? AND track = ?")
        unsigned = (each for each in track_ids if not is_signed(signatures.VERSION, each))
        analysed = [each for each in unsigned if recording.SEARCH.name in self._store.catalogue.versions(each)]
        index = self._fingerprints() if analysed else None
        signed = [
            (track_id, signatures.VERSION, signatures.signature_of(rows))
            for track_id in analysed
            if index and (rows := index.library.rows_of(track_id)) is not None
        ]
        if signed:
            # On a full disk, a later round of `links` does it.
            with suppress(LibraryError), self._database.transaction() as connection:
                connection.executemany("INSERT OR REPLACE INTO signatures VALUES (?, ?, ?)", signed)

    def links(self, listing: Listing) -> Links:
        """Sign the tracks that lack a signature, and look for the missing ones among the files that are new to them."""
        catalogue = self._store.catalogue
        # Taught tracks come first. A tune that has only a title is no track.
        query = """SELECT track, version, max(is_taught) FROM (
                SELECT track, 1 AS is_taught FROM lessons WHERE track NOT GLOB 'tune-*' UNION SELECT track, 0 FROM plays
            ) LEFT JOIN signatures USING (track) GROUP BY track ORDER BY 3 DESC"""
        used = self._database.rows(query)
        self.sign([track_id for track_id, version, _ in used if version != signatures.VERSION])

        def is_held(track_id: str) -> bool:
            return track_id in listing.leaders or catalogue.holds(track_id)

        before, last_change = catalogue.successors(), catalogue.last_change()
        searches, due = {}, deque[str]()
        for track_id, _, is_taught in used:
            if not is_held(track_id):
                successor, until = before.get(track_id, (None, 0))
                if successor and not is_held(successor):  # It has been replaced in turn.
                    successor, until = None, 0
                searches[track_id] = successor, until
                # While a lost index is rebuilt, nearly all that was played is about to come back under its old id.
                can_wait = not is_taught and listing.tracks_indexed < listing.tracks_total
                if not successor and until < last_change and not can_wait:
                    due.append(track_id)

        newcomers = cache(partial(_Newcomers, self._store, cache(self._fingerprints)))
        deadline_s = time.monotonic() + _LONGEST_ROUND_S
        while due and time.monotonic() < deadline_s:
            track_id = due.popleft()
            searches[track_id] = newcomers(searches[track_id][1]).successor(*self._sought(track_id)), last_change
        if searches != before:
            with suppress(LibraryError):  # On a full disk, they are looked for again the next time.
                catalogue.replace_successors(searches)
        successors = {track_id: successor for track_id, (successor, _) in searches.items() if successor}
        return Links(successors, searches.keys() - successors.keys(), not due)

    def _fingerprints(self) -> recording.RecordingIndex:
        """Of all tracks: also of copies that do not lead, and of deleted files whose analysis is still kept."""
        return recording.SEARCH.open_index(self._store.views(recording.SEARCH))

    def _sought(self, track_id: str) -> tuple[Track, Rows | None]:
        """A track as it last was, and its signature."""
        details = """SELECT coalesce((SELECT details FROM lessons WHERE track = ?1),
            (SELECT details FROM plays WHERE track = ?1 ORDER BY id DESC))"""
        peaks = "SELECT CAST(peaks AS BLOB) FROM signatures WHERE track = ? AND version = ?"
        stored = self._database.rows(peaks, track_id, signatures.VERSION)
        track = stored_track(track_id, self._database.rows(details, track_id)[0][0])
        return track, signatures.sampled_rows(stored[0][0]) if stored else None


class _Newcomers:
    """The tracks of the files that have changed since one of the catalogue's changes."""

    def __init__(self, store: Store, fingerprints: Callable[[], recording.RecordingIndex], since: int) -> None:
        self._tracks = store.catalogue.tracks_changed(since)
        self._fingerprints = fingerprints
        self._durations_s = np.array([track.duration_s for track in self._tracks])

    def successor(self, old: Track, signature: Rows | None) -> str | None:
        """By its sound. Without a signature, as for MIDI, the title, the artist and the length must all agree."""
        namesakes = [track for name in _names(old) for track in self._by_name.get(name, ())]
        if signature is None:
            same = (
                track
                for track in namesakes
                if abs(track.duration_s - old.duration_s) <= _SAME_LENGTH_S or _is_same_midi_file(old, track)
            )
            return min((track.id for track in same if _tags(track) == _tags(old)), default=None)
        # The old file may have been read while it was still being copied, so a namesake may be any longer.
        likely = [track for track in namesakes if track.duration_s > old.duration_s - _LEAD_IN_AND_OUT_S]
        as_long = np.flatnonzero(np.abs(self._durations_s - old.duration_s) <= _LEAD_IN_AND_OUT_S)
        for track in [*likely, *(self._tracks[place] for place in as_long)]:
            rows = self._fingerprints().library.rows_of(track.id)
            if rows is not None and signatures.has_signature(rows, signature):
                return track.id
        return None

    @cached_property
    def _by_name(self) -> Mapping[str, Sequence[Track]]:
        by_name: dict[str, list[Track]] = {}
        for track in self._tracks:
            for name in _names(track):
                by_name.setdefault(name, []).append(track)
        return by_name


def _names(track: Track) -> Iterable[str]:
    """Its title, and its file's name without the extension, whichever system's path that is."""
    return dict.fromkeys(map(exact_name, (track.title, PureWindowsPath(track.path or track.title).stem)))


def _is_same_midi_file(old: Track, new: Track) -> bool:
    """Its length may differ after an edit, or once it is read better. The new path is relative to its folder."""
    return is_midi(new.path or "") and (old.path or "").replace("\\", "/").endswith(f"/{new.path}")


def _tags(track: Track) -> tuple[str, str]:
    return exact_name(track.title), exact_name(track.artist or "")
