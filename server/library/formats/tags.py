"""From blocks of tags, however a format spells them, to a track's `Tags`."""

import re
from collections.abc import Sequence

from humdinger.server.library.formats.tag_blocks import Block
from humdinger.shared.messages import Tags

_SURROGATES = re.compile("[\ud800-\udfff]")
_LONGEST_TAG = 300
_MOST_SPACE = 10_000  # Characters of padding that a tag may have besides.
_NUMBER = re.compile(r"^(\d{1,6})\b")  # As in "3", "03" and "3/12".
_YEAR = re.compile(r"(?<!\d)([12]\d{3})(?:\d{4})?(?!\d)")  # As in "1969", "1969-09-26", "26/09/1969" and "19690926".
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")


class TagReader:
    """Takes each tag from the first block that has it."""

    def __init__(self, blocks: Sequence[Block], legacy_encoding: str | None) -> None:
        self._blocks = blocks
        self._encoding = legacy_encoding

    def text(self, *names: str) -> str:
        """The tag that has any of these names, as valid Unicode; empty if there is none."""
        found = [text for block in self._blocks for name in names if (text := block.get(name, "")).strip("\0 ")]
        # Where tinytag has replaced the bytes that are not UTF-8, FFmpeg has kept them.
        if found and "\ufffd" in found[0] and self._encoding:
            found = [*filter(_SURROGATES.search, found), *found]
        text = found[0] if found else ""
        if self._encoding and _SURROGATES.search(text):
            return text.encode(errors="surrogateescape").decode(self._encoding, "replace")
        return _SURROGATES.sub("\ufffd", text)

    def line(self, *names: str) -> str | None:
        """As `text`, on one short line."""
        start = self.text(*names)[: _LONGEST_TAG + _MOST_SPACE]  # Splitting all of a huge tag takes 25 times its size.
        return " ".join(start.replace("\0", " ").split())[:_LONGEST_TAG] or None

    def tags(self, untitled: str) -> Tags:
        """All the tags. `untitled` stands for a title that is missing."""
        # ID3 keeps the recording's id in a frame for unique file ids, which other services use too.
        file_id = self.line("ufid") or ""
        recording = self.line("musicbrainztrackid") or (file_id if "musicbrainz.org" in file_id else None)
        return Tags(
            title=self.line("title") or untitled,
            artist=self.line("artist"),
            album=self.line("album"),
            album_artist=self.line("albumartist"),
            track_number=self._number(_NUMBER, "track", "tracknumber", "partnumber"),
            disc_number=self._number(_NUMBER, "disc", "discnumber"),
            year=self._number(_YEAR, "year", "date", "datereleased", "daterecorded"),
            genre=self.line("genre"),
            musicbrainz_recording_id=next(iter(_uuids(recording)), None),
            musicbrainz_release_id=next(iter(_uuids(self.line("musicbrainzalbumid"))), None),
            musicbrainz_artist_ids=_uuids(self.line("musicbrainzartistid")),
        )

    def _number(self, pattern: re.Pattern[str], *names: str) -> int | None:
        match = pattern.search(self.line(*names) or "")
        return (int(match[1]) or None) if match else None


def _uuids(text: str | None) -> tuple[str, ...]:
    return tuple(_UUID.findall((text or "").lower()))
