"""The raw material of training, decoded or rendered once and kept on disk."""

import io
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import mido
import numpy as np
from numpy.random import Generator

from humdinger.server.library.formats.midi import read_tune
from humdinger.server.training.augmentation import acoustics, pick
from humdinger.server.training.corpora import training_takes, training_tunes
from humdinger.server.training.networks.arranger import DRUM_KIT, Note, Part, arrange, drum_solo
from humdinger.shared.decoding import decode, decode_whole
from humdinger.shared.features.framing import RATE_HZ, Floats

LABEL_SAMPLES = 160
_LABELS_PER_S = RATE_HZ // LABEL_SAMPLES
_PIECE_S = 10
_PIECES_PER_REEL = 30
_ATTACK_S = 0.02
_SMALLEST_MUSIC_BYTES = 700_000
_MUSIC_BLOCKS = slice(2, 8)


class Stem(NamedTuple):
    """A lead, its backing and its pitch. Samples are float16. Real music has a backing and nothing else."""

    lead: Floats
    backing: Floats
    midi: Floats
    """The lead's pitch every `LABEL_SAMPLES`; 0 where it rests."""


class Stems(NamedTuple):
    """All the material for mixes: stems by kind, rooms' impulse responses, and noises."""

    voices: list[Stem]
    bands: list[Stem]
    drums: list[Stem]
    music: list[Stem]
    rooms: list[Floats]
    noises: list[Floats]


def prepare(data: Path, music: Path, fonts: Sequence[Path], reels: int, seed: int, cache: Path) -> Stems:
    """Load the stems, first making those that `cache` lacks. A reel is five minutes of arrangements in one font."""
    cache.mkdir(parents=True, exist_ok=True)
    tunes = training_tunes(data)

    def reel(number: int, drums_only: bool) -> list[Stem]:
        rng = np.random.default_rng([seed, number, drums_only])
        make = partial(_rendered, tunes, fonts[number % len(fonts)], drums_only, rng)
        return _cached(cache / f"{'drums' if drums_only else 'band'}-{seed}-{number}.npz", make)

    return Stems(
        voices=_cached(cache / "voices.npz", partial(voice_stems, data)),
        music=_cached(cache / "music.npz", partial(_music, music)),
        bands=[stem for number in range(reels) for stem in reel(number, False)],
        drums=[stem for number in range(len(fonts)) for stem in reel(number, True)],
        rooms=acoustics(data, "rooms"),
        noises=acoustics(data, "noise"),
    )


def _cached(path: Path, make: Callable[[], Iterator[Stem]]) -> list[Stem]:
    if not path.exists():
        print(f"making {path.name}", flush=True)
        unfinished = path.with_suffix(".part.npz")
        np.savez(unfinished, *(array.astype(np.float16) for stem in make() for array in stem))
        unfinished.replace(path)
    with np.load(path) as file:
        arrays = list(file.values())
    return [Stem(*arrays[first : first + 3]) for first in range(0, len(arrays), 3)]


def voice_stems(data: Path) -> Iterator[Stem]:
    """The karaoke takes that may be trained on."""
    with np.load(data / "voices/pitch.npz") as pitch:
        for take, lead, backing in training_takes(data):
            hz = pitch[take].astype(np.float32)
            midi = np.where(hz > 0, 69 + 12 * np.log2(np.maximum(hz, 1) / 440), 0)
            yield Stem(lead, backing, midi)


def _music(folder: Path) -> Iterator[Stem]:
    """48 s of each track, past its introduction. Small files are sound effects."""
    nothing = np.zeros(0, np.float32)
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix in (".ogg", ".opus")]
    for number, path in enumerate(path for path in paths if path.stat().st_size > _SMALLEST_MUSIC_BYTES):
        blocks = list(islice(decode(path), _MUSIC_BLOCKS.start, _MUSIC_BLOCKS.stop))
        if len(blocks) > 2:
            samples = np.concatenate(blocks)
            yield Stem(nothing, _through_codec(samples) if number % 4 == 0 else samples, nothing)


