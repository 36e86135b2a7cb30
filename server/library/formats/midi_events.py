"""A parser of Standard MIDI Files that yields one event at a time.

mido holds every event as an object, which takes 160 times the file's size, and refuses files that players play. This
parser passes over what they pass over: unknown chunks and events, and whatever follows damage in a track.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

NOTE_OFF, NOTE_ON = 0x80, 0x90
"""Status bytes, less the channel in their lower four bits."""
TEXT, TRACK_NAME, LYRIC, SET_TEMPO = 0x01, 0x03, 0x05, 0x51
"""Types of meta event."""

Event = tuple[int, int, bytes]
"""Its time in ticks, its kind and its data. The kind is a status byte, or below 0x80 the type of a meta event."""

_META, _SYSTEM_EXCLUSIVE = 0xFF, (0xF0, 0xF7)
_DATA_BYTES = (
    {status: 1 if 0xC0 <= status < 0xE0 else 2 for status in range(0x80, 0xF0)}
    | {0xF1: 1, 0xF2: 2, 0xF3: 1}
    | dict.fromkeys((0xF6, 0xF8, 0xFA, 0xFB, 0xFC, 0xFE), 0)
)
_LONGEST_NUMBER_BYTES = 7
_CHUNK_HEADER = struct.Struct(">4sL")


class MidiFile(NamedTuple):
    """The header of a file, and the events of each track."""

    has_several_tunes: bool
    """Whether the tracks follow each other (format 2), and do not sound together."""
    division: int
    tracks: list[Iterator[Event]]


def parse(file: bytes) -> MidiFile:
    """Raises `ValueError` or `struct.error` if there is no header, or no track."""
    chunks = _chunks(file, file.index(b"MThd"))  # RIFF and MacBinary files wrap a standard one.
    file_format, track_count, division = struct.unpack_from(">HHh", next(chunks, (b"", b""))[1])
    tracks = (_events(body) for name, body in chunks if name == b"MTrk")
    if not (listed := list(islice(tracks, track_count))):
        raise ValueError("there is no track")
    return MidiFile(file_format == 2, division, listed)


def _chunks(file: bytes, position: int) -> Iterator[tuple[bytes, bytes]]:
    while position + _CHUNK_HEADER.size <= len(file):
        name, size = _CHUNK_HEADER.unpack_from(file, position)
        start = position + _CHUNK_HEADER.size
        position = start + size
        yield name, file[start:position]


def _events(track: bytes) -> Iterator[Event]:
    position = tick = running_status = 0
    with suppress(ValueError, LookupError):
        while position < len(track):
            delta, position = _number(track, position)
            kind = track[position]
            if kind == _META:
                kind = min(track[position + 1], 0x7F)
                size, position = _number(track, position + 2)
            else:
                if kind >= 0x80:
                    running_status = kind
                position += kind >= 0x80 or running_status in _SYSTEM_EXCLUSIVE
                kind = running_status
                is_sized = kind in _SYSTEM_EXCLUSIVE
                size, position = _number(track, position) if is_sized else (_DATA_BYTES[kind], position)
            tick += delta
            position += size
            if position <= len(track):
                yield tick, kind, track[position - size : position]


def _number(track: bytes, start: int) -> tuple[int, int]:
    """A variable-length quantity, and the position after it."""
    value = 0
    for position in range(start, start + _LONGEST_NUMBER_BYTES):
        value = value << 7 | track[position] & 0x7F
        if track[position] < 0x80:
            return value, position + 1
    raise ValueError("a variable-length quantity does not end")
