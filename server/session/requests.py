"""The requests that have one reply, for the agents' socket and the HTTP API alike."""

from collections import Counter
from collections.abc import Iterable
from importlib.metadata import version

from humdinger.server.library.names import folded, words_of
from humdinger.server.search.interface import Candidate
from humdinger.server.search.likeness.playlist import build_playlist
from humdinger.server.session.snapshot import Snapshot, choose
from humdinger.server.session.state import AppState
from humdinger.shared import messages as m

_FAILURES_LISTED = 1000
_DEFAULT_PLAYLIST_TRACKS = 25


def answer(state: AppState, request: m.Request) -> m.FromServer:
    snapshot = state.snapshot
    match request:
        case m.GetStatus():
            return _status(state)
        case m.FindTrack(track):
            return _tracks(snapshot, [Candidate(snapshot.resolve(track).id, 1.0, 0.0)])
        case m.SearchTracks(words, top):
            return _tracks(snapshot, (Candidate(track.id, 1.0, 0.0) for track in snapshot.names.having(words, top)))
        case m.GetSimilar(seeds, top):
            return _tracks(snapshot, snapshot.likeness.similar(_seed_ids(snapshot, seeds), top))
        case m.GetPlaylist(seeds, count, duration_s, per_artist):
            playlist = build_playlist(
                snapshot.likeness,
                _seed_ids(snapshot, seeds),
                snapshot.listing.tracks,
                count=count or (None if duration_s else _DEFAULT_PLAYLIST_TRACKS),
                duration_s=duration_s,
                per_artist=per_artist,
            )
            return _tracks(snapshot, playlist)
        case m.GetLessons():
            return m.Lessons(list_lessons(state))
        case m.Forget(track):
            return _forget(state, track)
        case m.GetHistory(agent, limit, before):
            return state.history.page(agent, limit, before, snapshot.track)
        case m.ClearHistory(agent):
            return m.Done(state.history.clear(agent))
        case m.GetNowPlaying():
            return m.Plays(list(state.history.now_playing.values()))
        case m.GetClients():
            return m.Clients(state.access.clients())
        case m.Revoke(client):
            return m.Done(state.access.revoke(client))
        case m.Invite():
            return state.access.invite()


def list_lessons(state: AppState) -> list[m.Lesson]:
    """Each taught track as it is now, or as it was if its file has gone."""
    snapshot = state.snapshot
    takes: Counter[m.Track] = Counter()
    for lesson in snapshot.taught:
        takes[snapshot.track(lesson.track.id) or lesson.track] += lesson.takes
    return [m.Lesson(track, takes[track]) for track in sorted(takes, key=lambda track: track.title)]


def _forget(state: AppState, text: str) -> m.Lessons:
    snapshot, lessons = state.snapshot, {lesson.track: lesson for lesson in list_lessons(state)}
    words, at_path = folded(text).split(), snapshot.names.at_path(text)
    named = [track for track in lessons if track.id == text or track in at_path]
    track = choose(
        text,
        named or [track for track in lessons if words and all(word in words_of(track).split() for word in words)],
    )
    for lesson in snapshot.taught:
        if (snapshot.track(lesson.track.id) or lesson.track) == track:
            state.lessons.forget(lesson.track.id)
    state.refresh()
    return m.Lessons([lessons[track]])


def _seed_ids(snapshot: Snapshot, seeds: list[str]) -> list[str]:
    snapshot.require_tracks()
    return list(dict.fromkeys(snapshot.resolve(seed).id for seed in seeds))


def _tracks(snapshot: Snapshot, candidates: Iterable[Candidate]) -> m.Tracks:
    return m.Tracks(snapshot.listing.tracks_indexed, snapshot.listing.tracks_total, snapshot.results(candidates))


def _status(state: AppState) -> m.Status:
    listing, progress = state.snapshot.listing, state.progress
    return m.Status(
        name=state.settings.name,
        version=version("humdinger"),
        tracks_indexed=listing.tracks_indexed,
        tracks_total=listing.tracks_total,
        time_left_s=progress.time_left_s() if progress else None,
        problem=state.problem,
        folders=listing.folders,
        files_failed=len(listing.failures),
        failures=listing.failures[:_FAILURES_LISTED],
    )
