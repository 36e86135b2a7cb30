"""How two tracks are related, by the evidence of more than one search. No I/O."""

from collections.abc import Iterator, Mapping, Sequence

from humdinger.server.search import melody, recording
from humdinger.server.search.melody.versions import has_other_notes, same_tunes
from humdinger.server.search.recording.copies import copy_lag_s
from humdinger.server.search.recording.versions import VersionFinder
from humdinger.server.search.segment import Arrays

Analyses = Mapping[str, Arrays]
"""One track's, by the name of their search."""

SOUND, TUNE = recording.SEARCH, melody.SEARCH
"""The searches whose analyses show that tracks share recorded sound, and that they share a tune."""

_RULES_VERSION = 1  # Raising it has all tracks compared again, but not analysed.
METHOD = f"{_RULES_VERSION} {SOUND.version} {TUNE.version}"
"""How tracks are compared. What was found by another method is judged again."""


def is_copy(track: Analyses, other: Analyses) -> bool:
    """Whether they are one recording: the fingerprints agree throughout, and so do the melodies."""
    if SOUND.name not in track or SOUND.name not in other:
        return False
    if (lag_s := copy_lag_s(track[SOUND.name]["peaks"], other[SOUND.name]["peaks"])) is None:
        return False
    return not (
        TUNE.name in track and TUNE.name in other and has_other_notes(track[TUNE.name], other[TUNE.name], lag_s)
    )


def sharing_sound(new: Mapping[str, Arrays], earlier: Iterator[tuple[str, Arrays]]) -> Iterator[list[tuple[str, str]]]:
    """For each track in turn, its pairs with the new tracks that hold much of the same recorded sound."""
    new_ids = list(new)
    finder = VersionFinder([track["peaks"] for track in new.values()])
    for place, (track_id, track) in enumerate(new.items()):
        yield [(track_id, new_ids[found]) for found in finder.versions_of(track["peaks"], first=place + 1)]
    for track_id, track in earlier:
        yield [(track_id, new_ids[found]) for found in finder.versions_of(track["peaks"])]


def sharing_tune(track: Arrays, namesakes: Mapping[str, Arrays]) -> Sequence[str]:
    """The ids of the namesakes that have this track's tune."""
    track_ids = list(namesakes)
    return [track_ids[place] for place in same_tunes(track, list(namesakes.values()))]
