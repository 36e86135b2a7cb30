"""Finding tracks by their words or their path."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from humdinger.server.library.folding import exact_name, folded
from humdinger.server.library.listing import Listing
from humdinger.server.library.storage import word_index
from humdinger.server.library.storage.catalogue import Catalogue
from humdinger.server.library.storage.word_index import Match, WordQuery
from humdinger.shared.errors import ChoiceError, RefusedError
from humdinger.shared.messages import Track
from humdinger.shared.text import composed

_MOST_CHOICES = 20


def choose(text: str, tracks: Sequence[Track]) -> Track:
    """The only track, or the only one whose whole title this is, with or without its artist. Otherwise it refuses."""
    if len(tracks) == 1:
        return tracks[0]
    if not tracks:
        raise RefusedError(f'No track fits "{text}"; give its path, its id, or words of its title and artist.')
    for form in (exact_name, folded):
        wanted = form(text)
        named = [
            track
            for track in tracks
            if (title := form(track.title)) in wanted
            and wanted in (title, form(f"{track.title} {track.artist}"), form(f"{track.artist} {track.title}"))
        ]
        if len(named) == 1:
            return named[0]
    raise ChoiceError(f'{len(tracks)} tracks fit "{text}"; add a word, or give an id.', tracks[:_MOST_CHOICES])


class Names:
    """A lookup of a listing's tracks, and of those that have no file. A track is given as the copy that fits."""

    def __init__(self, catalogue: Catalogue, listing: Listing, without_file: Iterable[Track] = ()) -> None:
        self._rows = catalogue.database.rows
        self._listing = listing
        self._without_file = list(without_file)

    def search(self, words: str) -> Iterator[Track]:
        """The tracks that have all the words, best first. No more work is done than the tracks that are read need."""
        return chain.from_iterable(self._levels(words))

    def best_fitting(self, words: str) -> list[Track]:
        """The tracks that have the words whole, or else by their beginnings, or else in any part, or else in lyrics."""
        return next(filter(None, map(list, self._levels(words))), [])

    def copies_matching(self, match: Match) -> Iterator[Track]:
        """Each copy that fits, so a recording may come several times."""
        return self._listing.copies_at(match.keys(self._rows))

    def at_path(self, text: str) -> list[Track]:
        """The tracks whose path ends most like this one, as the client may mount the music elsewhere."""
        parts = _comparable(text).split("/")
        found = [(track, _comparable(track.path or "")) for track in self._listing.copies_named(parts[-1])]
        best: list[Track] = []
        for depth in range(1, len(parts) + 1):
            ending = "/" + "/".join(parts[-depth:]).lstrip("/")
            if not (found := [(track, path) for track, path in found if path.endswith(ending)]):
                break
            # A file name alone, from some other folder, is too weak: every album has a track01.
            if depth > 1 or len(parts) == 1:
                best = [track for track, path in found if path == ending] or [track for track, _ in found]
        return list(_unseen(sorted(best, key=lambda track: (track.path, track.start_s)), set()))

    def _levels(self, words: str) -> Iterator[Iterator[Track]]:
        seen: set[str] = set()
        query = WordQuery(words)
        for each in filter(None, (query, query.without_signs())):
            if not seen:
                for level in each.levels():
                    yield _unseen(chain.from_iterable(self._matching(match, seen) for match in level), seen)
        if query and not seen:
            yield _unseen(self._matching((query.without_signs() or query).scattered(), seen), seen)

    def _matching(self, match: Match, seen: set[str]) -> Iterator[Track]:
        yield from self._listing.tracks_at(match.keys(self._rows), seen)
        if self._without_file:
            yield from (self._without_file[place] for place in match.keys(self._rows_without_file))

    @cached_property
    def _rows_without_file(self) -> word_index.Rows:
        return word_index.in_memory(self._without_file)


def _unseen(tracks: Iterable[Track], seen: set[str]) -> Iterator[Track]:
    for track in tracks:
        if track.id not in seen:
            seen.add(track.id)
            yield track


def _comparable(path: str) -> str:
    return composed(path).replace("\\", "/")
