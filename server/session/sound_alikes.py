"""The requests for tracks that sound like others, as a ranking or as a playlist."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from humdinger.server.library.storage.word_index import WordQuery
from humdinger.server.search import likeness
from humdinger.server.search.likeness.playlist import build_playlist
from humdinger.server.session.snapshot import Snapshot
from humdinger.shared.errors import RefusedError
from humdinger.shared.messages import GetPlaylist, GetSimilar, Result, SoundAlikeRequest, Track

_DEFAULT_PLAYLIST_TRACKS = 25
_GENRES_NAMED = 8


def similar(snapshot: Snapshot, request: GetSimilar) -> list[Result]:
    """The nearest tracks that pass the filters."""
    seeds, allowed = _named(snapshot, request.seeds), _allowed(snapshot, request)
    ranking = snapshot.index(likeness.SEARCH).neighbours(list(seeds))
    return snapshot.results(islice((each for each in ranking if each.track_id in allowed), request.top), allowed)


def playlist(snapshot: Snapshot, request: GetPlaylist) -> list[Result]:
    """The seeds, the destination if there is one, and tracks that pass the filters."""
    seeds = _named(snapshot, request.seeds)
    destination = _named(snapshot, [] if request.to is None else [request.to])
    if seeds.keys() & destination.keys():
        raise RefusedError("The playlist would end on a track that it starts with; choose another to end on.")
    tracks = {**_allowed(snapshot, request), **seeds, **destination}
    candidates = build_playlist(
        snapshot.index(likeness.SEARCH),
        list(seeds),
        tracks,
        count=request.count or (None if request.duration_s else _DEFAULT_PLAYLIST_TRACKS),
        duration_s=request.duration_s,
        per_artist=request.per_artist,
        destination_id=next(iter(destination), None),
        versions=snapshot.listing.songs,
    )
    return snapshot.results(candidates, tracks)


def _named(snapshot: Snapshot, names: Sequence[str]) -> dict[str, Track]:
    snapshot.require_tracks()
    return {track.id: track for track in map(snapshot.resolve, names)}


def _allowed(snapshot: Snapshot, request: SoundAlikeRequest) -> Mapping[str, Track]:
    """The tracks that pass the filters, by id, each as its best copy that does."""
    tracks, first, last = snapshot.listing.tracks, request.first_year, request.last_year
    if request.genres or first or last:
        copies: Iterable[Track] = snapshot.listing.all_copies()
        if request.genres:
            copies = [copy for genre in request.genres for copy in _of_genre(snapshot, genre)]
        dated = (copy for copy in copies if not (first or last) or (first or 1) <= (copy.year or 0) <= (last or 9999))
        best_last = sorted(dated, key=lambda copy: (not copy.offline, copy.copy_id is None))
        if not (tracks := {copy.id: copy for copy in best_last}):
            raise RefusedError(f"No track{' of that genre' * bool(request.genres)} is tagged with any of those years.")
    unwanted = {track_id for name in request.without for track_id in _fitting(snapshot, name)}
    return {track_id: track for track_id, track in tracks.items() if track_id not in unwanted} if unwanted else tracks


def _of_genre(snapshot: Snapshot, genre: str) -> list[Track]:
    if (query := WordQuery(genre)) and (copies := list(snapshot.names.copies_matching(query.in_genre()))):
        return copies
    counts = Counter(track.genre for track in snapshot.listing.tracks.values() if track.genre)
    commonest = ", ".join(name for name, _ in counts.most_common(_GENRES_NAMED))
    remedy = f"the commonest are {commonest}" if commonest else "no file in the library has a genre tag"
    raise RefusedError(f'No track has the genre "{genre}"; {remedy}.')


def _fitting(snapshot: Snapshot, name: str) -> set[str]:
    """The ids of the tracks that an id or a path names, or whose tags have all these words."""
    tracks = [track] if (track := snapshot.track(name)) else snapshot.names.at_path(name)
    if not tracks and (query := WordQuery(name)):
        tracks = list(snapshot.names.copies_matching(query.in_any_tag()))
    if not tracks:
        raise RefusedError(f'No track fits "{name}", so there is none to leave out; give whole words, a path or an id.')
    return {track.id for track in tracks}
