"""Synthetic copies and versions of real recordings, made with FFmpeg and by mixing."""

import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np

from humdinger.server.search import melody
from humdinger.server.search.recording.fingerprint import fingerprint
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ
from tests.benchmarks.room_tools import at_speed, peaks_of

_RAW = ["-f", "f32le", "-ar", str(RATE_HZ), "-ac", "1"]
_REMASTER = "bass=g={:.1f},treble=g={:.1f}:f=2000,equalizer=f=900:g=-3,acompressor=ratio=4:makeup=3,alimiter"


def _encoded(source, suffix, *options):
    """A file or some samples, through FFmpeg and back."""
    is_file = isinstance(source, Path)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / f"sound.{suffix}"
        command = ["ffmpeg", "-v", "error", *(["-i", source] if is_file else [*_RAW, "-i", "-"]), "-vn", *options, file]
        subprocess.run(command, input=b"" if is_file else np.asarray(source, np.float32).tobytes(), check=True)
        return decode_whole(file)


def _lossy(samples, filters="anull"):
    return _encoded(samples, "mp3", "-af", filters, "-b:a", "48k")


def _late(rng):
    return f"adelay={rng.integers(5000)}:all=1"


def _speed(rng):
    return 1 + rng.choice([-1, 1]) * rng.uniform(0.005, 0.08)


def _shortened(sound, rng):
    first, second = (len(sound) * np.array([rng.uniform(0.25, 0.4), rng.uniform(0.6, 0.75)])).astype(int)
    return np.concatenate([sound[:first], sound[second:]])


def _with_voice(sound, voices, rng, level_db, seconds=None):
    voice = decode_whole(voices[rng.integers(len(voices))])
    voice = np.resize(voice[len(voice) // 4 :], seconds * RATE_HZ if seconds else len(sound))
    start, mix = rng.integers(len(sound) - len(voice) + 1), sound.copy()
    mix[start : start + len(voice)] += voice * 10 ** (level_db / 20) * sound.std() / voice.std()
    return mix / 2


COPIES = {
    "MP3 at 128 kb/s": lambda file, rng: _encoded(file, "mp3", "-b:a", "128k"),
    "MP3 at 64 kb/s, 12 dB quieter, late": lambda file, rng: _encoded(
        file, "mp3", "-b:a", "64k", "-af", f"volume=-12dB,{_late(rng)}"
    ),
    "AAC at 96 kb/s, late": lambda file, rng: _encoded(
        file, "m4a", "-b:a", "96k", "-aac_coder", "fast", "-af", _late(rng)
    ),
    "Opus at 64 kb/s": lambda file, rng: _encoded(file, "opus", "-b:a", "64k", "-compression_level", "3"),
    "FLAC with up to 30 s of silence at each end": lambda file, rng: np.pad(
        decode_whole(file), rng.integers(30 * RATE_HZ, size=2)
    ),
}
EDITS = {
    "the middle cut out": lambda sound, rng: _lossy(_shortened(sound, rng)),
    "remastered and cut": lambda sound, rng: _lossy(_shortened(sound, rng), _REMASTER.format(*rng.uniform(-6, 6, 2))),
    "another speed": lambda sound, rng: _lossy(at_speed(sound, _speed(rng))),
    "another speed, and cut": lambda sound, rng: _lossy(at_speed(_shortened(sound, rng), _speed(rng))),
    "another tempo at the same pitch": lambda sound, rng: _lossy(sound, f"atempo={_speed(rng)}"),
}
MIXES = {
    "a voice added at -6 dB": (-6, None),
    "a voice added at -12 dB": (-12, None),
    "a voice added for 5 s at -3 dB": (-3, 5),
}
KINDS = [*COPIES, *EDITS, *MIXES]


def relative(file, kind, data, cache):
    """The `peaks` and the melody's `states` of a file's relative. It is the same in each run, and kept in `cache`."""
    seed = zlib.crc32(f"{file.parent.name}/{file.name} {kind}".encode())
    if not (stored := cache / f"{seed:08x}.npz").exists():
        rng = np.random.default_rng(seed)
        if kind in COPIES:
            sound = COPIES[kind](file, rng)
        elif kind in EDITS:
            sound = EDITS[kind](decode_whole(file), rng)
        else:
            sound = _lossy(_with_voice(decode_whole(file), sorted(data.glob("voices/voice/*")), rng, *MIXES[kind]))
        analyser = melody.SEARCH.analyser()
        analyser.push(np.asarray(sound, np.float32))
        np.savez(stored, peaks=fingerprint(peaks_of(sound)), states=analyser.finish()["states"])
    return dict(np.load(stored))


def sources(rows, half, count):
    """For each kind, so many rows of `records/tracks.csv` from one half. No row serves two kinds."""
    of_half = [row for row in rows if row["half"] == half]
    order = np.random.default_rng(0).permutation(len(of_half))
    return {
        kind: [of_half[place] for place in order[number :: len(KINDS)][:count]] for number, kind in enumerate(KINDS)
    }
