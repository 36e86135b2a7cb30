"""Which album a play came from, where its recording is on several."""

import math
import os
from collections.abc import Sequence
from itertools import pairwise

from humdinger.server.library.folding import folded
from humdinger.shared.messages import Track

_Album = tuple[str, str]
_VARIOUS_ARTISTS = ("variousartists", "various", "va")


class AlbumRun:
    """The latest plays in a room, as far back as one album holds them all.

    Of several such albums it takes the one in whose order they came, or else the one that it had taken before, or
    else the original: an artist's own before a compilation, and then the earliest.
    """

    def __init__(self) -> None:
        self._albums: dict[_Album, list[Track]] = {}
        """The plays, as each of those albums has them."""
        self._taken: _Album | None = None

    def add(self, copies: Sequence[Track], known: Track | None = None) -> list[Track]:
        """Take a play, given by its recording's copies with the best first, and perhaps by the one it is `known` as.

        Returns the copy for each play of the run, which ends with this one.
        """
        latest = {_album_of(copy): copy for copy in reversed(copies)}
        shared = {album: [*tracks, latest[album]] for album, tracks in self._albums.items() if album in latest}
        self._albums = shared or {album: [latest[album]] for album in dict.fromkeys(map(_album_of, copies))}
        before = _album_of(known) if known else self._taken
        self._taken = min(self._albums, key=lambda album: _rank(self._albums[album], album == before))
        return self._albums[self._taken]


def _album_of(track: Track) -> _Album:
    """Many artists have a "Greatest Hits", so without an album artist the folder tells them apart."""
    folder = os.path.dirname(track.path or "")  # noqa: PTH120
    return folded(track.album or ""), folded(track.album_artist or "") or folder


def _rank(tracks: Sequence[Track], was_taken: bool) -> tuple[int, bool, bool, bool, float]:
    numbers = [track.track_number or 0 for track in tracks]
    in_order = sum(0 < first == second - 1 for first, second in pairwise(numbers))
    last = tracks[-1]
    is_compilation = folded(last.album_artist or "") in _VARIOUS_ARTISTS
    return -in_order, not was_taken, last.album is None, is_compilation, last.year or math.inf
