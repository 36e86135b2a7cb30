"""The matcher's raw material: tunes, real hums, talk, and what the melody network makes of real and rendered mixes."""

import csv
import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, median_filter

from humdinger.server.kernels.parallel import CORES
from humdinger.server.search.melody.analysis import MelodyAnalyser
from humdinger.server.search.melody.contour import Contour, Values, trace
from humdinger.server.search.melody.lead_line import LeadLine
from humdinger.server.training.augmentation import acoustics, pick, speech, through_room, with_noise
from humdinger.server.training.corpora import training_tunes
from humdinger.server.training.libraries import indexed, melodies
from humdinger.server.training.matcher.notes import Integers, notes_of, notes_under, repitched
from humdinger.server.training.networks import singers
from humdinger.server.training.networks.stems import LABEL_SAMPLES, Stem, voice_stems
from humdinger.shared.decoding import decode_whole
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.features.framing import RATE_HZ, Floats
from humdinger.shared.features.harmonic_sum import HarmonicSumExtractor
from humdinger.shared.features.pitch import PitchExtractor

States = NDArray[np.int8]

_HELD_OUT_ONE_IN = 5
_MIX_S = 30
_SPOILT_RECORDS = 800
_MIXES_PER_FILE = 500
_LABEL_S = LABEL_SAMPLES / RATE_HZ


class RealHum(NamedTuple):
    """A person's hum, and its tune. One song in five is held out, for fitting the confidence and for choices."""

    song: str
    contour: Contour
    notes: Values
    note_at: Integers
    """The note under each step."""
    error_semitones: float

    @property
    def is_careful(self) -> bool:
        """Whether it is of a simple tune from its start, and not of a pop song from anywhere."""
        return self.song.startswith("hum-train")

    @property
    def is_held_out(self) -> bool:
        """Whether neither network may be trained on it."""
        return zlib.crc32(self.song.encode()) % _HELD_OUT_ONE_IN == 0


class Mix(NamedTuple):
    """A rendered mix of some notes: as a library stores it, and as a query that hears it across a room."""

    song: str
    """That of the real hums whose rhythm it has, if any. Its pitches are mostly another tune's."""
    notes: Values
    states: States
    lead_line: Contour


class Record(NamedTuple):
    """A real recording's stored melody. With another record and a room added, the network errs in other places."""

    name: str
    states: States
    spoilt_states: States
    lead_line: Contour


class Material(NamedTuple):
    """All of it. Every record is in `library`, and some are also in `records`."""

    tunes: list[Values]
    hums: list[RealHum]
    talk: list[Contour]
    library: list[tuple[str, States]]
    records: list[Record]
    mixes: list[Mix]


def prepare(data: Path, large: Path, cache: Path, seed: int, mixes: int) -> Material:
    """Load the material, first making what `cache` lacks. `large` holds the large sets."""
    cached, paths = partial(_cached, cache, seed), sorted((large / "records/library").rglob("*.mp3"))
    tunes = cached("tunes", lambda _: _tunes([*sorted((large / "pop-tunes/train").iterdir()), *training_tunes(data)]))
    hums = cached("hums", lambda rng: _real_hums(data, large, rng))
    library = cached("library", lambda _: _library(large, cache / "index"))
    counts = [min(_MIXES_PER_FILE, mixes - first) for first in range(0, mixes, _MIXES_PER_FILE)]
    makers = {
        "talk": partial(_talk, data),
        f"records-{min(mixes, _SPOILT_RECORDS)}": partial(_records, paths, min(mixes, _SPOILT_RECORDS), data),
        **{f"mixes-{n}-{count}": partial(_mixes, tunes, hums, paths, count, data) for n, count in enumerate(counts)},
    }
    with ThreadPoolExecutor(CORES) as pool:  # The networks and the transforms release the interpreter's lock.
        talk, records, *rendered = pool.map(cached, makers, makers.values())
    return Material(tunes, hums, talk, library, records, [mix for some in rendered for mix in some])


def _cached(cache: Path, seed: int, name: str, make: Callable[[Generator], Iterator[Any]]) -> list[Any]:
    if not (file := cache / f"{name}-{seed}.pickle").exists():
        print(f"making {file.name}", flush=True)
        cache.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(list(make(np.random.default_rng([seed, zlib.crc32(name.encode())])))))
    return list(pickle.loads(file.read_bytes()))


def contour_of(sound: Floats) -> Contour:
    """A query's contour, as the product finds it."""
    return trace(PitchExtractor().push(sound))


def _tunes(paths: Sequence[Path]) -> Iterator[Values]:
    for path in paths:
        with suppress(UnreadableFileError):
            if len(notes := notes_of(path)) >= 20:
                yield notes


