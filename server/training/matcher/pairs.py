"""Drawing training pairs: a hum, and a passage of a track that has its tune."""

import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from humdinger.server.search.melody.contour import Contour, Values, joined
from humdinger.server.search.melody.states import STATE_S, build_states, spread
from humdinger.server.search.melody.windows import LONGEST_REST_STEPS
from humdinger.server.training.augmentation import pick
from humdinger.server.training.matcher.material import Material, RealHum, States
from humdinger.server.training.matcher.notes import Integers, transcribed
from humdinger.server.training.matcher.simulation import as_stored, hummed

HUM_STEPS = 208
PASSAGE_STATES = 416

_PASSAGE_S = PASSAGE_STATES * STATE_S
_FEWEST_STEPS = 48
_WORST_ALIGNED_SEMITONES = 0.66  # Beyond this, a real hum is mostly of another passage or tune than it is labelled.


class Pair(NamedTuple):
    """A hum and its passage. Pairs with the same `song_number` must not be taken for each other's wrong answers."""

    hum: Contour
    passage: States
    song: int


class Pairs:
    """An endless source of pairs, from either the held-out songs' real hums or all the others."""

    def __init__(self, material: Material, held_out: bool = False) -> None:
        self._material = material
        hums = [hum for hum in material.hums if hum.is_held_out == held_out]
        hums = [hum for hum in hums if hum.error_semitones < _WORST_ALIGNED_SEMITONES]
        self._hums_of: dict[str, list[RealHum]] = defaultdict(list)
        for hum in hums:
            self._hums_of[hum.song].append(hum)
        self._careful, self._loose = ([hum for hum in hums if ("train" in hum.song) == side] for side in (True, False))
        self._hummed_mixes = [mix for mix in material.mixes if mix.song in self._hums_of]
        self._mixes = [mix for mix in material.mixes if not mix.song] + self._hummed_mixes
        self._kinds: dict[Callable[[Generator], Pair | None], float] = {
            self._simulated_and_tune: 0.29,
            self._real_and_tune: 0.33,
            self._real_and_mix: 0.04,
            self._real_and_taught: 0.03,
            self._simulated_and_mix: 0.08,
            self._simulated_and_record: 0.18,
            self._music_and_track: 0.05,
        }

    def draw(self, rng: Generator) -> Pair:
        """A pair of a random kind. In some, the person stops, starts again, jumps or talks."""
        kind = list(self._kinds)[rng.choice(len(self._kinds), p=list(self._kinds.values()))]
        while not ((pair := kind(rng)) and pair.hum.weights[:HUM_STEPS].sum() > _FEWEST_STEPS / 2):
            pass
        hum = self._interrupted(pair.hum, rng) if rng.random() < 0.25 else pair.hum
        return pair._replace(hum=hum[:HUM_STEPS], passage=pair.passage[:PASSAGE_STATES])

    def _simulated_and_tune(self, rng: Generator) -> Pair | None:
        tune = pick(rng, self._material.tunes)
        notes = _stretched(tune, 2 ** rng.normal(0.1, 0.25))
        notes = notes[rng.integers(max(1, len(notes) - 20)) :] if rng.random() < 0.2 else notes
        first = int(rng.integers(max(1, len(notes) - 20)))
        hum, note_at = hummed(notes[first : first + 80], _length(rng), rng)
        return self._with_track(hum, notes, first + note_at, song_number(tune), rng)

    def _real_and_tune(self, rng: Generator) -> Pair | None:
        """Mostly with another tune's pitches put under the person's own errors and timing."""
        real = pick(rng, self._loose if rng.random() < 0.5 else self._careful)
        first = int(rng.integers(max(1, len(real.contour) - 90))) * (rng.random() < 0.5)
        hum, note_at = real.contour[first : first + HUM_STEPS], real.note_at[first : first + HUM_STEPS]
        notes, song = _stretched(real.notes, 2 ** rng.normal(0, 0.15)), song_number(real.notes)
        if rng.random() < 0.88:
            tune = pick(rng, self._material.tunes)
            pitches, song = tune[:, 2] * pick(rng, [1, 1, 1, -1]), song_number(tune)
            pitches = pitches[np.diff(pitches, prepend=0) != 0]
            notes[:, 2] = pitches[(np.cumsum(np.diff(notes[:, 2], prepend=0) != 0) + rng.integers(99)) % len(pitches)]
        hum = replace(hum, midi=hum.midi + (notes[:, 2] - real.notes[:, 2])[note_at] + rng.random())
        return self._with_track(hum, notes, note_at, song, rng)

    def _real_and_mix(self, rng: Generator) -> Pair | None:
        mix = pick(rng, self._hummed_mixes)
        real = pick(rng, self._hums_of[mix.song])
        times_s = mix.notes[real.note_at, 0]
        inside = np.flatnonzero((times_s >= 0) & (times_s < _PASSAGE_S))
        return Pair(real.contour[inside[0] : inside[-1]], mix.states, song_number(mix.notes)) if len(inside) else None

    def _real_and_taught(self, rng: Generator) -> Pair | None:
        real = pick(rng, self._loose if rng.random() < 0.5 else self._careful)
        taught = pick(rng, self._hums_of[real.song])
        shared = np.flatnonzero(np.isin(real.note_at, taught.note_at))
        if taught.note_at is real.note_at or len(shared) < 0.7 * len(real.contour):
            return None
        take = taught.contour
        states = build_states(spread(take.midi, take.weights), take.onsets.astype(np.float32))["states"]
        return Pair(real.contour, states, song_number(real.notes))

    def _simulated_and_mix(self, rng: Generator) -> Pair | None:
        mix = pick(rng, self._mixes)
        return self._hum_of(mix.notes, mix.states, song_number(mix.notes), rng)

    def _simulated_and_record(self, rng: Generator) -> Pair | None:
        """The hum is of a rough transcription, so only a passage with a clear melody will do."""
        if rng.random() < 0.55:
            name, states, stored, _ = pick(rng, self._material.records)
        else:
            name, states = pick(rng, self._material.library)
            stored = states
        start = rng.integers(max(1, len(states) - PASSAGE_STATES))
        notes = transcribed(states[start : start + PASSAGE_STATES], rng)
        is_clear = len(notes) >= 25 and (notes[:, 1] - notes[:, 0]).sum() > 0.4 * _PASSAGE_S
        return self._hum_of(notes, stored[start:], song_number(name), rng) if is_clear else None

    def _music_and_track(self, rng: Generator) -> Pair | None:
        """The query is the lead line of music, at another tempo."""
        if rng.random() < 0.5:
            name, _, states, line = pick(rng, self._material.records)
            song = song_number(name)
        else:
            _, notes, _, line = pick(rng, self._mixes)
            states, song = self._stored(notes, rng), song_number(notes)
        steps = np.arange(rng.integers(200), min(len(line), PASSAGE_STATES), 2 ** rng.normal(0, 0.15)).astype(int)
        return Pair(line[steps[: _length(rng)]], states, song)

    def _hum_of(self, notes: Values, states: States, song: int, rng: Generator) -> Pair | None:
        notes = notes[(notes[:, 0] >= 0) & (notes[:, 0] < _PASSAGE_S)]
        if len(notes) < 12:
            return None
        return Pair(hummed(notes[rng.integers(len(notes) // 2) :], _length(rng), rng)[0], states, song)

    def _with_track(self, hum: Contour, notes: Values, note_at: Integers, song: int, rng: Generator) -> Pair:
        """The track may have bars between its lines that the hum leaves out."""
        notes = notes.copy()
        if rng.random() < 0.25:
            spans_s = np.diff(notes[:, 0], prepend=notes[0, 0])
            is_new_line = (spans_s > 1.5 * np.median(spans_s)) & (rng.random(len(notes)) < 0.4)
            is_new_line |= rng.random(len(notes)) < 0.02
            notes[:, :2] += np.cumsum(is_new_line * rng.uniform(0.5, 4) * rng.uniform(0.7, 1.3, len(notes)))[:, None]
        spare_s = _PASSAGE_S - (notes[note_at[-1], 1] - notes[note_at[0], 0])
        notes[:, :2] -= notes[note_at[0], 0] - rng.uniform(0, max(0.5, spare_s))
        return Pair(hum[: int((notes[note_at, 0] < _PASSAGE_S).sum())], self._stored(notes, rng), song)

    def _stored(self, notes: Values, rng: Generator) -> States:
        band = pick(rng, self._material.library)[1] if rng.random() < 0.55 else None
        return as_stored(notes, PASSAGE_STATES, band, rng)

    def _interrupted(self, hum: Contour, rng: Generator) -> Contour:
        cut = int(rng.integers(len(hum) // 4, len(hum)))
        if rng.random() < 0.7:  # Mostly where a note has ended.
            cut += int(hum.weights[cut : cut + 30].argmin())
        pause = Contour(*np.zeros((3, min(int(rng.integers(2, 40)), LONGEST_REST_STEPS))))
        talk = pick(rng, self._material.talk)[int(rng.integers(30)) :][: int(rng.integers(15, 100))]
        resumed_at = pick(rng, [cut, cut, 0, 0, int(rng.integers(len(hum))), int(rng.integers(len(hum)))])
        rest = hum[resumed_at:]
        rest = replace(rest, midi=rest.midi + rng.normal(0, pick(rng, [0.2, 1.5])))
        return joined(
            pick(rng, [[hum[:cut], pause, rest]] * 5 + [[talk, pause, hum]] * 2 + [[hum[:cut], talk, pause, rest]])
        )


def song_number(song: str | Values) -> int:
    """A hash of a record's name, or of a tune's pitches."""
    return zlib.crc32(song.encode() if isinstance(song, str) else song[:, 2].tobytes())


def _stretched(notes: Values, factor: float) -> Values:
    return notes * (factor, factor, 1)


def _length(rng: Generator) -> int:
    return min(int(rng.integers(70, 260)), HUM_STEPS)
