"""A small band, and a person humming, made of sine waves."""

from functools import partial
from pathlib import Path

import av
import numpy as np

from humdinger.agent.demo.tunes import DemoTune
from humdinger.shared.features.framing import Floats
from humdinger.shared.tones import tone

RATE_HZ = 22_050

_TRIADS = ((0, 4, 7), (7, 11, 2), (5, 9, 0), (9, 0, 4), (4, 8, 11))  # C, G, F, Am and E.
_LEADS = ((1, 0.5, 0.35, 0.2, 0.1), (1, 0.1, 0.5, 0.08, 0.25), (1, 0.7, 0.5, 0.4, 0.3, 0.2))  # Partials.
_VERSES = 2

_tone = partial(tone, rate_hz=RATE_HZ)


def arrange(tune: DemoTune, seed: int) -> Floats:
    """Synthesise the tune twice, over chords, bass and a hi-hat. The seed picks the key and the lead sound."""
    rng = np.random.default_rng(seed)
    key, lead = int(rng.integers(3, 9)), _LEADS[seed % len(_LEADS)]
    beat_s, notes = 60 / tune.beats_per_minute, tune.notes()
    beats = int(np.ceil(sum(notes[-1][:2]) / tune.beats_per_bar)) * tune.beats_per_bar
    verse = np.zeros(round((beats * beat_s + 1) * RATE_HZ), np.float32)
    for beat, length, midi in notes:
        _add(
            verse,
            beat * beat_s,
            _tone(midi + key, length * beat_s * 0.93, lead, decay_per_s=0.4, vibrato=0.1),
        )
    for beat in range(beats):
        triad = _fitting_triad(notes, beat - beat % tune.beats_per_bar, tune.beats_per_bar)
        if beat % tune.beats_per_bar == 0:
            _add(verse, beat * beat_s, 0.6 * _tone(36 + (triad[0] + key) % 12, 1.8 * beat_s, (1, 0.4, 0.1), 2))
        else:
            chord = sum(_tone(52 + (step + key - 4) % 12, 0.8 * beat_s, (1, 0.4, 0.2), 6) for step in triad)
            _add(verse, beat * beat_s, 0.25 * np.asarray(chord))
        tick = np.diff(rng.standard_normal(1200)) * np.exp(-np.arange(1199) / 200)
        _add(verse, (beat + 0.5) * beat_s, 0.06 * tick.astype(np.float32))
    return np.asarray(0.25 * np.tile(verse[: round(beats * beat_s * RATE_HZ)], _VERSES), np.float32)


def hum(tune: DemoTune, seed: int, first_note: int = 0, seconds: float = 10.0, octave: int = -1) -> Floats:
    """Synthesise a hum of the tune, in a random key and tempo, a little out of tune and out of time."""
    rng = np.random.default_rng(seed)
    key, beat_s = 12 * octave + rng.uniform(0, 5), 60 / tune.beats_per_minute * rng.uniform(0.88, 1.12)
    sound = 0.003 * rng.standard_normal(round(seconds * RATE_HZ)).astype(np.float32)
    start_s = 0.3
    for _, length, midi in tune.notes()[first_note:]:
        length_s = length * beat_s * rng.uniform(0.92, 1.08)
        _add(
            sound,
            start_s,
            0.2 * _tone(midi + key + rng.normal(0, 0.2), 0.9 * length_s, (1, 0.4, 0.12), 0.3, 0.2),
        )
        start_s += length_s
    return sound


def write_flac(file: Path, sound: Floats, **tags: str) -> None:
    """Write mono sound at `RATE_HZ` as a FLAC file, atomically."""
    draft = file.with_name(f".{file.name}")
    with av.open(str(draft), "w", format="flac") as container:
        container.metadata.update(tags)
        stream = container.add_stream("flac", RATE_HZ, layout="mono")
        frame = av.AudioFrame.from_ndarray((32767 * sound.clip(-1, 1)).astype(np.int16)[None], "s16", "mono")
        frame.rate = RATE_HZ
        container.mux([*stream.encode(frame), *stream.encode(None)])
    draft.replace(file)


def _add(mix: Floats, start_s: float, sound: Floats) -> None:
    room = mix[round(start_s * RATE_HZ) :][: len(sound)]
    room += sound[: len(room)]


def _fitting_triad(notes: list[tuple[float, float, int]], first_beat: int, beats: int) -> tuple[int, ...]:
    in_bar = [
        (length, midi % 12) for beat, length, midi in notes if beat + length > first_beat and beat < first_beat + beats
    ]
    return max(_TRIADS, key=lambda triad: sum(length for length, step in in_bar if step in triad))
