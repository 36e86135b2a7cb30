"""Whether a taught hum's signature finds its recording in another encoding, and never finds another recording."""

import argparse
import time
from pathlib import Path

import numpy as np

from humdinger.server.search.recording.fingerprint import fingerprint
from humdinger.server.search.recording.signatures import has_signature, sampled_rows, signature_of
from humdinger.shared.decoding import decode_whole
from tests.benchmarks.room_copies import ENCODINGS, encoded
from tests.benchmarks.room_tools import peaks_of


def rows_of(sound):
    rows = fingerprint(peaks_of(sound))
    rows.flags.writeable = False
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("music", type=Path, help="a folder of different recordings, as MP3")
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    paths = sorted(options.music.rglob("*.mp3"))
    paths = [paths[place] for place in np.random.default_rng(0).permutation(len(paths))[: options.count]]
    sounds = [decode_whole(path) for path in paths]
    tracks = list(map(rows_of, sounds))

    signed = {name: [rows_of(encoded(path, name)) for path in paths] for name in ENCODINGS}
    signed["the first quarter"] = [rows_of(sound[: len(sound) // 4]) for sound in sounds]
    for name, olds in signed.items():
        signatures = [sampled_rows(signature_of(old)) for old in olds]
        began_s = time.process_time()
        found = np.array([[has_signature(track, signature) for track in tracks] for signature in signatures])
        each_us = (time.process_time() - began_s) / found.size * 1e6
        print(
            f"{name}: {found.trace()} of {len(paths)} found again; {found.sum() - found.trace()} of "
            f"{found.size - len(paths)} other pairs taken for the same; {each_us:.0f} us a pair"
        )


if __name__ == "__main__":
    main()
