"""The library at one moment: its tracks and their indexes. A query keeps the snapshot that it began with."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import msgspec

from humdinger.server import likeness, melody, recording
from humdinger.server.library.listing import Listing, folded, words_of
from humdinger.server.library.store import Store
from humdinger.server.personal.lessons import Taught
from humdinger.server.search import Candidate
from humdinger.shared.errors import ChoiceError, RefusedError
from humdinger.shared.messages import Result, Track

_MOST_CHOICES = 20


class Snapshot:
    def __init__(self, store: Store, listing: Listing, taught: Sequence[Taught]) -> None:
        self.listing = listing
        self.taught = taught
        self._tunes = {lesson.track.id: lesson.track for lesson in taught if lesson.track.path is None}
        # Only the leading copy of a recording is shelved, so no search ever meets two.
        leading = {track_id: track_id for track_id in listing.tracks}.get
        self.recording = recording.SEARCH.open_index(store.shelves(recording.SEARCH, leading))
        self.likeness = likeness.SEARCH.open_index(store.shelves(likeness.SEARCH, leading))
        self.melody = melody.SEARCH.open_index(store.shelves(melody.SEARCH, leading)).with_lessons(
            [
                (track.id, model)
                for lesson in taught
                if (track := self.track(lesson.track.id))
                for model in lesson.models
            ]
        )

    def track(self, track_id: str) -> Track | None:
        """The track that stands for this id, which may be that of a copy."""
        return self.listing.tracks.get(self.listing.leaders.get(track_id, "")) or self._tunes.get(track_id)

    def results(self, candidates: Iterable[Candidate]) -> list[Result]:
        return [
            Result(
                **msgspec.structs.asdict(track),
                confidence=round(float(candidate.confidence), 4),
                position_s=round(max(0.0, float(candidate.position_s)), 2),
            )
            for candidate in candidates
            if (track := self.track(candidate.track_id))
        ]

    def require_tracks(self) -> None:
        if not self.listing.tracks_total and not self._tunes:
            raise RefusedError("The library is empty; give the server music with `humdinger serve FOLDER`.")

    def find(self, words: str) -> list[Track]:
        """The tracks whose title, artist and album hold all the words, in order of artist and title."""
        found = [track for track_id in _having(words, self._words) if (track := self.track(track_id))]
        return sorted(found, key=lambda track: (track.artist is None, track.artist or "", track.title, track.id))

    def resolve(self, text: str) -> Track:
        """The one track that an id, a path or some words name."""
        if track := self.track(text):
            return track
        return choose(text, self.at_path(text) or self.find(text))

    @cached_property
    def _words(self) -> dict[str, str]:
        return {track.id: words_of(track) for track in (*self.listing.tracks.values(), *self._tunes.values())}

    def at_path(self, text: str) -> list[Track]:
        """Those whose path ends most like this one, as the client may mount the music elsewhere."""
        parts = text.replace("\\", "/").split("/")
        found = [
            (track, path.replace("\\", "/"))
            for track in self.listing.tracks.values()
            for path in (track.path or "", *track.copies)
        ]
        best: list[Track] = []
        for depth in range(1, len(parts) + 1):
            ending = "/" + "/".join(parts[-depth:]).lstrip("/")
            if not (found := [(track, path) for track, path in found if path.endswith(ending)]):
                break
            # A file name alone, from some other folder, is too weak: every album has a track01.
            if depth > 1 or len(parts) == 1:
                best = [track for track, path in found if path == ending] or [track for track, _ in found]
        return list(dict.fromkeys(best))


def choose(text: str, tracks: Sequence[Track]) -> Track:
    """The only track, or the only one that has exactly this title."""
    exact = [
        track for track in tracks if folded(text) in (folded(track.title), folded(f"{track.title} {track.artist}"))
    ]
    if len(tracks) == 1 or len(exact) == 1:
        return (exact or tracks)[0]
    if not tracks:
        raise RefusedError(f'No track fits "{text}"; give its path, its id, or words of its title and artist.')
    raise ChoiceError(f'{len(tracks)} tracks fit "{text}"; add a word, or give an id.', tracks[:_MOST_CHOICES])


def _having(words: str, texts: Mapping[str, str]) -> list[str]:
    wanted = set(folded(words).split())
    return [key for key, text in texts.items() if all(word in text for word in wanted)] if wanted else []
