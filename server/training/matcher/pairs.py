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
from humdinger.server.search.melody.windows import in_pauses
from humdinger.server.training.augmentation import pick
from humdinger.server.training.matcher.material import Material, RealHum, States
from humdinger.server.training.matcher.notes import Integers, repitched, transcribed
from humdinger.server.training.matcher.rivals import inverted
from humdinger.server.training.matcher.simulation import as_stored, hummed, tempo_ratio

_FEWEST_STEPS = 40
_WORST_ALIGNED_SEMITONES = 0.66  # Beyond this, a real hum is mostly of another passage or tune than it is labelled.


class Pair(NamedTuple):
    """A hum and its passage. Pairs with the same `song_number` must not be taken for each other's wrong answers."""

    hum: Contour
    passage: States
    song: int


class Pairs:
    """An endless source of pairs, from either the held-out songs' real hums or all the others.

    A hum has at most `hum_steps`, and a passage twice as many states.
    """

    def __init__(self, material: Material, hum_steps: int, held_out: bool = False) -> None:
        self.hum_steps, self.passage_states = hum_steps, 2 * hum_steps
        self._passage_s = self.passage_states * STATE_S
        self._material = material
        hums = [hum for hum in material.hums if hum.is_held_out == held_out]
        hums = [hum for hum in hums if hum.error_semitones < _WORST_ALIGNED_SEMITONES]
        self._hums_of: dict[str, list[RealHum]] = defaultdict(list)
        for hum in hums:
            self._hums_of[hum.song].append(hum)
        self._careful, self._loose = ([hum for hum in hums if hum.is_careful == side] for side in (True, False))
        self._hummed_mixes = [mix for mix in material.mixes if mix.song in self._hums_of]
        self._mixes = [mix for mix in material.mixes if not mix.song] + self._hummed_mixes
        self._kinds: dict[Callable[[Generator], Pair | None], float] = {
            self._simulated_and_tune: 0.26,
            self._real_and_tune: 0.24,
            self._real_and_mix: 0.12,
            self._real_and_taught: 0.03,
            self._simulated_and_mix: 0.15,
            self._simulated_and_record: 0.16,
            self._music_and_track: 0.04,
        }

    def draw(self, rng: Generator) -> Pair:
        """A pair of a random kind. In some, the person stops, starts again, jumps or talks."""
        kind = list(self._kinds)[rng.choice(len(self._kinds), p=list(self._kinds.values()))]
        while not ((pair := kind(rng)) and pair.hum.weights[: self.hum_steps].sum() > _FEWEST_STEPS / 2):
            pass
        hum, passage = pair.hum, pair.passage[: self.passage_states]
        while rng.random() < 0.22:
            hum = self._interrupted(hum, rng)
        hum = hum[~in_pauses(hum)][: self.hum_steps]
        if len(hum) < _FEWEST_STEPS / 2:
            return self.draw(rng)
        if rng.random() < 0.1:  # This makes a new tune of a real record.
            hum, passage = replace(hum, midi=-hum.midi), inverted(passage)
        return Pair(hum, passage, pair.song)

    def _simulated_and_tune(self, rng: Generator) -> Pair | None:
        tune = pick(rng, self._material.tunes)
        notes = _stretched(tune, 2 ** rng.normal(0.1, 0.25))
        notes = notes[rng.integers(max(1, len(notes) - 20)) :] if rng.random() < 0.2 else notes
        first = int(rng.integers(max(1, len(notes) - 20)))
        hum, note_at = hummed(notes[first : first + 80], self._length(rng), rng)
        return self._with_track(hum, notes, first + note_at, song_number(tune), rng)

    def _real_and_tune(self, rng: Generator) -> Pair | None:
        """Mostly with another tune's pitches put under the person's own errors and timing."""
        real = pick(rng, self._loose if rng.random() < 0.5 else self._careful)
        notes = repitched(real.notes, pick(rng, self._material.tunes), rng) if rng.random() < 0.88 else real.notes
        hum, note_at = self._resung(real, notes, rng)
        return self._with_track(hum, _stretched(notes, tempo_ratio(rng) ** 0.7), note_at, song_number(notes), rng)

    def _real_and_mix(self, rng: Generator) -> Pair | None:
        mix = pick(rng, self._hummed_mixes)
        hum, note_at = self._resung(pick(rng, self._hums_of[mix.song]), mix.notes, rng)
        return self._cropped(hum, mix.notes[note_at], mix.states, song_number(mix.notes), rng)

    def _real_and_taught(self, rng: Generator) -> Pair | None:
        real = pick(rng, self._loose if rng.random() < 0.5 else self._careful)
        taught = pick(rng, self._hums_of[real.song])
        shared = np.isin(real.note_at[: self.hum_steps], taught.note_at[: self.passage_states])
        if taught.note_at is real.note_at or shared.mean() < 0.7:
            return None
        take = taught.contour[~in_pauses(taught.contour)]
        states = build_states(spread(take.midi, take.weights), take.onsets.astype(np.float32))["states"]
        return Pair(real.contour, states, song_number(real.notes)) if len(take) else None

    def _simulated_and_mix(self, rng: Generator) -> Pair | None:
        mix = pick(rng, self._mixes)
        return self._hum_of(mix.notes, mix.states, song_number(mix.notes), rng)

    def _simulated_and_record(self, rng: Generator) -> Pair | None:
        """The hum is of a rough transcription, so only a passage with a clear melody will do."""
        if rng.random() < 0.45:
            name, states, stored, _ = pick(rng, self._material.records)
        else:
            name, states = pick(rng, self._material.library)
            stored = states
        start = rng.integers(max(1, len(states) - self.passage_states))
        notes = transcribed(passage := states[start : start + self.passage_states], rng)
        duration_s = len(passage) * STATE_S
        is_clear = len(notes) >= 0.9 * duration_s and (notes[:, 1] - notes[:, 0]).sum() > 0.4 * duration_s
        return self._hum_of(notes, stored[start:][: len(passage)], song_number(name), rng) if is_clear else None

    def _music_and_track(self, rng: Generator) -> Pair | None:
        """The query is the lead line of music, at another tempo."""
        if rng.random() < 0.5:
            name, _, states, line = pick(rng, self._material.records)
            song = song_number(name)
        else:
            _, notes, _, line = pick(rng, self._mixes)
            states, song = self._stored(notes, rng), song_number(notes)
        end = min(len(line), self.passage_states)
        steps = np.arange(rng.integers(end // 2), end, 2 ** rng.normal(0, 0.15)).astype(int)
        return Pair(line[steps[: self._length(rng)]], states, song)

    def _resung(self, real: RealHum, notes: Values, rng: Generator) -> tuple[Contour, Integers]:
        """A part of a real hum, moved to the pitches of `notes`, and the note under each of its steps."""
        first = int(rng.integers(max(1, len(real.contour) - 90))) * (rng.random() < 0.6)
        part = slice(first, first + self._length(rng))
        hum, note_at = real.contour[part], real.note_at[part]
        return replace(hum, midi=hum.midi + (notes[:, 2] - real.notes[:, 2])[note_at] + rng.random()), note_at

    def _hum_of(self, notes: Values, states: States, song: int, rng: Generator) -> Pair | None:
        notes = notes[(notes[:, 0] >= 0) & (notes[:, 0] < len(states) * STATE_S)]
        if len(notes) < 12:
            return None
        notes = notes[rng.integers(len(notes) * 2 // 3) :]
        hum, note_at = hummed(notes, self._length(rng), rng)
        return self._cropped(hum, notes[note_at], states, song, rng)

    def _cropped(self, hum: Contour, under: Values, states: States, song: int, rng: Generator) -> Pair | None:
        """A passage of the states, and the part of the hum that lies in it. `under` is the note under each step."""
        at = under[:, 0] / STATE_S
        spare = max(8, self.passage_states - (under[-1, 1] / STATE_S - at[0]))
        start = int(np.clip(at[0] - rng.uniform(0, spare), 0, max(0, len(states) - self.passage_states)))
        inside = np.flatnonzero((at >= start) & (at < min(len(states), start + self.passage_states)))
        return Pair(hum[inside[0] : inside[-1] + 1], states[start:], song) if len(inside) else None

    def _with_track(self, hum: Contour, notes: Values, note_at: Integers, song: int, rng: Generator) -> Pair:
        """The track may have bars between its lines that the hum leaves out."""
        notes = notes.copy()
        if rng.random() < 0.25:
            spans_s = np.diff(notes[:, 0], prepend=notes[0, 0])
            is_new_line = (spans_s > 1.5 * np.median(spans_s)) & (rng.random(len(notes)) < 0.4)
            is_new_line |= rng.random(len(notes)) < 0.02
            notes[:, :2] += np.cumsum(is_new_line * rng.uniform(0.5, 4) * rng.uniform(0.7, 1.3, len(notes)))[:, None]
        spare_s = self._passage_s - (notes[note_at[-1], 1] - notes[note_at[0], 0])
        notes[:, :2] -= notes[note_at[0], 0] - rng.uniform(0, max(0.5, spare_s))
        return Pair(hum[: int((notes[note_at, 0] < self._passage_s).sum())], self._stored(notes, rng), song)

    def _stored(self, notes: Values, rng: Generator) -> States:
        band = pick(rng, self._material.library)[1] if rng.random() < 0.5 else None
        return as_stored(notes, self.passage_states, band, rng)

    def _interrupted(self, hum: Contour, rng: Generator) -> Contour:
        cut = int(rng.integers(len(hum) // 4, len(hum)))
        if rng.random() < 0.6:  # Mostly where a note has ended.
            cut += int(hum.weights[cut : cut + 30].argmin())
        pause = Contour(*np.zeros((3, rng.integers(2, 60))))
        talk = joined([pick(rng, self._material.talk) for _ in range(2)])[int(rng.integers(30)) :]
        talk = talk[: int(rng.integers(15, self.hum_steps // 2))]
        rest = hum[pick(rng, [cut, cut, cut, 0, 0, int(rng.integers(len(hum)))]) :]
        rest = replace(rest, midi=rest.midi + rng.normal(0, pick(rng, [0.2, 0.2, 1.5])))
        return joined(
            pick(rng, [[hum[:cut], pause, rest]] * 6 + [[talk, pause, hum]] * 2 + [[hum[:cut], talk, pause, rest]])
        )

    def _length(self, rng: Generator) -> int:
        return min(int(rng.integers(_FEWEST_STEPS, 160 + self.hum_steps // 2)), self.hum_steps)


def song_number(song: str | Values) -> int:
    """A hash of a record's name, or of a tune's pitches."""
    return zlib.crc32(song.encode() if isinstance(song, str) else song[:, 2].tobytes())


def _stretched(notes: Values, factor: float) -> Values:
    return notes * (factor, factor, 1)