def _through_codec(samples: Floats) -> Floats:
    """The voices are all low-rate Opus; unless other sounds are too, the codec gives them away."""
    file = io.BytesIO()
    with av.open(file, "w", format="ogg") as container:
        stream = container.add_stream("libopus", RATE_HZ, {"b": "16000", "compression_level": "0"}, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.rate, frame.pts = RATE_HZ, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    return decode_whole(file)[: len(samples)]


def _rendered(tunes: list[Path], font: Path, drums_only: bool, rng: Generator) -> Iterator[Stem]:
    pieces = [
        drum_solo(_PIECE_S, rng) if drums_only else arrange(_notes_of(pick(rng, tunes)), _PIECE_S, rng)
        for _ in range(_PIECES_PER_REEL)
    ]
    leads = _synthesised([piece.lead for piece in pieces], font, rng)
    backings = _synthesised([piece.backing for piece in pieces], font, rng)
    for piece, lead, backing in zip(pieces, leads, backings, strict=True):
        midi = _labels(piece.lead[0].notes if piece.lead else [], lead)
        if rng.random() < 0.2:
            lead, backing = _through_codec(lead), _through_codec(backing)
        yield Stem(lead, backing, midi)


def _notes_of(path: Path) -> list[Note]:
    """An Essen tune, timed in beats. Its file has two to the second."""
    return [Note(round(2 * start, 6), round(2 * end, 6), midi) for start, end, midi in read_tune(path).notes.tolist()]


def _labels(melody: list[Note], lead: Floats) -> Floats:
    loudness = lead.reshape(-1, LABEL_SAMPLES).std(axis=1)
    midi = np.zeros(len(loudness), np.float32)
    for note in melody:
        # A note rings on a little, unless the next takes over.
        start, end = (round((at + _ATTACK_S) * _LABELS_PER_S) for at in (note.start, note.end + 0.04))
        # Fonts are silent outside an instrument's range.
        if loudness[start:end].max(initial=0) > 0.03 * loudness.max():
            midi[start:end] = note.midi
    return midi


def _synthesised(pieces: list[list[Part]], font: Path, rng: Generator) -> Floats:
    """(pieces, samples), rendered dry in one run, since loading a font takes longer than a piece."""
    events = [
        (number * _PIECE_S + time_s, message)
        for number, parts in enumerate(pieces)
        for channel, part in enumerate(parts)
        for time_s, message in _messages(part, 9 if part.program == DRUM_KIT else channel, rng)
    ]
    events.append((len(pieces) * _PIECE_S + 1, mido.Message("note_off")))
    track, last_ms = mido.MidiTrack(), 0
    for time_s, message in sorted(events, key=lambda event: event[0]):
        message.time = round(1000 * time_s) - last_ms
        last_ms += message.time
        track.append(message)
    with tempfile.TemporaryDirectory() as folder:
        score, sound = Path(folder, "reel.mid"), Path(folder, "reel.wav")
        mido.MidiFile(ticks_per_beat=500, tracks=[track]).save(score)  # A tick is a millisecond.
        options = ["-niq", "-R0", "-C0", "-r24000", "-Ofloat", "-osynth.dynamic-sample-loading=1"]
        subprocess.run(["fluidsynth", *options, "-F", sound, font, score], check=True, capture_output=True)
        return decode_whole(sound)[: len(pieces) * _PIECE_S * RATE_HZ].reshape(len(pieces), -1)


def _messages(part: Part, channel: int, rng: Generator) -> Iterator[tuple[float, mido.Message]]:
    message = partial(mido.Message, channel=channel)
    drums = part.program == DRUM_KIT
    yield 0, message("program_change", program=pick(rng, [0, 8, 16, 24, 32]) if drums else part.program)
    yield 0, message("pitchwheel", pitch=round(rng.normal(0, 200)))  # 5 cents out of tune.
    sustains = 26 <= part.program < 32 or part.program >= 40
    vibrato = int(rng.integers(80)) if sustains and rng.random() < 0.4 else 0
    yield 0, message("control_change", control=1, value=vibrato)
    for note in part.notes:
        velocity = int(min(127, max(30, rng.normal(part.velocity, 7))))
        yield note.start, message("note_on", note=note.midi, velocity=velocity)
        yield note.end, message("note_off", note=note.midi)
    yield _PIECE_S - 0.001, message("control_change", control=120)  # All sound off.
