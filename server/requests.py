"""The requests that have one reply, for the agents' socket and the HTTP API alike."""

from collections import Counter
from collections.abc import Iterable
from importlib.metadata import version

from humdinger.server.keeper import Keeper
from humdinger.server.library.names import folded, words_of
from humdinger.server.likeness.playlist import build_playlist
from humdinger.server.search import Candidate
from humdinger.server.snapshot import Snapshot, choose
from humdinger.shared import messages as m

_FAILURES_LISTED = 1000
_DEFAULT_PLAYLIST_TRACKS = 25


def answer(keeper: Keeper, request: m.Request) -> m.FromServer:
    snapshot = keeper.snapshot
    match request:
        case m.GetStatus():
            return _status(keeper)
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
            return m.Lessons(list_lessons(keeper))
        case m.Forget(track):
            return _forget(keeper, track)
        case m.GetHistory(agent, limit, before):
            return keeper.history.page(agent, limit, before, snapshot.track)
        case m.ClearHistory(agent):
            return m.Done(keeper.history.clear(agent))
        case m.GetNowPlaying():
            return m.Plays(list(keeper.history.now_playing.values()))
        case m.GetClients():
            return m.Clients(keeper.access.clients())
        case m.Revoke(client):
            return m.Done(keeper.access.revoke(client))
        case m.Invite():
            return keeper.access.invite()


def list_lessons(keeper: Keeper) -> list[m.Lesson]:
    """Each taught track as it is now, or as it was if its file has gone."""
    snapshot = keeper.snapshot
    takes: Counter[m.Track] = Counter()
    for lesson in snapshot.taught:
        takes[snapshot.track(lesson.track.id) or lesson.track] += lesson.takes
    return [m.Lesson(track, takes[track]) for track in sorted(takes, key=lambda track: track.title)]


def _forget(keeper: Keeper, text: str) -> m.Lessons:
    snapshot, lessons = keeper.snapshot, {lesson.track: lesson for lesson in list_lessons(keeper)}
    words, at_path = folded(text).split(), snapshot.names.at_path(text)
    named = [track for track in lessons if track.id == text or track in at_path]
    track = choose(
        text,
        named or [track for track in lessons if words and all(word in words_of(track).split() for word in words)],
    )
    for lesson in snapshot.taught:
        if (snapshot.track(lesson.track.id) or lesson.track) == track:
            keeper.lessons.forget(lesson.track.id)
    keeper.refresh()
    return m.Lessons([lessons[track]])


def _seed_ids(snapshot: Snapshot, seeds: list[str]) -> list[str]:
    snapshot.require_tracks()
    return list(dict.fromkeys(snapshot.resolve(seed).id for seed in seeds))


def _tracks(snapshot: Snapshot, candidates: Iterable[Candidate]) -> m.Tracks:
    return m.Tracks(snapshot.listing.tracks_indexed, snapshot.listing.tracks_total, snapshot.results(candidates))


def _status(keeper: Keeper) -> m.Status:
    listing, progress = keeper.snapshot.listing, keeper.progress
    return m.Status(
        name=keeper.settings.name,
        version=version("humdinger"),
        tracks_indexed=listing.tracks_indexed,
        tracks_total=listing.tracks_total,
        time_left_s=progress.time_left_s() if progress else None,
        problem=keeper.problem,
        folders=listing.folders,
        files_failed=len(listing.failures),
        failures=listing.failures[:_FAILURES_LISTED],
    )
