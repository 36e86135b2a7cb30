"""The melody of a MIDI or karaoke file."""

import re
import struct
from array import array
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from humdinger.server.library.formats import midi_events as events
from humdinger.server.library.formats.legacy_text import decoded
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.features.framing import Records

NOTE = np.dtype([("start_s", "<f8"), ("end_s", "<f8"), ("midi", "<i8")])

_PACKED_NOTE = struct.Struct("<ddq")  # One NOTE. Packed, a note takes a tenth of the memory of a tuple.
_DRUM_CHANNEL = 9
_DEFAULT_BEAT_US = 500_000
_TOGETHER_S = 0.04
_LONGEST_S = 3 * 3600
_LARGEST_BYTES = 5_000_000
_MOST_TUNES = 1000
_LINE_BREAK = re.compile(r"[/\\]")  # As karaoke files write one.
_MELODY_NAME = re.compile(r"melod|vocal|voice|\bvox|sopran|gesang|canto|chant|lead(?!.?g)", re.IGNORECASE)
_BACKING_NAME = re.compile(r"bass(?!oon)|back|harmon(?!ica)|chord|accomp|counter|drum|perc", re.IGNORECASE)


@dataclass(frozen=True)
class Tune:
    """One of a MIDI file's tunes."""

    name: str
    start_s: float
    """When it begins, if the file's tunes are played in turn."""
    notes: Records
    """`NOTE`s, one at a time, timed from its own beginning."""


@dataclass(frozen=True)
class MidiMelody:
    """The tunes of a MIDI file, of which most have one, and the text of a karaoke file (otherwise empty)."""

    tunes: Sequence[Tune]
    title: str
    artist: str
    lyrics: str

    @property
    def notes(self) -> Records:
        """The `NOTE`s of all the tunes, played in turn."""
        notes = np.concatenate([tune.notes for tune in self.tunes])
        for edge in ("start_s", "end_s"):
            notes[edge] += np.repeat([tune.start_s for tune in self.tunes], [len(tune.notes) for tune in self.tunes])
        return notes


def read_tune(path: Path, legacy_encoding: str | None = None) -> MidiMelody:
    """Read the part of a MIDI file that a person would hum, or raise `UnreadableFileError`."""
    if path.stat().st_size > _LARGEST_BYTES:
        raise UnreadableFileError("is larger than the limit of 5 MB for MIDI; save the tune on its own")
    try:
        file = events.parse(path.read_bytes())
    except (ValueError, struct.error) as error:
        raise UnreadableFileError("is not MIDI, or is damaged; save it again as a standard MIDI file") from error
    groups = [[track] for track in file.tracks] if file.has_several_tunes else [file.tracks]
    if not (scores := [score for tracks in groups if (score := _Score(file.division, tracks)).parts]):
        raise UnreadableFileError("holds no pitched notes, or is damaged; it has nothing to hum")
    if len(scores) > _MOST_TUNES:
        raise UnreadableFileError(f"holds more than the limit of {_MOST_TUNES} tunes; split it")
    tunes, start_s = [], 0.0
    for score in scores:
        notes, length_s = _melody(score, _LONGEST_S - start_s)
        name = decoded(score.parts[0][0].encode("latin-1"), legacy_encoding) if len(scores) > 1 else ""
        tunes.append(Tune(name, start_s, notes))
        start_s += length_s
    # A title alone is too short to tell its encoding by, so all the text is decoded together.
    credits = [*b"".join(score.credits for score in scores).split(b"\n"), b""][:2]
    text = b"\n".join([*credits, *(score.syllables for score in scores)])
    title, artist, lyrics = [*decoded(text, legacy_encoding).split("\n", 2), "", ""][:3]
    return MidiMelody(tunes, title, artist, _LINE_BREAK.sub("\n", lyrics))


def _melody(score: "_Score", longest_s: float) -> tuple[Records, float]:
    """The top line of the most tuneful part, and when the last part ends."""
    ticks, seconds = score.tempo_map()
    for _, notes in score.parts:
        for edge in ("start_s", "end_s"):  # In ticks until now.
            notes[edge] = np.interp(notes[edge], ticks, seconds)
    end_s = float(max(notes["end_s"].max() for _, notes in score.parts))
    if end_s > longest_s:
        raise UnreadableFileError("is longer than the limit of 3 hours for MIDI; split it")
    syllables_s = np.interp(score.syllable_ticks, ticks, seconds)
    _, melody = max(score.parts, key=lambda part: _tunefulness(part[0], part[1], syllables_s, end_s))
    return _top_line(melody), end_s


