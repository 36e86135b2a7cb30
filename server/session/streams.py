"""The streams of features that end in one answer: a query, and a take to teach. Each is a `Stream`."""

import numpy as np

from humdinger.server.session.query_router import QueryRouter
from humdinger.server.session.requests import list_taught
from humdinger.server.session.state import AppState
from humdinger.shared import protocol
from humdinger.shared.errors import ProtocolError
from humdinger.shared.features.pitch import PITCH
from humdinger.shared.features.stream import FeatureReader
from humdinger.shared.messages import Features, Lessons, Ranking, StartQuery, StartTake


class QueryStream:
    """A query, which is answered with rankings."""

    def __init__(self, state: AppState, start: StartQuery) -> None:
        self._start = start
        self._snapshot = state.snapshot
        self._snapshot.require_tracks()
        self._reader = FeatureReader(protocol.MAX_QUERY_S)
        self._router = QueryRouter(self._snapshot, start.mode)
        self._has_news = False

    def push(self, message: Features) -> None:
        """Take the next features."""
        self._router.push(self._reader.read(message))
        self._has_news = True

    def update(self) -> Ranking | None:
        """An interim ranking, if the client wants those and more has been heard."""
        return self._ranking(final=False) if self._has_news and self._start.updates else None

    def finish(self) -> Ranking:
        """The final ranking."""
        return self._ranking(final=True)

    def _ranking(self, final: bool) -> Ranking:
        self._has_news = False
        answer = self._router.answer(self._start.top, interim=self._start.live and not final)
        listing = self._snapshot.listing
        results = self._snapshot.results(answer.candidates)
        return Ranking(
            final,
            self._reader.heard_s,
            answer.mode,
            answer.verdict,
            listing.tracks_indexed,
            listing.tracks_total,
            results,
        )


class TakeStream:
    """One take of a hum, which is stored at its end."""

    def __init__(self, state: AppState, start: StartTake) -> None:
        if (start.track is None) == (start.title is None):
            raise ProtocolError("A teach message names either a track or a title.")
        self._state = state
        self._track = (
            state.taught_hums.titled(start.title) if start.title else state.snapshot.resolve(start.track or "")
        )
        self._reader = FeatureReader(protocol.MAX_TAKE_S)
        self._pitch = bytearray()

    def push(self, message: Features) -> None:
        """Take the next features, of which only the pitch is kept."""
        self._pitch += self._reader.read(message).pitch.tobytes()

    def update(self) -> None:
        """A take has no interim replies."""

    def finish(self) -> Lessons:
        """Store the take, and reply with its track and how many takes that has now."""
        self._state.taught_hums.add(self._track, np.frombuffer(self._pitch, PITCH))
        self._state.refresh()
        snapshot = self._state.snapshot
        track_id = snapshot.as_it_is_now(self._track).id  # Another file may lead by now.
        return Lessons([each for each in list_taught(snapshot) if each.track.id == track_id])
