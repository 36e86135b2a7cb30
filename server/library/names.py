"""Finding tracks by their words or their path."""

import heapq
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property

from humdinger.shared.messages import Track


class _Folding(dict[int, str]):
    """A table for `str.translate`, filled as letters turn up."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        dropped = unicodedata.combining(letter) or letter in "'\u2019"
        self[code] = "" if dropped else letter if letter.isalnum() else " "
        return self[code]


_FOLDING = _Folding()


def folded(text: str) -> str:
    """Words without case, accents or punctuation, so that "dont fur elise" finds "Don't" and "Für Elise"."""
    return " ".join(unicodedata.normalize("NFKD", text.casefold()).translate(_FOLDING).split())


def words_of(track: Track) -> str:
    return folded(f"{track.title} {track.artist or ''} {track.album or ''}")


class Names:
    """Nothing is worked out until it is needed, and then no words that an `earlier` one has worked out."""

    def __init__(self, tracks: Iterable[Track], earlier: "Names | None" = None) -> None:
        self._tracks = list(tracks)
        self._known_words: Mapping[Track, str] = earlier._known_words if earlier else {}

    def having(self, words: str, most: int | None = None) -> list[Track]:
        """The first tracks whose title, artist and album hold all the words, in order of artist and title."""
        if not (wanted := set(folded(words).split())):
            return []
        found: Iterable[tuple[Track, str]] = self._words.items()
        for word in wanted:
            found = [pair for pair in found if word in pair[1]]
        tracks = [track for track, _ in found]
        return heapq.nsmallest(most or len(tracks), tracks, key=_shelf_mark)

    def at_path(self, text: str) -> list[Track]:
        """Those whose path ends most like this one, as the client may mount the music elsewhere."""
        parts = _slashed(text).split("/")
        found = [
            (track, _slashed(path))
            for track in self._tracks
            if track.path and (track.copies or track.path.endswith(parts[-1]))
            for path in (track.path, *track.copies)
        ]
        best: list[Track] = []
        for depth in range(1, len(parts) + 1):
            ending = "/" + "/".join(parts[-depth:]).lstrip("/")
            if not (found := [(track, path) for track, path in found if path.endswith(ending)]):
                break
            # A file name alone, from some other folder, is too weak: every album has a track01.
            if depth > 1 or len(parts) == 1:
                best = [track for track, path in found if path == ending] or [track for track, _ in found]
        return sorted(set(best), key=lambda track: (track.path, track.start_s))

    @cached_property
    def _words(self) -> Mapping[Track, str]:
        known = self._known_words
        self._known_words = {track: known.get(track) or words_of(track) for track in self._tracks}
        return self._known_words


def _shelf_mark(track: Track) -> tuple[bool, str, str, str]:
    return track.artist is None, track.artist or "", track.title, track.id


def _slashed(path: str) -> str:
    return path.replace("\\", "/")
