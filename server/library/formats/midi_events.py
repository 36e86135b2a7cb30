"""A parser of Standard MIDI Files that yields one event at a time.

mido holds every event as an object, which takes 160 times the file's size. Track ids are hashes of notes that were
first read with mido, so this parser reads the same values from any file that mido accepts.
"""

import struct
from collections.abc import Iterator

NOTE_OFF, NOTE_ON = 0x80, 0x90
"""Status bytes, less the channel in their lower four bits."""
TEXT, TRACK_NAME, LYRIC, SET_TEMPO = 0x01, 0x03, 0x05, 0x51
"""Types of meta event."""

Event = tuple[int, int, bytes]
"""Its time in ticks, its kind and its data. The kind is a status byte, or below 0x80 the type of a meta event."""

_META, _SYSTEM_EXCLUSIVE = 0xFF, (0xF0, 0xF7)
_TIMED_META_TYPES = {*range(0x08), 0x09, 0x20, 0x21, 0x2F, SET_TEMPO, 0x54, 0x58, 0x59, 0x7F}
_DATA_BYTES = (
    {status: 1 if 0xC0 <= status < 0xE0 else 2 for status in range(0x80, 0xF0)}
    | {0xF1: 1, 0xF2: 2, 0xF3: 1}
    | dict.fromkeys((0xF6, 0xF8, 0xFA, 0xFB, 0xFC, 0xFE), 0)
)
_LONGEST_NUMBER_BYTES = 7
_CHUNK_HEADER = struct.Struct(">4sL")


def parse(file: bytes) -> tuple[int, list[Iterator[Event]]]:
    """The file's time division, and the events of each track.

    Damage raises `ValueError`, `LookupError` or `struct.error`, here or while the events are read.
    """
    header, position = _chunk(file, file.index(b"MThd"), b"MThd")  # RIFF and MacBinary files wrap a standard one.
    _, track_count, division = struct.unpack_from(">hhh", header)
    tracks = []
    for _ in range(track_count):
        track, position = _chunk(file, position, b"MTrk")
        tracks.append(_events(track))
    return division, tracks


def _chunk(file: bytes, position: int, expected_name: bytes) -> tuple[bytes, int]:
    name, size = _CHUNK_HEADER.unpack_from(file, position)
    start = position + _CHUNK_HEADER.size
    if name != expected_name or start + size > len(file):
        raise ValueError(f"no whole {expected_name!r} chunk at byte {position}")
    return file[start : start + size], start + size


def _events(track: bytes) -> Iterator[Event]:
    position = tick = running_status = 0
    while position < len(track):
        delta, position = _number(track, position)
        kind = track[position]
        if kind == _META:
            kind = track[position + 1]
            size, position = _number(track, position + 2)
            if kind not in _TIMED_META_TYPES:  # mido drops the delta time of a type that it does not know.
                kind, delta = 0x7F, 0
        else:
            if kind >= 0x80:
                running_status = kind
            position += kind >= 0x80 or running_status in _SYSTEM_EXCLUSIVE
            kind = running_status
            size, position = _number(track, position) if kind in _SYSTEM_EXCLUSIVE else (_DATA_BYTES[kind], position)
        tick += delta
        position += size
        if position > len(track):
            raise ValueError("an event runs past the end of its track")
        yield tick, kind, track[position - size : position]


def _number(track: bytes, start: int) -> tuple[int, int]:
    """A variable-length quantity, and the position after it."""
    value = 0
    for position in range(start, start + _LONGEST_NUMBER_BYTES):
        value = value << 7 | track[position] & 0x7F
        if track[position] < 0x80:
            return value, position + 1
    raise ValueError("a variable-length quantity does not end")
