"""How long a search by words takes, over HTTP, in a library of made-up tags and lyrics with no sound.

Words follow Zipf's law, so the commonest are in most lyrics and in many titles, as "the" and "love" are.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from humdinger.shared.messages import Tags
from tests.server.api.running import running
from tests.server.library.made_up import MadeUpFile, made_up_state

_COMMONEST = "the you i to and a me my love it in of on your all is night heart blue river"
_VOCABULARY_WORDS, _LYRICS_WORDS = 20_000, 200
_ALBUM_TRACKS, _ARTIST_TRACKS = 12, 60
_RUNS = 20


def _files(count):
    rng = np.random.default_rng(0)
    syllables = [first + second for first in "bcdfghklmnprstvw" for second in "aeiou"]
    rare = ("".join(rng.choice(syllables, rng.integers(2, 5))) for _ in range(_VOCABULARY_WORDS))
    vocabulary = np.array([*_COMMONEST.split(), *rare])
    shares = np.cumsum(1 / np.arange(1, len(vocabulary) + 1))

    def phrase(length):
        return " ".join(vocabulary[shares.searchsorted(shares[-1] * rng.random(length))]).capitalize()

    artists, albums = ([phrase(2) for _ in range(0, count, size)] for size in (_ARTIST_TRACKS, _ALBUM_TRACKS))
    for number in range(count):
        names = phrase(rng.integers(1, 6)), artists[number // _ARTIST_TRACKS], albums[number // _ALBUM_TRACKS]
        yield MadeUpFile(Tags(*names, track_number=number % _ALBUM_TRACKS + 1), phrase(_LYRICS_WORDS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", type=int, default=20_000)
    files = list(_files(parser.parse_args().tracks))
    example = files[len(files) // 2]
    searches = {
        "two common words": ("blue river", 0),
        "a title and its artist": (f"{example.tags.title} {example.tags.artist}", 0),
        "a line of lyrics": (" ".join(example.lyrics.split()[50:56]), 0),
        "lyrics of the commonest words": ("i love you and you love me", 0),
        "those, in no song's order": ("your all is on of it in my me and to", 0),
        "the commonest word": ("the", 0),
        "its tenth page": ("the", 900),
        "one letter that is a word": ("a", 0),
        "one letter that is none": ("t", 0),
        "nothing found": ("xylophone", 0),
    }
    with tempfile.TemporaryDirectory() as scratch:
        made_up_state(Path(scratch), files)
        print(f"catalogue: {(Path(scratch) / 'data/index/catalogue.sqlite').stat().st_size / 1e6:.0f} MB")
        print(f"{'up to 100 results':32}{'found':>6}{'first, ms':>12}{'median, ms':>12}")
        with running(Path(scratch) / "data") as server:
            headers = {"Authorization": f"Bearer {server.access.owner_token}"}
            server.http("POST", "/api", json.dumps({"type": "get_now_playing"}), headers)
            for label, (words, offset) in searches.items():
                body = json.dumps({"type": "search_tracks", "words": words, "top": 100, "offset": offset})
                waits_ms = []
                for _ in range(_RUNS):
                    began_s = time.perf_counter()
                    _, reply = server.http("POST", "/api", body, headers)
                    waits_ms.append(1000 * (time.perf_counter() - began_s))
                found = len(json.loads(reply)["results"])
                print(f"{label:32}{found:6}{waits_ms[0]:12.1f}{statistics.median(waits_ms):12.1f}")


if __name__ == "__main__":
    main()