class _Score:
    """The notes, text and tempos of tracks that sound together, timed in ticks."""

    def __init__(self, division: int, tracks: Sequence[Iterator[events.Event]]) -> None:
        self.parts: list[tuple[str, Records]] = []
        """For each pitched channel of each track: the track's name, and the channel's notes."""
        self.syllable_ticks = array("d")
        self.syllables = bytearray()
        self.credits = bytearray()
        """A karaoke file's title and then its artist, a line each."""
        self._tempo_ticks, self._beats_us = array("d", [0]), array("d", [_DEFAULT_BEAT_US])
        self._end_tick = 1.0
        self.division = division
        for track in tracks:
            self._read(track)

    def tempo_map(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Times in ticks and the same times in seconds, to interpolate between."""
        if self.division <= 0:  # SMPTE time: negated frames a second, then ticks a frame.
            ticks_per_s = max(1, -(self.division >> 8) * (self.division & 0xFF))
            return np.array([0, self._end_tick]), np.array([0, self._end_tick / ticks_per_s])
        changes, latest = np.unique(self._tempo_ticks[::-1], return_index=True)
        ticks = np.append(changes, self._end_tick)
        spans_s = np.diff(ticks) * (np.array(self._beats_us[::-1])[latest] / 1e6 / self.division)
        return ticks, np.append(0, spans_s.cumsum())

    def _read(self, track: Iterator[events.Event]) -> None:
        sounding: dict[tuple[int, int], deque[int]] = defaultdict(deque)
        channels: dict[int, bytearray] = defaultdict(bytearray)
        name, tick = None, 0
        for tick, kind, data in track:
            command, channel = kind & 0xF0, kind & 0x0F
            if command in (events.NOTE_ON, events.NOTE_OFF) and channel != _DRUM_CHANNEL:
                midi, velocity = min(data[0], 127), data[1]
                if command == events.NOTE_ON and velocity:
                    sounding[channel, midi].append(tick)
                elif starts := sounding.get((channel, midi)):
                    channels[channel] += _PACKED_NOTE.pack(starts.popleft(), tick, midi)
            elif kind == events.SET_TEMPO and len(data) >= 3:
                self._tempo_ticks.append(tick)
                self._beats_us.append(data[0] << 16 | data[1] << 8 | data[2])
            elif kind in (events.TEXT, events.LYRIC):
                if data.startswith(b"@T"):
                    self.credits += data[2:] + b"\n"
                elif not data.startswith(b"@"):
                    self.syllable_ticks.append(tick)
                    self.syllables += data
            elif kind == events.TRACK_NAME and name is None:
                name = data.decode("latin-1")
        self._end_tick = max(self._end_tick, tick + 1.0)
        self.parts += [(name or "", np.sort(np.frombuffer(notes, NOTE))) for notes in channels.values()]


def _top_line(notes: Records) -> Records:
    """The skyline: the highest note of each chord, less what is played far beneath a held note."""
    line, rest = bytearray(), _PACKED_NOTE.iter_unpack(notes.tobytes())
    held_start_s, held_end_s, held_midi = next(rest)
    for start_s, end_s, midi in rest:
        if start_s - held_start_s < _TOGETHER_S:
            if midi > held_midi:
                held_end_s, held_midi = end_s, midi
        elif held_end_s - start_s < 3 * _TOGETHER_S or midi > held_midi - 5:
            line += _PACKED_NOTE.pack(held_start_s, min(held_end_s, start_s), held_midi)
            held_start_s, held_end_s, held_midi = start_s, end_s, midi
    return np.frombuffer(line + _PACKED_NOTE.pack(held_start_s, held_end_s, held_midi), NOTE)


def _tunefulness(name: str, notes: Records, syllables_s: NDArray[Any], end_s: float) -> float:
    """Lyrics and names say most. Otherwise a tune is high, single-voiced, mostly present, and moves by step."""
    line = _top_line(notes)
    leaps = np.abs(np.diff(line["midi"], append=line["midi"][-1]))
    present = len(np.unique(line["start_s"] // 2)) / (end_s // 2 + 1)
    score = (
        len(line) / len(notes)
        + 2 * present
        + 2 * np.mean((leaps > 0) & (leaps <= 2))
        + min(len(np.unique(line["midi"])), 7) / 7
        - max(0, 60 - np.median(line["midi"])) / 6
        + 3 * (-1 if _BACKING_NAME.search(name) else bool(_MELODY_NAME.search(name)))
    )
    if len(syllables_s) >= 8:
        starts_s = line["start_s"]
        sung = np.sum(
            np.searchsorted(starts_s, syllables_s + _TOGETHER_S) > np.searchsorted(starts_s, syllables_s - _TOGETHER_S)
        )
        score += 8 * sung / max(len(syllables_s), len(line))
    return float(score)