def _real_hums(data: Path, large: Path, rng: Generator) -> Iterator[RealHum]:
    """Each hum as it was recorded; those of the smaller set, and a part of the larger, also in a noisy room."""
    for name, room_share in (("hum-train", 0.25), ("hum-anywhere", 1)):
        with (large / name / "train.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        tunes = {track: notes_of(large / name / track) for track in {row["track"].split("|")[0] for row in rows}}
        for row in rows:
            sound, track = decode_whole(large / name / row["query"]), row["track"].split("|")[0]
            contour, song = contour_of(sound), f"{name}/{track}"
            alignment = notes_under(contour, tunes[track])
            yield RealHum(song, contour, tunes[track], *alignment)
            if rng.random() < room_share:
                sound = with_noise(through_room(sound, data, rng), data, rng, rng.uniform(8, 30))
                yield RealHum(song, contour_of(sound), tunes[track], *alignment)


def _talk(data: Path, rng: Generator) -> Iterator[Contour]:
    yield from map(contour_of, acoustics(data, "noise"))
    for _ in range(150):
        sound = speech(rng)
        yield contour_of(with_noise(through_room(sound, data, rng), data, rng, 25) if rng.random() < 0.5 else sound)


def _library(large: Path, index: Path) -> Iterator[tuple[str, States]]:
    tracks = melodies(indexed(large, index, "records/library"))
    return ((name, np.array(tracks[name])) for name in sorted(tracks))


def _records(paths: Sequence[Path], count: int, data: Path, rng: Generator) -> Iterator[Record]:
    other = decode_whole(paths[-1])
    for place in rng.permutation(len(paths))[:count]:
        sound = decode_whole(paths[place])[: _MIX_S * RATE_HZ]
        spoilt = _added(through_room(sound, data, rng) if rng.random() < 0.3 else sound, other, rng.uniform(-14, -3))
        yield Record(paths[place].stem, _analysed(sound), _analysed(spoilt), _lead_line(sound, data, rng))
        other = sound


def _mixes(
    tunes: Sequence[Values], hums: Sequence[RealHum], paths: Sequence[Path], count: int, data: Path, rng: Generator
) -> Iterator[Mix]:
    """Half are of the tunes of real hums, and half of random tunes."""
    voices = list(voice_stems(data))
    for number in range(count):
        if number % 2:
            song, notes = "", pick(rng, tunes)
            start_s = notes[0, 0]
        else:
            is_careful = rng.random() < 0.35
            hum = pick(rng, [each for each in hums if each.is_careful == is_careful])
            song, notes, start_s = hum.song, hum.notes, hum.notes[hum.note_at[0], 0] - rng.uniform(0, 5)
            notes = notes if hum.is_held_out else repitched(notes, pick(rng, tunes), rng)
        stretch = 2 ** rng.normal(0, 0.15)
        notes = notes * (stretch, stretch, 1) - (stretch * start_s, stretch * start_s, 0)
        # A record has a singer of its own, who must not drown the tune.
        backing, loudest_db = (decode_whole(pick(rng, paths)), 3) if number % 4 < 2 else (pick(rng, voices).backing, 7)
        backing = np.roll(backing, rng.integers(len(backing)))
        sound = _added(_performed(notes, pick(rng, voices), rng), backing, rng.uniform(-8, loudest_db))
        yield Mix(song, notes, _analysed(sound), _lead_line(sound, data, rng))


def _performed(notes: Values, singer: Stem, rng: Generator) -> Floats:
    """The notes, sung with a real singer's words and wavering, or played. Some have a second voice."""
    times_s = np.arange(round(_MIX_S / _LABEL_S)) * _LABEL_S
    note_at = (np.searchsorted(notes[:, 0], times_s, "right") - 1).clip(0)
    sounding = (times_s >= notes[0, 0]) & (times_s < notes[note_at, 1] - rng.uniform(0, 0.08, len(notes))[note_at])
    # The singer's rests are cut out, but not the consonants.
    sung = np.flatnonzero(gaussian_filter1d((singer.midi > 0).astype(float), 4) > 0.5)
    sung = np.resize(np.roll(sung, rng.integers(len(sung))), len(times_s)).clip(
        max=len(singer.lead) // LABEL_SAMPLES - 1
    )
    voice, old = singer.lead[sung[:, None] * LABEL_SAMPLES + np.arange(LABEL_SAMPLES)].ravel(), singer.midi[sung]
    wavering = np.where(old > 0, old - median_filter(old, 25), 0).clip(-1.5, 1.5) * rng.uniform(0.2, 1)
    shift = np.median(old[old > 0]) + rng.normal(2, 3) - np.median(notes[note_at, 2])
    line = (gaussian_filter1d(notes[note_at, 2], rng.uniform(1, 5)) + shift + wavering).clip(36, 90).astype(np.float32)
    loudness = np.repeat(gaussian_filter1d(sounding.astype(np.float32), 1.5), LABEL_SAMPLES)
    if rng.random() < 0.2:
        return np.asarray(loudness * singers.played(voice, line, rng), np.float32)
    lead = singers.resung(voice, old, line, rng.uniform(0.9, 1.2))
    if rng.random() < 0.3:
        lead = _added(lead, singers.resung(voice, old, singers.harmony(line, rng), 1.0), rng.uniform(-9, 0))
    return np.asarray(loudness * lead, np.float32)


def _added(sound: Floats, other: Floats, level_db: float) -> Floats:
    gain = 10 ** (level_db / 20) * (sound.std() + 1e-4) / (other.std() + 1e-9)
    return np.asarray(sound + gain * np.resize(other, len(sound)), np.float32)


def _analysed(sound: Floats) -> States:
    analyser = MelodyAnalyser()
    analyser.push(sound)
    return analyser.finish()["states"]


def _lead_line(sound: Floats, data: Path, rng: Generator) -> Contour:
    heard = through_room(sound, data, rng) if rng.random() < 0.7 else sound
    return trace(LeadLine().push(HarmonicSumExtractor().push(heard)))
