"""What the benchmarks of the recording search share."""

import hashlib
from pathlib import Path

import numpy as np
import soxr

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.recording import SEARCH
from humdinger.server.search.recording.fingerprint import fingerprint
from humdinger.server.search.segment import Segment
from humdinger.server.training.recording_confidence import without
from humdinger.shared.decoding import decode_whole
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.peaks import PeakExtractor
from tests.benchmarks.data import arguments, through_phone, through_room, with_noise

MATCH = 0.9


def music_arguments(description):
    parser = arguments(description)
    parser.add_argument("music", type=Path, help="a folder in which Debian's music packages are unpacked")
    parser.add_argument("cache", type=Path, help="a folder for decoded sound, a few gigabytes")
    return parser


def music(folder, cache):
    """The sound of each distinct Ogg file of over 700 kB, by name, memory-mapped from the cache."""
    cache.mkdir(parents=True, exist_ok=True)
    sounds, seen = {}, set()
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".ogg", ".opus") and path.stat().st_size > 700_000:
            name = f"{path.relative_to(folder).parts[0][:5]}-{path.stem}"
            stored, digest = cache / f"{name}.npy", hashlib.sha1(path.read_bytes()).digest()
            try:
                if not stored.exists():
                    np.save(stored, decode_whole(path).astype(np.float16))
            except UnreadableFileError:
                continue
            if digest not in seen:
                sounds[name] = np.load(stored, mmap_mode="r")
            seen.add(digest)
    return sounds


def music_peaks(sounds, cache):
    for name, sound in sounds.items():
        if not (cache / f"{name}.peaks.npy").exists():
            np.save(cache / f"{name}.peaks.npy", peaks_of(sound))
    return {name: np.load(cache / f"{name}.peaks.npy") for name in sounds}


def peaks_of(samples):
    return PeakExtractor().push(samples)


def pack(tracks_peaks):
    return Segment.pack([{"peaks": fingerprint(peaks)} for peaks in tracks_peaks], SEARCH.build_tables)


def view(segment, names, left_out=()):
    return without(SegmentView(segment, list(names)), left_out)


def at_speed(samples, speed):
    return soxr.resample(samples, RATE_HZ * speed, RATE_HZ)


def at_home(samples, data, rng, snr_db):
    sound = through_room(np.asarray(samples, np.float32), data, rng)
    return through_phone(with_noise(sound, data, rng, snr_db), data, rng)


def match(query):
    """The leader, if it earns the verdict `match`."""
    return next((leader for leader in query.rank(1) if leader.confidence >= MATCH), None)


def percents(outcomes):
    return " / ".join(f"{share:.1f}" for share in np.atleast_1d(100 * np.mean(outcomes, axis=0)))
