"""The library at one moment: its tracks and their indexes. A query keeps the snapshot that it began with."""

from collections.abc import Iterable, Sequence

import msgspec

from humdinger.server.library.listing import Listing
from humdinger.server.library.names import Names, folded
from humdinger.server.library.storage.store import Store
from humdinger.server.personal.lessons import Taught
from humdinger.server.search import likeness, melody, recording
from humdinger.server.search.interface import Candidate
from humdinger.shared.errors import ChoiceError, RefusedError
from humdinger.shared.messages import Result, Track

_MOST_CHOICES = 20

_Indexes = tuple[recording.RecordingIndex, likeness.LikenessIndex, melody.MelodyIndex]


class Snapshot:
    """What an `earlier` one has worked out is used again where it still holds."""

    def __init__(
        self, store: Store, listing: Listing, taught: Sequence[Taught], earlier: "Snapshot | None" = None
    ) -> None:
        self.listing: Listing = listing
        self.taught = taught
        self._tunes = {lesson.track.id: lesson.track for lesson in taught if lesson.track.path is None}
        tracks = [*listing.tracks.values(), *self._tunes.values()]
        self.names: Names = Names(tracks, earlier.names if earlier else None)
        self._indexes: _Indexes = earlier._indexes if earlier and earlier.listing is listing else _open(store, listing)
        self.recording, self.likeness, untaught = self._indexes
        self.melody = untaught.with_lessons(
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

    def resolve(self, text: str) -> Track:
        """The one track that an id, a path or some words name."""
        if track := self.track(text):
            return track
        return choose(text, self.names.at_path(text) or self.names.having(text))


def _open(store: Store, listing: Listing) -> _Indexes:
    # Only the leading copy of a recording is shelved, so no search ever meets two.
    leading = dict(zip(listing.tracks, listing.tracks, strict=True)).get
    return (
        recording.SEARCH.open_index(store.shelves(recording.SEARCH, leading)),
        likeness.SEARCH.open_index(store.shelves(likeness.SEARCH, leading)),
        melody.SEARCH.open_index(store.shelves(melody.SEARCH, leading)),
    )


def choose(text: str, tracks: Sequence[Track]) -> Track:
    """The only track, or the only one that has exactly this title."""
    words = folded(text)
    exact = [
        track
        for track in tracks
        if words.startswith(title := folded(track.title)) and words in (title, folded(f"{track.title} {track.artist}"))
    ]
    if len(tracks) == 1 or len(exact) == 1:
        return (exact or tracks)[0]
    if not tracks:
        raise RefusedError(f'No track fits "{text}"; give its path, its id, or words of its title and artist.')
    raise ChoiceError(f'{len(tracks)} tracks fit "{text}"; add a word, or give an id.', tracks[:_MOST_CHOICES])
