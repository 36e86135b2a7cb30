"""Which files the recording search takes for copies: re-encoded songs must be, and their relatives must not."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from humdinger.server.search.recording import SEARCH
from humdinger.server.search.recording.fingerprint import fingerprint
from humdinger.shared.decoding import decode_whole
from tests.benchmarks import room_tools as tools
from tests.benchmarks.data import arguments

ENCODINGS = {
    "128k.mp3": ["-b:a", "128k"],
    "64k-quiet-late.mp3": ["-b:a", "64k", "-af", "volume=-12dB,adelay=2017:all=1"],
    "64k-late.m4a": ["-b:a", "64k", "-aac_coder", "fast", "-af", "adelay=16:all=1"],
}


def encoded(path, name):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["ffmpeg", "-v", "error", "-i", path, *ENCODINGS[name], Path(folder) / name], check=True)
        return decode_whole(Path(folder) / name)


def main():
    data = arguments(__doc__).parse_args().data
    paths = sorted(data.glob("songs/library/*"))[::2] + sorted(data.glob("room/library/*"))[::10]
    sounds = {path: decode_whole(path) for path in paths}
    index = SEARCH.open_index([tools.view(tools.pack(map(tools.peaks_of, sounds.values())), map(str, sounds))])
    other = sounds[paths[-2]][::-1]

    def overdubbed(sound, level):
        return sound + np.resize(other, len(sound)) * level * sound.std() / other.std()

    relatives = {name: lambda path, name=name: encoded(path, name) for name in ENCODINGS} | {
        "the first 70 %": lambda path: sounds[path][: len(sounds[path]) * 7 // 10],
        "the first half, then other music": lambda path: np.where(
            np.arange(len(sounds[path])) < len(sounds[path]) / 2, sounds[path], np.resize(other, len(sounds[path]))
        ),
        "other music mixed in at -6 dB": lambda path: overdubbed(sounds[path], 0.5),
    }
    for name, make in relatives.items():
        found = [index.copies_of({"peaks": fingerprint(tools.peaks_of(make(path)))}) == [str(path)] for path in paths]
        print(f"{name}: a copy for {sum(found)} of {len(found)}")


if __name__ == "__main__":
    main()
