"""The requests that have one reply, for the agents' socket and the HTTP API alike."""

from collections import Counter
from collections.abc import Iterable
from importlib.metadata import version

from humdinger.server.library.names import choose, exact_name, folded, words_of
from humdinger.server.search import likeness
from humdinger.server.search.interface import Candidate
from humdinger.server.search.likeness.playlist import build_playlist
from humdinger.server.session.snapshot import Snapshot
from humdinger.server.session.state import AppState
from humdinger.shared import messages as m
from humdinger.shared.errors import RefusedError

_FAILURES_LISTED = 1000
_DEFAULT_PLAYLIST_TRACKS = 25


def answer(state: AppState, request: m.Request) -> m.FromServer:
    """The reply to a request. Raises `RefusedError` if it cannot be granted."""
    snapshot = state.snapshot
    match request:
        case m.GetStatus():
            return _status(state)
        case m.FindTrack(track):
            return _tracks(snapshot, [Candidate(snapshot.resolve(track).id, 1.0, 0.0)])
        case m.SearchTracks(words, top):
            return _tracks(snapshot, (Candidate(track.id, 1.0, 0.0) for track in snapshot.names.having(words, top)))
        case m.GetSimilar(seeds, top):
            return _tracks(snapshot, snapshot.index(likeness.SEARCH).similar(_seed_ids(snapshot, seeds), top))
        case m.GetPlaylist(seeds, count, duration_s, per_artist):
            playlist = build_playlist(
                snapshot.index(likeness.SEARCH),
                _seed_ids(snapshot, seeds),
                snapshot.listing.tracks,
                count=count or (None if duration_s else _DEFAULT_PLAYLIST_TRACKS),
                duration_s=duration_s,
                per_artist=per_artist,
            )
            return _tracks(snapshot, playlist)
        case m.GetLessons():
            return m.Lessons(list_taught(snapshot))
        case m.Forget(track, is_title):
            return _forget(state, track, is_title)
        case m.GetHistory(agent, limit, before):
            return state.history.page(agent, limit, before, snapshot.as_it_is_now)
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


def list_taught(snapshot: Snapshot) -> list[m.Lesson]:
    """Each taught track as it is now, with its number of takes, in order of title."""
    takes: Counter[m.Track] = Counter()
    for tune in snapshot.taught:
        takes[snapshot.as_it_is_now(tune.track)] += tune.takes
    return [m.Lesson(track, takes[track]) for track in sorted(takes, key=lambda track: track.title)]


def _forget(state: AppState, text: str, is_title: bool) -> m.Lessons:
    snapshot = state.snapshot
    listed = {each.track: each for each in list_taught(snapshot)}
    fitting = [track for track in listed if exact_name(track.title) == exact_name(text)]
    if is_title:
        fitting = [track for track in fitting if track.path is None]
    else:
        at_path = snapshot.names.at_path(text)
        named = [track for track in listed if text in (track.id, track.path) or track in at_path]
        fitting = named or fitting or _having_words(snapshot, listed, text)
    if not fitting:
        raise RefusedError(f'Nothing has been taught for "{text}"; `humdinger teach --list` shows what has.')
    chosen = choose(text, fitting)
    for tune in snapshot.taught:
        if snapshot.as_it_is_now(tune.track) == chosen:
            state.taught_hums.forget(tune.track.id)
    state.refresh()
    return m.Lessons([listed[chosen]])


def _having_words(snapshot: Snapshot, taught: Iterable[m.Track], text: str) -> list[m.Track]:
    """The taught tracks with all these words. A whole title means that track, even if it was never taught."""
    wanted = folded(text)
    if any(folded(track.title) == wanted for track in snapshot.names.having(text)):
        return [track for track in taught if folded(track.title) == wanted]
    return [track for track in taught if wanted and set(wanted.split()) <= set(words_of(track).split())]


def _seed_ids(snapshot: Snapshot, seeds: list[str]) -> list[str]:
    snapshot.require_tracks()
    return list(dict.fromkeys(snapshot.resolve(seed).id for seed in seeds))


def _tracks(snapshot: Snapshot, candidates: Iterable[Candidate]) -> m.Tracks:
    return m.Tracks(snapshot.listing.tracks_indexed, snapshot.listing.tracks_total, snapshot.results(candidates))


def _status(state: AppState) -> m.Status:
    listing, progress = state.snapshot.listing, state.watcher.progress
    return m.Status(
        name=state.settings.name,
        version=version("humdinger"),
        tracks_indexed=listing.tracks_indexed,
        tracks_total=listing.tracks_total,
        time_left_s=progress.time_left_s() if progress else None,
        problem=state.problems.first(),
        folders=listing.folders,
        files_failed=len(listing.failures),
        failures=listing.failures[:_FAILURES_LISTED],
    )
