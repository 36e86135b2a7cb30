"""Folk tunes to random arrangements, from solo piano to a rock band, whose melody is known."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from humdinger.server.training.augmentation import pick

DRUM_KIT = -1
_MAJOR_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])


class Note(NamedTuple):
    """A MIDI note. Its times are in beats in a tune, and in seconds in an `Arrangement`."""

    start: float
    end: float
    midi: int


class Part(NamedTuple):
    """What one instrument plays."""

    program: int
    """A General MIDI instrument, counted from 0, or `DRUM_KIT`."""
    velocity: int
    notes: list[Note]


class Arrangement(NamedTuple):
    """The parts of one piece, timed in seconds. The first lead part is the melody; any others double it."""

    lead: list[Part]
    backing: list[Part]


class _Chord(NamedTuple):
    start: float
    end: float
    classes: list[int]
    """Root, third, fifth and perhaps one more."""

    def voiced_below(self, ceiling_midi: int) -> list[int]:
        return sorted(ceiling_midi - (ceiling_midi - tone) % 12 for tone in self.classes)

    def steps(self, step_beats: float) -> Iterator[tuple[int, float]]:
        return enumerate(np.arange(self.start, self.end, step_beats).tolist())


def _held(chords: list[_Chord], ceiling_midi: int, rng: Generator) -> Iterator[Note]:
    for chord in chords:
        tones = chord.voiced_below(ceiling_midi)
        yield from (Note(chord.start, chord.end, tone) for tone in [*tones, tones[-2] - 12])


def _strummed(chords: list[_Chord], ceiling_midi: int, rng: Generator) -> Iterator[Note]:
    step, spread, length = pick(rng, [0.5, 0.5, 1]), pick(rng, [0, 0.02]), rng.uniform(0.5, 1)
    sounded = rng.random(8) < 0.75
    for chord in chords:
        tones = chord.voiced_below(ceiling_midi)
        for index, beat in chord.steps(step):
            if sounded[index % 8]:
                for string, tone in enumerate([tones[0] - 12, tones[-1] - 12, *tones]):
                    yield Note(beat + string * spread, beat + step * length, tone)


def _broken(chords: list[_Chord], ceiling_midi: int, rng: Generator) -> Iterator[Note]:
    step, ring = pick(rng, [0.25, 1 / 3, 0.5, 0.5]), pick(rng, [1, 1, 3])
    order = pick(rng, [[1, 3, 2, 3], [0, 1, 2, 3], [0, 2, 3, 2, 1, 2], rng.integers(4, size=8).tolist()])
    for chord in chords:
        tones = chord.voiced_below(ceiling_midi)
        tones.insert(0, tones[-1] - 12)
        for index, beat in chord.steps(step):
            yield Note(beat, min(beat + step * ring, chord.end), tones[order[index % len(order)]])


def _power_chords(chords: list[_Chord], ceiling_midi: int, rng: Generator) -> Iterator[Note]:
    step = pick(rng, [0.5, 0.5, 1, 2])
    for chord in chords:
        root = 40 + (chord.classes[0] - 40) % 12
        for _, beat in chord.steps(step):
            yield from (Note(beat, beat + 0.95 * step, root + interval) for interval in (0, 7, 12))


def _bass(chords: list[_Chord], ceiling_midi: int, rng: Generator) -> Iterator[Note]:
    step, lowest = pick(rng, [0.5, 1, 1, 2]), int(rng.integers(28, 42))
    line = pick(rng, [[0], [0], [0, 2], [0, 1, 2, 1]])
    for chord in chords:
        for index, beat in chord.steps(step):
            tone = chord.classes[line[index % len(line)]]
            yield Note(beat, beat + 0.9 * step, lowest + (tone - lowest) % 12)


def _inner_voice(chords: list[_Chord], ceiling_midi: int, rng: Generator) -> Iterator[Note]:
    step = pick(rng, [1, 2, 2])
    for chord in chords:
        for _, beat in chord.steps(step):
            yield Note(beat, beat + step, pick(rng, chord.voiced_below(ceiling_midi)))


def _drums(chords: list[_Chord], ceiling_midi: int, rng: Generator) -> Iterator[Note]:
    sixteenths = np.arange(16)
    hits = {
        36: (sixteenths % 8 == 0) | (rng.random(16) < 0.15),
        pick(rng, [37, 38, 38, 39, 40]): (sixteenths % 8 == 4) | (rng.random(16) < 0.08),
        pick(rng, [42, 42, 46, 51, 54, 70]): sixteenths % pick(rng, [1, 2, 2, 4]) == 0,
        **{int(drum): rng.random(16) < 0.1 for drum in rng.integers(41, 70, size=rng.integers(4))},
    }
    for index in range(round(4 * chords[-1].end)):
        yield from (Note(index / 4, index / 4 + 0.2, drum) for drum in hits if hits[drum][index % 16])


_Figure = Callable[[list[_Chord], int, Generator], Iterator[Note]]
_CHORDAL: list[_Figure] = [_held, _strummed, _broken]

_PIANOS, _KEYS, _ORGANS = [0, 0, 1, 2, 3], [0, 1, 4, 5, 6, 7, 11], [16, 17, 18, 19, 20, 21]
_GUITARS, _LOUD_GUITARS, _BASSES = [24, 25, 25, 26, 27], [29, 30], list(range(32, 40))
_STRINGS, _CHOIRS, _BRASS = [40, 40, 41, 42, 48, 49], [52, 53, 54], [56, 57, 59, 60, 61]
_SAXES, _WINDS = [64, 65, 66], [68, 69, 70, 71, 72, 73, 73, 74, 75]
_SYNTHS, _PADS = [62, 80, 81, 82, 84, 85, 87], [48, 50, 51, 52, 88, 89, 90, 91, 95]
_FOLK_LEADS = [21, 22, 23, 46, 77, 78, 79, 105, 107, 109, 110, 111]
_MALLETS = [8, 10, 11, 12, 114]


class _Ensemble(NamedTuple):
    leads: list[int]
    players: list[tuple[list[_Figure], list[int]]]
    """What each may play, and on what; no instruments means the lead's own."""


