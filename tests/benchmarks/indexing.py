"""What `humdinger index` costs: its CPU against FFmpeg merely decoding, and two cores against one.

MUSIC is a folder of real music. Its own formats are measured as they are, and MP3, FLAC and AAC on transcoded copies.
Each figure is given for the whole commands, and with their start-up left out, which is what a large library sees:
that is measured on a clip of two seconds, and FFmpeg pays it for each file. Linux only; the second figure needs a
quiet machine.
"""

import argparse
import os
import random
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from humdinger.server.library.formats.suffixes import is_midi
from humdinger.server.library.scan import Scan
from humdinger.shared.decoding import open_audio
from tests.product import COMMAND, User

_FFMPEG = ("ffmpeg", "-nostdin", "-v", "error", "-threads", "1")
_TRANSCODED = {
    ".mp3": ("-b:a", "256k", "-compression_level", "7"),
    ".flac": ("-sample_fmt", "s16"),
    ".m4a": ("-b:a", "256k", "-aac_coder", "fast"),
}
_SONG_S = 120, 420
_CORES = sorted(os.sched_getaffinity(0))


@cache
def length_s(file):
    with open_audio(file) as container:
        return container.duration / 1e6


def songs(files, total_s):
    """The first files of a song's length that last this long together."""
    chosen = []
    for file in files:
        if _SONG_S[0] < length_s(file) < _SONG_S[1]:
            chosen.append(file)
        if sum(map(length_s, chosen)) > total_s:
            break
    return chosen


def linked(folder, files):
    folder.mkdir()
    for number, file in enumerate(files):
        (folder / f"{number}{file.suffix}").symlink_to(file)
        file.read_bytes()  # Into the page cache, for both sides alike.
    return folder


def transcoded(folder, files, suffix, *options):
    folder.mkdir()
    commands = [
        [*_FFMPEG, "-i", file, "-vn", *options, folder / f"{number}{suffix}"] for number, file in enumerate(files)
    ]
    with ThreadPoolExecutor(len(_CORES)) as pool:
        list(pool.map(lambda command: subprocess.run(command, check=True), commands))
    return folder


def timed(command, cores=1, **options):
    """CPU seconds, the command's children included, and seconds by the clock."""

    def now():
        return np.array([sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()])

    before = now()
    taskset = "taskset", "-c", ",".join(map(str, _CORES[:cores]))
    output = subprocess.run([*taskset, *command], check=True, stdout=subprocess.PIPE, text=True, **options).stdout
    assert "could not be read" not in output, output
    return now() - before


def index(folder, cores=1):
    with tempfile.TemporaryDirectory() as home:
        return timed([*COMMAND, "index", folder], cores, env=User(Path(home)).environment)


def ffmpeg_cpu_s(folder):
    return sum(timed([*_FFMPEG, "-i", file, "-vn", "-f", "null", "-"])[0] for file in folder.iterdir())


def against_ffmpeg(folders, clip, start_cpu_s):
    ffmpeg_start_s = np.median([ffmpeg_cpu_s(clip) for _ in range(5)])
    print(f"start-up: index {start_cpu_s:.2f} s of CPU, FFmpeg {ffmpeg_start_s:.3f} s")
    print("format  minutes | CPU s per hour without start-up: index  FFmpeg  ratio | ratio of whole commands")
    for folder in folders:
        files = list(folder.iterdir())
        hours = sum(map(length_s, files)) / 3600
        before, ours, after = ffmpeg_cpu_s(folder), index(folder)[0], ffmpeg_cpu_s(folder)
        theirs = (before + after) / 2
        our_pace, their_pace = (ours - start_cpu_s) / hours, (theirs - len(files) * ffmpeg_start_s) / hours
        print(
            f"{folder.name:7}{60 * hours:8.0f} |{our_pace:39.1f}{their_pace:8.1f}{our_pace / their_pace:7.1f} |"
            f"{ours / theirs:5.1f}",
            flush=True,
        )


def two_cores_against_one(folder, start_s):
    (one_cpu_s, one_s), (two_cpu_s, two_s) = index(folder, 1), index(folder, 2)
    hours = sum(map(length_s, folder.iterdir())) / 3600
    print(
        f"{hours:.1f} hours: {one_s:.1f} s on one core ({one_cpu_s:.1f} s of CPU), "
        f"{two_s:.1f} s on two ({two_cpu_s:.1f} s of CPU)\n"
        f"two cores against one: {one_s / two_s:.2f}; "
        f"without {start_s:.1f} s of start-up: {(one_s - start_s) / (two_s - start_s):.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("music", metavar="MUSIC", type=Path)
    parser.add_argument("--minutes", type=float, default=15, help="of each format against FFmpeg; 0 for none")
    parser.add_argument("--hours", type=float, default=2.5, help="for two cores against one; 0 for none")
    options = parser.parse_args()
    files = [options.music.absolute() / name for name in sorted(Scan(options.music).files) if not is_midi(name)]
    random.Random(0).shuffle(files)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        clip = transcoded(scratch / "clip", songs(files, 0), ".flac", "-ss", "30", "-t", "2")
        index(clip)  # Compiles the kernels, if need be.
        start_cpu_s, start_s = np.min([index(clip) for _ in range(3)], axis=0)  # Too much would flatter.
        if total_s := 60 * options.minutes:
            own = {
                suffix: songs([file for file in files if file.suffix.lower() == suffix], total_s)
                for suffix in sorted({file.suffix.lower() for file in files})
            }
            folders = [linked(scratch / suffix[1:], chosen) for suffix, chosen in own.items() if chosen] + [
                transcoded(scratch / suffix[1:], songs(files, total_s), suffix, *encoding)
                for suffix, encoding in _TRANSCODED.items()
                if not own.get(suffix)
            ]
            against_ffmpeg(folders, clip, start_cpu_s)
        if options.hours:
            two_cores_against_one(linked(scratch / "all", songs(files, 3600 * options.hours)), start_s)


if __name__ == "__main__":
    main()
