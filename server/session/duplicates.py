"""The request for the groups of files that hold the same recording, or versions of one song."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

from humdinger.server.library.formats.encoding import Encoding, encoding_of
from humdinger.server.library.indexing.comparing import Comparer
from humdinger.server.library.listing import Listing, file_of
from humdinger.server.session.state import AppState
from humdinger.shared.messages import Duplicate, DuplicateGroup, Duplicates, GetDuplicates, Track

_PAGE_GROUPS = 100  # Each file's header is read, which takes a while on a slow disk.

_Kind = Literal["copies", "versions"]


def duplicates(state: AppState, request: GetDuplicates) -> Duplicates:
    """A page of the groups. While tracks wait to be compared, the first page only brings that a round further."""
    comparer = Comparer(state.store, state.folders)
    if not request.offset and comparer.waiting():
        comparer.compare_some()
    state.refresh()
    listing = state.snapshot.listing
    if waiting := 0 if request.offset else comparer.waiting():
        return Duplicates(listing.tracks_indexed, listing.tracks_total, waiting, [])
    end = request.offset + _PAGE_GROUPS
    page = list(islice(_groups(listing, request.versions), request.offset, end + 1))
    groups = [group for kind, tracks in page[:_PAGE_GROUPS] if len((group := _described(kind, tracks)).files) > 1]
    return Duplicates(listing.tracks_indexed, listing.tracks_total, 0, groups, end if page[_PAGE_GROUPS:] else None)


def _groups(listing: Listing, with_versions: bool) -> Iterator[tuple[_Kind, list[Track]]]:
    """In order of path. A version is shown as its leading copy."""
    for track in sorted((each for each in listing.tracks.values() if each.copies), key=_place):
        # An offline copy of what can be reached may be no more than where the file used to be.
        yield "copies", [each for each in listing.copies_of(track.id) if each.offline == track.offline]
    if with_versions:
        songs = [sorted((listing.tracks[each] for each in song), key=_place) for song in set(listing.songs.values())]
        yield from (("versions", tracks) for tracks in sorted(songs, key=lambda tracks: _place(tracks[0])))


def _place(track: Track) -> tuple[str, float]:
    return track.path or "", track.start_s


def _described(kind: _Kind, tracks: Sequence[Track]) -> DuplicateGroup:
    """A file that is reached by several paths, through links or nested folders, is listed once: it is no spare."""
    files: dict[object, Duplicate] = {}
    for track in tracks:
        encoding = Encoding.by_name(file_of(track)) if track.offline else encoding_of(file_of(track))
        size = encoding.size
        if size and track.divided:
            size = round(size * track.duration_s / max(encoding.duration_s, track.duration_s))
        files.setdefault((encoding.identity, track.start_s), Duplicate(track, encoding.format, encoding.bit_rate, size))
    return DuplicateGroup(kind, list(files.values()))
