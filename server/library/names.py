"""Finding tracks by their words or their path."""

import heapq
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from humdinger.shared.errors import ChoiceError, RefusedError
from humdinger.shared.messages import Track

_MOST_CHOICES = 20
_AS_TYPED = str.maketrans({"\u2019": "'", "\u266f": "#"})
_ACCENT_OR_APOSTROPHE = re.compile("[\u0300-\u036f']")  # Marks of other scripts, such as kana's, make another letter.
_STRAY_ACCIDENTAL = re.compile("(?<!\\b[a-g])[#\u266d]")  # Any that does not follow the name of a note.


class _Separators(dict[int, str]):
    """A table for `str.translate` that turns what is no part of a word into a space, filled as letters turn up."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        self[code] = letter if unicodedata.category(letter)[0] in "LMN" or letter in "#\u266d" else " "
        return self[code]


_SEPARATORS = _Separators()


def exact_name(text: str) -> str:
    """A name without only what a keyboard or a file system may vary: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKD", text.casefold()).translate(_AS_TYPED).split())


def folded(text: str) -> str:
    """Words without case, accents or punctuation, so that "dont fur elise" finds "Don't" and "Für Elise".

    What tells two titles apart stays: the sharp of "C#", and the marks of scripts such as kana and Devanagari.
    """
    text = _ACCENT_OR_APOSTROPHE.sub("", exact_name(text))
    if "#" in text or "\u266d" in text:
        text = _STRAY_ACCIDENTAL.sub(" ", text)
    return " ".join(unicodedata.normalize("NFC", text).translate(_SEPARATORS).split())


def words_of(track: Track) -> str:
    """The folded title, artist and album."""
    return folded(f"{track.title} {track.artist or ''} {track.album or ''}")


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
            if wanted.startswith(title := form(track.title)) and wanted in (title, form(f"{title} {track.artist}"))
        ]
        if len(named) == 1:
            return named[0]
    raise ChoiceError(f'{len(tracks)} tracks fit "{text}"; add a word, or give an id.', tracks[:_MOST_CHOICES])


class Names:
    """A lookup of tracks by words or path. Words are folded at first use, unless an `earlier` one has them."""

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
        return heapq.nsmallest(most or len(tracks), tracks, key=_by_artist_and_title)

    def at_path(self, text: str) -> list[Track]:
        """The tracks whose path ends most like this one, as the client may mount the music elsewhere."""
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


def _by_artist_and_title(track: Track) -> tuple[bool, str, str, str]:
    return track.artist is None, track.artist or "", track.title, track.id


def _slashed(path: str) -> str:
    return path.replace("\\", "/")
