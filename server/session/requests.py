"""The requests that have one reply, for the agents' socket and the HTTP API alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from itertools import islice

from humdinger.server.library.folding import exact_name, folded, plain_words
from humdinger.server.library.names import choose
from humdinger.server.search.interface import Candidate
from humdinger.server.session.duplicates import duplicates
from humdinger.server.session.snapshot import Snapshot
from humdinger.server.session.sound_alikes import playlist, similar
from humdinger.server.session.state import AppState
from humdinger.shared import messages as m
from humdinger.shared.errors import RefusedError

_FAILURES_LISTED = 1000
_EXTENSIONS_LISTED = 100


def answer(state: AppState, request: m.Request) -> m.FromServer:
    """The reply to a request. Raises `RefusedError` if it cannot be granted."""
    snapshot = state.snapshot
    match request:
        case m.GetStatus():
            return _status(state)
        case m.FindTrack(track):
            return _tracks(snapshot, _certain(snapshot, [snapshot.resolve(track)]))
        case m.SearchTracks(words, top, offset):
            found = list(islice(snapshot.names.search(words), offset, offset + top + 1))
            return _tracks(snapshot, _certain(snapshot, found[:top]), offset + top if len(found) > top else None)
        case m.GetSimilar():
            return _tracks(snapshot, similar(snapshot, request))
        case m.GetPlaylist():
            return _tracks(snapshot, playlist(snapshot, request))
        case m.GetDuplicates():
            return duplicates(state, request)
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
    tracks: dict[str, m.Track] = {}
    takes: Counter[str] = Counter()
    for tune in snapshot.taught:
        track = snapshot.as_it_is_now(tune.track)
        tracks[track.id] = track
        takes[track.id] += tune.takes
    return [m.Lesson(track, takes[track.id]) for track in sorted(tracks.values(), key=lambda track: track.title)]


def _forget(state: AppState, text: str, is_title: bool) -> m.Lessons:
    snapshot = state.snapshot
    listed = {each.track: each for each in list_taught(snapshot)}
    fitting = [track for track in listed if exact_name(track.title) == exact_name(text)]
    if is_title:
        fitting = [track for track in fitting if track.path is None]
    else:
        ids = {track.id for track in (snapshot.track(text), *snapshot.names.at_path(text)) if track}
        named = [track for track in listed if text in (track.id, track.path) or track.id in ids]
        fitting = named or fitting or _having_words(snapshot, listed, text)
    if not fitting:
        raise RefusedError(f'Nothing has been taught for "{text}"; `humdinger teach --list` shows what has.')
    chosen = choose(text, fitting)
    for tune in snapshot.taught:
        if snapshot.as_it_is_now(tune.track).id == chosen.id:
            state.taught_hums.forget(tune.track.id)
    state.refresh()
    return m.Lessons([listed[chosen]])


def _having_words(snapshot: Snapshot, taught: Iterable[m.Track], text: str) -> list[m.Track]:
    """The taught tracks with all these words. A whole title means that track, even if it was never taught."""
    wanted, words = folded(text), set(plain_words(text))
    if titled := {track.id for track in snapshot.names.best_fitting(text) if folded(track.title) == wanted}:
        return [track for track in taught if track.id in titled or folded(track.title) == wanted]
    return [
        track
        for track in taught
        if words and words <= set(plain_words(f"{track.title} {track.artist or ''} {track.album or ''}"))
    ]


def _certain(snapshot: Snapshot, tracks: Sequence[m.Track]) -> list[m.Result]:
    return snapshot.results((Candidate(track.id, 1.0, 0.0) for track in tracks), {track.id: track for track in tracks})


def _tracks(snapshot: Snapshot, results: list[m.Result], next_offset: int | None = None) -> m.Tracks:
    return m.Tracks(snapshot.listing.tracks_indexed, snapshot.listing.tracks_total, results, next_offset)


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
        skipped=listing.skipped[:_EXTENSIONS_LISTED],
    )