_KIT: tuple[list[_Figure], list[int]] = ([_drums], [DRUM_KIT])
_ENSEMBLES = [
    _Ensemble(_PIANOS, [([_broken, _strummed], []), ([_bass], [])]),
    _Ensemble(_PIANOS + _KEYS + _GUITARS + _ORGANS, [(_CHORDAL, []), ([_bass], []), ([_inner_voice], [])]),
    _Ensemble(_STRINGS + _WINDS, [(_CHORDAL, [*_PIANOS, 6, 24, 46]), ([_bass], [0, 42])]),
    _Ensemble(
        _STRINGS * 2 + _WINDS + _BRASS,
        [(_CHORDAL, [44, 45, 48, 49]), (_CHORDAL, [46, 48, 60, 71]), ([_inner_voice], _WINDS + _STRINGS),
         ([_bass], [42, 43, 47, 58])],
    ),
    _Ensemble(_CHOIRS + _STRINGS + _BRASS, [([_held], []), ([_inner_voice], []), ([_bass], [])]),
    _Ensemble(
        _LOUD_GUITARS * 3 + _ORGANS + _SAXES + _SYNTHS,
        [([_power_chords], _LOUD_GUITARS), ([_strummed, _power_chords], _LOUD_GUITARS + _GUITARS),
         (_CHORDAL, _ORGANS + _GUITARS), ([_bass], _BASSES), _KIT],
    ),
    _Ensemble(
        _KEYS + _GUITARS + _SAXES + _WINDS + _BRASS + _STRINGS + _CHOIRS + _MALLETS,
        [([_held], _PADS), ([_strummed, _broken], _KEYS + _GUITARS), ([_broken], _KEYS + _GUITARS),
         ([_bass], _BASSES), _KIT],
    ),
    _Ensemble(_SAXES * 2 + _BRASS + _KEYS, [([_strummed], [0, 4, 26, 61]), ([_bass], [32]), _KIT]),
    _Ensemble(_SYNTHS, [([_held], _PADS), ([_broken, _strummed], _SYNTHS), ([_bass], [38, 39]), _KIT]),
    _Ensemble(
        _FOLK_LEADS + _WINDS + _GUITARS,
        [([_strummed], _GUITARS), (_CHORDAL, [*_GUITARS, 21, 46, 105]), ([_bass], [32, 33]), _KIT],
    ),
]  # fmt: skip


