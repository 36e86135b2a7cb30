"""The tracks that a file itself names: by a CUE sheet in a tag or an attachment, or by chapters."""

import re

import av
from av.container import InputContainer
from av.stream import AttachmentStream

from humdinger.server.library.formats import cue
from humdinger.server.library.formats.cue import Part
from humdinger.server.library.formats.legacy_text import decoded
from humdinger.server.library.formats.tag_blocks import as_block
from humdinger.server.library.formats.tags import TagReader

_ISRC = re.compile(r"[A-Z]{2}[A-Z\d]{3}\d{7}")
_SHORTEST_MEAN_S = 4.0  # The shortest track that a CD may have.
_MARKER_FORMATS = ("wav", "w64", "aiff", "asf")  # FFmpeg gives their loop points and beat markers as chapters.


def embedded_tracks(container: InputContainer, tags: TagReader, legacy_encoding: str | None) -> list[Part]:
    """The tracks in the order of their starts; none if the file is one track."""
    attached = (
        decoded(stream.data, legacy_encoding)
        for stream in container.streams
        if isinstance(stream, AttachmentStream) and (stream.name or "").lower().endswith(".cue")
    )
    ways = [*map(cue.parse, [tags.text("cuesheet"), *attached]), _chapters(container)]
    return next((parts for parts in ways if len(parts) > 1), [])


def _chapters(container: InputContainer) -> list[Part]:
    """Those of Matroska, MP4, ID3 and Vorbis comments, and the tracks of FLAC's own CUESHEET block."""
    parts: dict[float, Part] = {}
    for chapter in container.chapters() if container.format.name not in _MARKER_FORMATS else ():
        tags = as_block(chapter.get("metadata", {}).items())
        if _ISRC.fullmatch(tags.get("title", "")):  # FLAC's block has no titles, and FFmpeg gives this code for one.
            del tags["title"]
        start_s = max(0.0, float(chapter["start"] * chapter["time_base"]))
        parts.setdefault(start_s, Part(tags, start_s))
    ordered = [parts[start_s] for start_s in sorted(parts)]
    length_s = (container.duration or 0) / av.time_base
    # A track that was cut out of an album may still carry all the album's chapters.
    if not ordered or ordered[-1].start_s >= length_s or length_s < _SHORTEST_MEAN_S * len(ordered):
        return []
    ordered[0].start_s = 0.0  # No sound is left out.
    return ordered
