"""The file formats that a library may hold, by their suffixes.

To add an audio format, list its suffix here. If FFmpeg reads it with a demuxer that is not yet allowed, add that to
`AUDIO_DEMUXERS` in shared/decoding.py.
"""

import os
from pathlib import Path

AUDIO_SUFFIXES = (
    *(".aac", ".aif", ".aifc", ".aiff", ".alac", ".ape", ".caf", ".dff", ".dsf", ".flac", ".m4a", ".m4b", ".mka"),
    *(".mp2", ".mp3", ".mp4", ".mpc", ".oga", ".ogg", ".opus", ".tta", ".wav", ".webm", ".wma", ".wv"),
)
MIDI_SUFFIXES = (".kar", ".mid", ".midi", ".rmi")
MUSIC_SUFFIXES = AUDIO_SUFFIXES + MIDI_SUFFIXES


def is_midi(path: str | Path) -> bool:
    """Whether the file is named as MIDI, and so holds notes in place of sound."""
    return os.fspath(path).lower().endswith(MIDI_SUFFIXES)
