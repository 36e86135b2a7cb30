"""Which tracks a file holds: their ids, from the compressed sound alone, and their tags."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tinytag import TinyTag, TinyTagException

from humdinger.server.library.formats import cue
from humdinger.server.library.formats.midi import read_tune
from humdinger.server.library.formats.suffixes import is_midi
from humdinger.server.library.formats.trailers import read_trailers
from humdinger.shared.decoding import open_audio, packets
from humdinger.shared.text import path_text

_ID_DIGITS = 12
_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_TAG = 300
_MOST_SPACE = 10_000  # Characters of padding that a tag may have besides.


@dataclass(frozen=True)
class Entry:
    """One track of a file: its id, its tags, and where in the file it starts."""

    track_id: str
    title: str
    artist: str | None
    album: str | None
    start_s: float = 0.0


def identify(path: Path, sheets: Sequence[Path], heartbeat: Callable[[], None]) -> list[Entry]:
    """The tracks of a file: one, or those of a CUE sheet among `sheets`. It reads the file without decoding it.

    Moving, renaming and retagging leave the ids as they are. `heartbeat` is called now and then to show progress.
    """
    stem = path_text(path.stem)
    if is_midi(path):
        tune = read_tune(path)
        return [Entry(_track_id(tune.notes.tobytes()), _tidy(tune.title) or stem, _tidy(tune.artist), None)]
    trailers = read_trailers(path)
    with open_audio(path) as container:
        stream = container.streams.audio[0]
        digest = hashlib.sha256(f"{stream.codec_context.sample_rate} {stream.codec_context.channels}".encode())
        for number, packet in enumerate(packets(container)):
            digest.update(memoryview(packet)[: max(0, trailers.start - (packet.pos or 0))])
            if number % 256 == 0:
                heartbeat()
        tags = {name.lower(): text for name, text in (container.metadata | stream.metadata).items()}
    tags |= _tags(path) | trailers.ape_tags
    title, artist, album = (_tidy(tags.get(name)) for name in ("title", "artist", "album"))
    divided = cue.tracks_of(path, sheets, tags.get("cuesheet", ""))
    starts_s = [track.start_s for track in divided]
    return [
        Entry(
            _track_id(digest.digest() + repr(starts_s[number : number + 2]).encode()),
            _tidy(track.title) or f"{title or stem}, track {number + 1}",
            _tidy(track.artist) or artist,
            _tidy(track.album) or album,
            starts_s[number],
        )
        for number, track in enumerate(divided)
    ] or [Entry(_track_id(digest.digest()), title or stem, artist, album)]


def _track_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_ID_DIGITS]


def _tags(path: Path) -> dict[str, str]:
    """tinytag knows old tags' encodings and several artists; FFmpeg's tags serve for APE and WavPack."""
    try:
        values = TinyTag.get(path, duration=False).as_dict()
    except TinyTagException as error:
        if isinstance(error.__cause__, MemoryError):  # The tags may be sound, and must not be stored as missing.
            raise error.__cause__ from None
        return {}
    return {
        name: ", ".join(texts)
        for name, texts in values.items()
        if name in ("title", "artist", "album") and isinstance(texts, list)
    }


def _tidy(tag: str | None) -> str | None:
    """The tag as one short line of valid Unicode. PyAV gives each byte that is not UTF-8 as a surrogate."""
    start = (tag or "")[: _LONGEST_TAG + _MOST_SPACE]  # Splitting all of a huge tag takes 25 times its size.
    return " ".join(_SURROGATE.sub("\ufffd", start).replace("\0", " ").split())[:_LONGEST_TAG] or None