def arrange(tune: list[Note], duration_s: float, rng: Generator) -> Arrangement:
    """Set `tune`, timed in beats, for a random ensemble, in a random key and tempo."""
    beat_s = 60 / rng.uniform(65, 175)
    ensemble = pick(rng, _ENSEMBLES)
    program = pick(rng, ensemble.leads)
    centre_midi = round(rng.normal(_usual_midi(program), 5))
    melody = _phrased(tune, duration_s / beat_s, centre_midi, rng)
    scale = _scale(melody)
    chords = _harmonised(melody, scale, duration_s / beat_s, rng)

    lead = [Part(program, int(rng.integers(75, 115)), melody)]
    if rng.random() < 0.25:
        octave = pick(rng, [-12, -12, 0, 12])
        double = [note._replace(midi=note.midi + octave) for note in melody]
        lead.append(Part(pick(rng, [program, pick(rng, ensemble.leads)]), 80, double))
    if rng.random() < 0.2:
        degrees = pick(rng, [2, 2, 5])
        lead.append(Part(program, lead[0].velocity - 15, [_below(note, scale, degrees) for note in melody]))

    backing: list[Part] = []
    for figures, programs in ensemble.players:
        if not backing or rng.random() < 0.85:
            # On the lead's own instrument only its place on top tells the melody from the rest.
            ceiling_midi = rng.integers(60, 80) if programs else centre_midi - rng.integers(2, 9)
            notes = list(pick(rng, figures)(chords, int(ceiling_midi), rng))
            backing.append(Part(pick(rng, programs or [program]), int(rng.integers(60, 100)), notes))
    return Arrangement(*([_played(part, beat_s, duration_s, rng) for part in parts] for parts in (lead, backing)))


def drum_solo(duration_s: float, rng: Generator) -> Arrangement:
    """Drums alone, in which there is no melody to find."""
    beat_s = 60 / rng.uniform(65, 175)
    notes = list(_drums([_Chord(0, duration_s / beat_s, [])], 0, rng))
    return Arrangement([], [_played(Part(DRUM_KIT, 100, notes), beat_s, duration_s, rng)])


def _usual_midi(program: int) -> int:
    if program in (42, 57, 60, 66, 70):
        return 57
    if program in (8, 10, 40, 72, 73, 74, 75, 78, 79):
        return 78
    return 65 if program in _GUITARS + _CHOIRS else 70


def _phrased(tune: list[Note], beats: float, centre_midi: int, rng: Generator) -> list[Note]:
    """`beats` of the tune from a random note on, with rests, which the tunes all but lack."""
    shift = centre_midi - round(np.median([note.midi for note in tune]))
    typical = float(np.median([note.end - note.start for note in tune]))
    stretch = 2.0 ** round(np.log2(pick(rng, [0.25, 0.5, 0.5, 0.5, 1, 1, 1]) / typical))
    legato = pick(rng, [1, 1, 0.95, 0.85, 0.7])
    melody, beat, index = [], 0.0, int(rng.integers(len(tune)))
    while beat < beats:
        note = tune[index % len(tune)]
        length = min(stretch * (note.end - note.start), 4)
        melody.append(Note(beat, beat + length * legato, note.midi + shift))
        beat += length + (pick(rng, [0.5, 1, 2, 3]) if rng.random() < 0.07 else 0)
        index += 1
    return melody


def _class_weights(melody: list[Note], start: float, end: float) -> list[float]:
    weights = [0.0] * 12
    for note in melody:
        weights[note.midi % 12] += max(0, min(note.end, end) - max(note.start, start))
    return weights


def _scale(melody: list[Note]) -> list[int]:
    weights = _class_weights(melody, 0, np.inf)
    scales: list[list[int]] = ((np.arange(12)[:, None] + _MAJOR_SCALE) % 12).tolist()
    return max(scales, key=lambda scale: sum(weights[tone] for tone in scale))


def _harmonised(melody: list[Note], scale: list[int], beats: float, rng: Generator) -> list[_Chord]:
    length, degrees = pick(rng, [2, 2, 4]), pick(rng, [(0, 2, 4), (0, 2, 4), (0, 2, 4, 6), (0, 2, 4, 1)])
    options = [[scale[(root + degree) % 7] for degree in degrees] for root in range(6)]
    chords = []
    for start in range(0, int(beats) + 1, length):
        weights = np.array(_class_weights(melody, start, start + length))
        fit = weights[options].sum(axis=1) / length + rng.normal(0, 0.15, len(options))
        chords.append(_Chord(start, start + length, options[fit.argmax()]))
    return chords


def _below(note: Note, scale: list[int], degrees: int) -> Note:
    lower = [midi for midi in range(note.midi - 1, note.midi - 13, -1) if midi % 12 in scale]
    return note._replace(midi=lower[degrees - 1])


def _played(part: Part, beat_s: float, duration_s: float, rng: Generator) -> Part:
    """In seconds, and a little out of time."""
    notes = [
        Note(note.start * beat_s + rng.uniform(0.002, 0.02), min(note.end * beat_s, duration_s), note.midi)
        for note in part.notes
    ]
    return part._replace(notes=[note for note in notes if note.end > note.start])
