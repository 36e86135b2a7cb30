"""Playlist files."""

from collections.abc import Sequence
from pathlib import Path

from humdinger.shared.m3u import playlist_text
from humdinger.shared.messages import Track


def write_playlist(file: Path, entries: Sequence[Track], *, relative: bool, prefix: tuple[str, str] | None) -> None:
    """Write `entries` to `file`, or raise `OSError`. With `relative`, paths start from the playlist's folder."""
    file.write_text(playlist_text(entries, prefix, file.parent if relative else None), encoding="utf-8", newline="\n")
