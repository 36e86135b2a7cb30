"""Comparing the stored tracks with each other, to find their versions and to judge their copies again.

It reads no music. It goes in rounds, each of which compares some waiting tracks with each other and with all that have
had their turn, and is stored by itself. All tracks are compared by sound, and then namesakes by tune.
"""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from humdinger.server.library.folding import folded
from humdinger.server.library.storage.relations import Pair, Relations
from humdinger.server.library.storage.store import Store
from humdinger.server.search import kinship
from humdinger.server.search.segment import Arrays

_ROUND_S_OF_SOUND = 1_000_000  # It takes 80 MB. With less, the earlier tracks are read more often.
_MOST_ROUND_TRACKS = 20_000
_LONGEST_TUNE_ROUND_S = 20.0  # Each round reads all titles again, and shorter ones show progress sooner.
_TUNE_ROUND_TRACKS = 5000
_MOST_NAMESAKES = 50  # So that "Track 01" and "Allegro" take no more time than the library is long.
_TURN_WAIT_S = 1.0
# As in "01 Title", "(I Can't Get No) Title", "Title [Live]" and "Title - 2009 Remaster".
_REMARKS = re.compile(r"^\d{1,3}[ ._-]+|[(\[\uff08].*?[)\]\uff09]| [-\u2013] .*")


def compare_some(data: Path, folders: Sequence[Path], heartbeat: Callable[[], None]) -> None:
    """One round of a `Comparer`, as a worker's job."""
    Comparer(Store(data), folders).compare_some(heartbeat)


def song_name(title: str) -> str:
    """A title without the remarks that tell its versions apart."""
    return folded(_REMARKS.sub("", title)) or folded(title)


class Comparer:
    """Compares the tracks of the named folders or, with none named, of all that have been indexed."""

    def __init__(self, store: Store, folders: Sequence[Path]) -> None:
        self._store = store
        self._folder_ids = list(store.catalogue.folders(folders))
        self._by_sound = Relations(store.catalogue.database, kinship.SOUND.name, kinship.METHOD)
        self._by_tune = Relations(store.catalogue.database, kinship.TUNE.name, kinship.METHOD)

    def waiting(self) -> int:
        """How many comparisons are left: for each track, one by sound and one by tune."""
        return sum(len(each.waiting(self._folder_ids)) for each in (self._by_sound, self._by_tune))

    def compare_some(self, heartbeat: Callable[[], None] = lambda: None) -> None:
        """Do one round. If another process is at it, wait a moment instead."""
        with self._store.explained(), suppress(Timeout), self._store.comparing_lock().acquire(_TURN_WAIT_S):
            if waiting := self._by_sound.waiting(self._folder_ids):
                self._compare_sounds(_first_round(waiting), heartbeat)
            elif waiting := self._by_tune.waiting(self._folder_ids):
                self._compare_tunes(list(waiting)[:_TUNE_ROUND_TRACKS], heartbeat)

    def _compare_sounds(self, track_ids: Sequence[str], heartbeat: Callable[[], None]) -> None:
        compared, wanted = self._by_sound.begin(track_ids), set(track_ids)
        views = self._store.views(kinship.SOUND)

        def fingerprints(among: set[str]) -> Iterator[tuple[str, Arrays]]:
            for view in views:
                slots = ((slot, each) for slot, each in enumerate(view.track_ids) if each and each in among)
                yield from ((track_id, view.segment.track(slot)) for slot, track_id in slots)

        pairs = self._by_sound.copies_touching(wanted)
        versions, copies = set[Pair](), set[Pair]()
        for found in kinship.sharing_sound(dict(fingerprints(wanted)), fingerprints(compared)):
            versions.update((min(pair), max(pair)) for pair in found)
            heartbeat()
        for pair in pairs | versions:
            if kinship.is_copy(*map(self._store.analyses, pair)):
                copies.add(pair)
            heartbeat()
        self._by_sound.finish(track_ids, versions - copies, copies)

    def _compare_tunes(self, track_ids: Sequence[str], heartbeat: Callable[[], None]) -> None:
        compared, done, versions = self._by_tune.begin(track_ids), list[str](), set[Pair]()
        names = _SongNames(self._store.catalogue.titles())
        deadline_s = time.monotonic() + _LONGEST_TUNE_ROUND_S
        for track_id in track_ids:
            namesakes = sorted((names.namesakes(track_id) & compared) - self._by_sound.relatives_of(track_id))
            if (others := self._melodies(namesakes[:_MOST_NAMESAKES])) and (own := self._melodies([track_id])):
                found = kinship.sharing_tune(own[track_id], others)
                versions.update((min(track_id, other), max(track_id, other)) for other in found)
            compared.add(track_id)
            done.append(track_id)
            heartbeat()
            if time.monotonic() > deadline_s:
                break
        self._by_tune.finish(done, versions)

    def _melodies(self, track_ids: Sequence[str]) -> dict[str, Arrays]:
        return {each: melody for each in track_ids if (melody := self._store.analyses(each).get(kinship.TUNE.name))}


class _SongNames:
    """Which tracks have the same song name. A track has those of all its files."""

    def __init__(self, titles: Sequence[tuple[str, str]]) -> None:
        self._of_track: dict[str, set[str]] = defaultdict(set)
        self._tracks: dict[str, set[str]] = defaultdict(set)
        for track_id, title in titles:
            self._of_track[track_id].add(name := song_name(title))
            self._tracks[name].add(track_id)

    def namesakes(self, track_id: str) -> set[str]:
        return set[str]().union(*(self._tracks[name] for name in self._of_track[track_id]))


def _first_round(durations_s: dict[str, float]) -> list[str]:
    chosen, total_s = list[str](), 0.0
    for track_id, duration_s in durations_s.items():
        if total_s >= _ROUND_S_OF_SOUND or len(chosen) == _MOST_ROUND_TRACKS:
            break
        chosen.append(track_id)
        total_s += duration_s
    return chosen
