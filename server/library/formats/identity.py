"""Which tracks a file holds: their ids, from the compressed sound alone, and their tags."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from av.container import InputContainer

from humdinger.server.library.formats import cue
from humdinger.server.library.formats.cue import Part
from humdinger.server.library.formats.embedded_tracks import embedded_tracks
from humdinger.server.library.formats.lyrics import read_lrc, sung_words
from humdinger.server.library.formats.midi import read_tune
from humdinger.server.library.formats.suffixes import is_midi
from humdinger.server.library.formats.tag_blocks import Block, tag_blocks
from humdinger.server.library.formats.tags import TagReader
from humdinger.server.library.formats.trailers import read_trailers
from humdinger.shared.decoding import links, open_audio, packets
from humdinger.shared.messages import Tags
from humdinger.shared.text import path_text

_ID_DIGITS = 12
_OF_ONE_TRACK = {"title", "track", "tracknumber", "partnumber", "musicbrainztrackid", "ufid"}
"""The tags of a divided file that its tracks do not inherit."""


@dataclass(frozen=True)
class MusicFile:
    """A file to identify, and what else bears on its tracks."""

    path: Path
    sheets: Sequence[Path] = ()
    lrc: Path | None = None
    legacy_encoding: str | None = None
    known: Sequence[tuple[float, str]] = ()
    """The start and the id of each track, if the file is unchanged since it was last read."""


@dataclass(frozen=True)
class Entry:
    """One track of a file: its id, its tags, where in the file it starts, and its lyrics."""

    track_id: str
    tags: Tags
    start_s: float = 0.0
    lyrics: str = ""


def identify(file: MusicFile, heartbeat: Callable[[], None]) -> list[Entry]:
    """The tracks of a file, in order: one, or those that it is divided into. It reads the file without decoding it.

    Moving, renaming and retagging leave the ids as they are. `heartbeat` is called now and then to show progress.
    """
    if is_midi(file.path):
        melody = read_tune(file.path, file.legacy_encoding)
        credits = {"title": melody.title, "artist": melody.artist, "lyrics": melody.lyrics}
        parts = [Part({"title": tune.name}, tune.start_s) for tune in melody.tunes]
        track_ids = [_track_id(tune.notes.tobytes()) for tune in melody.tunes]
        return list(_entries(file, [credits], parts if len(parts) > 1 else [], track_ids))
    trailers = read_trailers(file.path)
    with open_audio(file.path) as container:
        blocks = tag_blocks(file.path, container, trailers.ape_tags, file.legacy_encoding)
        parts = cue.tracks_of(file.path, file.sheets, file.legacy_encoding) or embedded_tracks(
            container, TagReader(blocks, file.legacy_encoding), file.legacy_encoding
        )
        starts_s = [part.start_s for part in parts]
        # An earlier release may have read only the first link of a chained Ogg.
        if container.format.name != "ogg" and _is_divided_as_before(file, starts_s):
            track_ids = [track_id for _, track_id in file.known]
        else:
            digest = _digest(file.path, container, trailers.start, heartbeat)
            spans = [repr(starts_s[number : number + 2]).encode() for number in range(len(parts))]
            track_ids = [_track_id(digest + span) for span in spans or [b""]]
    return list(_entries(file, blocks, parts, track_ids))


def _is_divided_as_before(file: MusicFile, starts_s: Sequence[float]) -> bool:
    """The tracks that a sheet puts past the end of the sound were never stored."""
    known_s = [start_s for start_s, _ in file.known]
    return known_s == (starts_s[: max(2, len(known_s))] or [0.0])


def _digest(path: Path, container: InputContainer, sound_end: int, heartbeat: Callable[[], None]) -> bytes:
    """A hash of the sample rate, the channels, and the packets as far as they lie before the offset `sound_end`."""
    digest, first_setup = hashlib.sha256(), None
    for link in links(path, container):
        codec = link.streams.audio[0].codec_context
        if (setup := (codec.sample_rate, codec.channels, codec.extradata)) != first_setup:
            digest.update(f"{codec.sample_rate} {codec.channels}".encode())
        first_setup = first_setup or setup
        for number, packet in enumerate(packets(link)):
            digest.update(memoryview(packet)[: max(0, sound_end - (packet.pos or 0))])
            if number % 256 == 0:
                heartbeat()
    return digest.digest()


def _entries(file: MusicFile, blocks: list[Block], parts: Sequence[Part], track_ids: Sequence[str]) -> Iterator[Entry]:
    whole = TagReader(blocks, file.legacy_encoding)
    tags = whole.tags(untitled=path_text(file.path.stem))
    lyrics = (file.lrc and read_lrc(file.lrc, file.legacy_encoding)) or whole.text("lyrics", "unsyncedlyrics")
    if not parts:
        yield Entry(track_ids[0], tags, 0.0, sung_words(lyrics))
    inherited = [{name: text for name, text in block.items() if name not in _OF_ONE_TRACK} for block in blocks]
    ends_s = [*(part.start_s for part in parts[1:]), math.inf]
    for number, (part, end_s, track_id) in enumerate(zip(parts, ends_s, track_ids, strict=False), 1):
        last_resort = {"track": str(number), "album": whole.line("title") or ""}
        own = TagReader([part.tags, *inherited, last_resort], file.legacy_encoding)
        its_tags = own.tags(untitled=f"{tags.title}, track {number}")
        yield Entry(track_id, its_tags, part.start_s, sung_words(lyrics, part.start_s, end_s))


def _track_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_ID_DIGITS]
