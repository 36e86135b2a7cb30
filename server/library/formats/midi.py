"""The melody of a MIDI or karaoke file."""

import io
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mido
import numpy as np
from numpy.typing import NDArray

from humdinger.server.library.formats.legacy_text import decoded
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.features.framing import Records

NOTE = np.dtype([("start_s", "<f8"), ("end_s", "<f8"), ("midi", "<i8")])

_DRUM_CHANNEL = 9
_DEFAULT_BEAT_US = 500_000
_TOGETHER_S = 0.04
_LONGEST_S = 3 * 3600
_LARGEST_BYTES = 5_000_000
_MELODY_NAME = re.compile(r"melod|vocal|voice|\bvox|sopran|gesang|canto|chant|lead(?!.?g)", re.IGNORECASE)
_BACKING_NAME = re.compile(r"bass(?!oon)|back|harmon(?!ica)|chord|accomp|counter|drum|perc", re.IGNORECASE)


@dataclass(frozen=True)
class Tune:
    notes: Records
    """`NOTE`s, one at a time."""
    title: str
    artist: str


def read_tune(path: Path) -> Tune:
    """Find the part that a person would hum."""
    if path.stat().st_size > _LARGEST_BYTES:
        raise UnreadableFileError("is larger than the limit of 5 MB for MIDI; save the tune on its own")
    _, mark, rest = path.read_bytes().partition(b"MThd")  # RIFF and MacBinary files wrap a standard one.
    try:
        file = mido.MidiFile(file=io.BytesIO(mark + rest), clip=True)
    except (OSError, EOFError, ValueError, LookupError, mido.KeySignatureError) as error:
        raise UnreadableFileError("is not MIDI, or is damaged; save it again as a standard MIDI file") from error
    timed = [
        list(zip(np.cumsum([event.time for event in track]).tolist(), track, strict=True)) for track in file.tracks
    ]
    events = [item for track in timed for item in track]
    clock = _tempo_map(events, file.ticks_per_beat)
    texts = [(tick, event.text) for tick, event in events if event.type in ("lyrics", "text")]
    syllables_s = np.interp([tick for tick, text in texts if not text.startswith("@")], *clock)
    parts = [
        (track.name, notes) for track, items in zip(file.tracks, timed, strict=True) for notes in _parts(items, clock)
    ]
    if not parts:
        raise UnreadableFileError("holds no pitched notes; it has nothing to hum")
    end_s = max(notes["end_s"].max() for _, notes in parts)
    if end_s > _LONGEST_S:
        raise UnreadableFileError("is longer than the limit of 3 hours for MIDI; split it")
    _, melody = max(parts, key=lambda part: _tunefulness(part[0], part[1], syllables_s, end_s))
    # A karaoke file gives its title and then its artist, each after "@T". mido reads all text as Latin-1.
    credits = [text[2:] for _, text in texts if text.startswith("@T")]
    lyrics = "".join(text for _, text in texts)  # A title alone is too short to tell its encoding by.
    title, artist, *_ = (
        decoded("\n".join([*credits, "", "", lyrics]).encode("latin-1")).split("\n") if credits else ("", "")
    )
    return Tune(_top_line(melody), title, artist)


_Clock = tuple[NDArray[Any], NDArray[Any]]


def _tempo_map(events: list[tuple[int, Any]], ticks_per_beat: int) -> _Clock:
    """Ticks and their seconds, to interpolate between."""
    last_tick = max((tick for tick, _ in events), default=0) + 1
    if ticks_per_beat <= 0:  # SMPTE time: negated frames a second, then ticks a frame.
        ticks_per_s = max(1, -(ticks_per_beat >> 8) * (ticks_per_beat & 0xFF))
        return np.array([0, last_tick]), np.array([0, last_tick / ticks_per_s])
    beats_us = {0: _DEFAULT_BEAT_US} | {tick: event.tempo for tick, event in events if event.type == "set_tempo"}
    ticks = sorted(beats_us)
    spans_s = np.diff([*ticks, last_tick]) * [beats_us[tick] / 1e6 / ticks_per_beat for tick in ticks]
    return np.array([*ticks, last_tick]), np.cumsum([0, *spans_s])


def _parts(track: list[tuple[int, Any]], clock: _Clock) -> list[Records]:
    """The notes of each pitched channel of a track."""
    sounding: dict[tuple[int, int], list[int]] = defaultdict(list)
    channels = defaultdict(list)
    for tick, event in track:
        if event.type in ("note_on", "note_off") and event.channel != _DRUM_CHANNEL:
            starts = sounding[event.channel, event.note]
            if event.type == "note_on" and event.velocity:
                starts.append(tick)
            elif starts:
                channels[event.channel].append((starts.pop(0), tick, event.note))
    parts = [np.array(sorted(notes), NOTE) for notes in channels.values()]
    for notes in parts:
        for edge in ("start_s", "end_s"):  # In ticks until now.
            notes[edge] = np.interp(notes[edge], *clock)
    return parts


def _top_line(notes: Records) -> Records:
    """The highest note of each chord, less what is played far beneath a held note."""
    line: list[list[Any]] = []
    for start_s, end_s, midi in notes.tolist():
        if line and start_s - line[-1][0] < _TOGETHER_S:
            if midi > line[-1][2]:
                line[-1][1:] = end_s, midi
        elif not line or line[-1][1] - start_s < 3 * _TOGETHER_S or midi > line[-1][2] - 5:
            if line:
                line[-1][1] = min(line[-1][1], start_s)
            line.append([start_s, end_s, midi])
    return np.array(list(map(tuple, line)), NOTE)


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
