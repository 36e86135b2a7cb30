"""Simulated hums, and imitations of what the melody network makes of a mix. Every range is wide on purpose."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from humdinger.server.search.melody.contour import Contour, Values
from humdinger.server.search.melody.embedding import track_rows
from humdinger.server.search.melody.states import CLASSES, STATE_S, build_states, spread
from humdinger.server.training.augmentation import pick
from humdinger.server.training.matcher.notes import Integers

_VIBRATO_HZ = (4.5, 7.0)
_WRONG_VOICES = (-5, -4, -3, 3, 4, 5, 7)


def hummed(notes: Values, steps: int, rng: Generator) -> tuple[Contour, Integers]:
    """At most `steps` of an amateur's hum of the notes, and the note under each step."""
    # Many people keep time well and pitch badly, so the two are drawn apart.
    looseness, tunelessness = rng.uniform(0.1, 1.25), rng.uniform(0.15, 1.35)
    is_quick = notes[:, 1] - notes[:, 0] < 0.3
    kept = np.flatnonzero(~is_quick | (rng.random(len(notes)) > rng.uniform(0, 0.2) * looseness))
    kept = kept if len(kept) > 1 else np.arange(len(notes))
    starts_s, held_s, breaths = _timing(notes[kept], looseness, rng)
    times_s = np.arange(min(steps, int((starts_s[-1] + held_s[-1]) / STATE_S) + 2)) * STATE_S
    note_at = np.searchsorted(starts_s, times_s, "right") - 1
    since_s, count = times_s - starts_s[note_at], len(times_s)

    def by_note(values: NDArray[np.generic]) -> Values:
        return np.asarray(values[note_at], float)

    midi = smoothed(by_note(_intonation(notes[kept, 2], breaths, tunelessness, rng)), rng.uniform(0.1, 0.9))
    midi += (
        by_note(rng.normal(-0.3, 0.7, len(kept)))
        * max(0, rng.uniform(-0.2, 1.3))
        * np.exp(-since_s / rng.uniform(0.04, 0.15))
    )
    midi += wander(count, 0.7, rng) * rng.uniform(0.03, 0.25) + wander(count, 3, rng) * rng.uniform(0, 0.25)
    if rng.random() < 0.3:
        midi += rng.uniform(0.05, 0.5) * np.sin(2 * np.pi * rng.uniform(*_VIBRATO_HZ) * times_s)
    midi -= (since_s > by_note(held_s) - 0.1) * np.abs(
        rng.normal(0, rng.uniform(-0.2, 1) ** 2, count)
    )  # Notes sag as they end.

    consonants = (since_s < 0.07) * by_note(rng.random(len(kept))) * rng.random()
    clarity = rng.uniform(0.7, 1.2) + wander(count, 1.5, rng) * rng.uniform(0.05, 0.3) - consonants
    clarity -= np.abs(np.gradient(midi)) * rng.uniform(0, 0.3)
    weights = smoothed((since_s < by_note(held_s)) * clarity.clip(0, 1), rng.uniform(0.1, 0.6))
    weights *= by_note(rng.random(len(kept)) > rng.uniform(0, 0.06))
    is_noise = rng.random(count) < rng.uniform(0, 0.06) + (weights < 0.1) * rng.uniform(0, 0.3)
    midi[is_noise], weights[is_noise] = rng.uniform(40, 70, is_noise.sum()), 0.7 * rng.random(is_noise.sum()) ** 2

    attacks = (rng.random(len(kept)) < rng.uniform(-0.1, 1.1)) * rng.uniform(0.2, 1.3, len(kept))
    onsets = (np.diff(note_at, prepend=-1) > 0) * by_note(attacks)
    onsets += (rng.random(count) < rng.uniform(0, 0.07)) * rng.uniform(0, 0.9, count)
    return Contour(midi, weights, onsets.clip(0, 1) * (weights > 0.05)), kept[note_at]


def as_stored(notes: Values, states: int, band: NDArray[np.int8] | None, rng: Generator) -> NDArray[np.int8]:
    """The states of the notes from time 0: as from MIDI, or as if found in a mix with the real states of `band`."""
    times_s = np.arange(states) * STATE_S
    note_at = np.searchsorted(notes[:, 0], times_s, "right") - 1
    sounding = ((note_at >= 0) & (times_s < notes[note_at, 1])).astype(np.float32)
    onsets = (np.diff(note_at, prepend=note_at[0]) > 0).astype(np.float32)
    if band is None:
        return build_states(spread(notes[note_at, 2], sounding), onsets)["states"]

    midi = smoothed((notes[:, 2] + rng.normal(0, rng.uniform(0, 0.3), len(notes)))[note_at], rng.uniform(0.1, 1))
    scoops = rng.normal(-0.4, 0.8, len(notes))[note_at] * rng.uniform(0, 1.2)
    midi += scoops * np.exp(-(times_s - notes[note_at, 0]).clip(0) / rng.uniform(0.04, 0.15))
    midi += wander(states, 1, rng) * rng.uniform(0, 0.3) + rng.random()
    midi += (wander(states, 8, rng) > rng.uniform(1, 4)) * pick(rng, _WRONG_VOICES)
    heard = rng.uniform(0.75, 1) / (1 + np.exp(2.5 * (wander(states, rng.uniform(1, 6), rng) - rng.uniform(0.7, 3))))
    lead = smoothed(spread(midi, sounding), rng.uniform(0.3, 1)) * heard[:, None]
    # Where the lead is lost, the network follows something else.
    rows = track_rows(np.resize(band, (states, band.shape[1])))
    other = rows[:, :CLASSES] ** 2
    other *= rng.uniform(0.1, 1) * rows[:, CLASSES, None] / other.sum(axis=1, keepdims=True)
    melody = lead + (1 - lead.sum(axis=1, keepdims=True)).clip(0) * other
    attacks = smoothed(
        onsets * rng.uniform(0, 1.3, states) * rng.random() + np.abs(rng.normal(0, rng.uniform(0, 0.3), states)), 0.5
    )
    return build_states(melody.astype(np.float32), attacks.astype(np.float32), from_a_mix=True)["states"]


def tempo_ratio(rng: Generator) -> float:
    """A hum's tempo over its track's. People recall a record's tempo closely, but a tune may be known from anywhere."""
    return float(2 ** np.clip(rng.normal(0, 0.15) if rng.random() < 0.55 else rng.normal(0.1, 0.42), -0.9, 1.1))


def smoothed(values: NDArray[np.floating], width: float) -> Values:
    """Blurred along the first axis by a Gaussian whose standard deviation is `width` rows."""
    return np.asarray(gaussian_filter1d(values, width, axis=0), float)


def wander(count: int, width: float, rng: Generator) -> Values:
    """Noise of about unit variance that changes over `width` steps."""
    return np.asarray(smoothed(rng.normal(0, 1, count), width) * np.sqrt(3.5 * width))


def _timing(notes: Values, looseness: float, rng: Generator) -> tuple[Values, Values, NDArray[np.bool_]]:
    """Each note's start and length, and whether a breath follows. Long waits are cut short, and rhythms evened out."""
    count, tempo = len(notes), tempo_ratio(rng)
    spans_s = np.diff(notes[:, 0], append=notes[-1, 1] + 0.1) / tempo
    patience_s = rng.uniform(0.5, 1.5) if rng.random() < 0.4 + 0.4 * looseness else 2.5
    waited_s = (spans_s - patience_s).clip(0, 4) * rng.uniform(0, 0.8) * rng.uniform(0.3, 1.5, count).clip(0, 1)
    spans_s = 0.35 * ((np.minimum(spans_s, patience_s) + waited_s) / 0.35) ** (1 - rng.uniform(0, 0.25) * looseness)
    spans_s *= np.exp(
        rng.normal(0, rng.uniform(0.03, 0.22) * looseness, count) + 0.06 * looseness * wander(count, 6, rng)
    )
    breaths = rng.random(count) < np.where(spans_s > 0.7, rng.uniform(0.1, 1), 0.03)
    spans_s = spans_s.clip(0.05) + breaths * (rng.random(count) < 0.2 * looseness) * rng.uniform(0, 0.8, count)
    written_s = (notes[:, 1] - notes[:, 0]) / tempo
    before_breath_s = np.minimum(written_s + 0.1, spans_s - rng.uniform(0.15, 0.5, count))
    held_s = np.minimum(
        np.where(breaths, before_breath_s, written_s + rng.uniform(0.1, 0.9)), spans_s - rng.uniform(0, 0.08)
    )
    return np.cumsum(spans_s) - spans_s, held_s.clip(0.07), breaths


def _intonation(written: Values, breaths: NDArray[np.bool_], tunelessness: float, rng: Generator) -> Values:
    """The pitches as sung: narrow intervals, a drifting key, notes drawn towards the next, and some plain wrong."""
    count = len(written)
    sung = (written - written.mean()) * (1 - abs(rng.normal(0, 0.16)) * tunelessness)
    new_keys = np.roll(breaths, 1) * (rng.random(count) < 0.15 * tunelessness) * rng.normal(0, 1.2, count)
    sung += np.cumsum(rng.normal(0, rng.uniform(0, 0.2) * tunelessness, count) + new_keys)
    sung += rng.normal(0, rng.uniform(0.2, 0.6) * tunelessness, count)
    sung += (
        (rng.random(count) < rng.uniform(0, 0.15) * tunelessness)
        * np.diff(sung, append=sung[-1])
        * rng.uniform(0.4, 1, count)
    )
    sung += (rng.random(count) < rng.uniform(0, 0.15) * tunelessness) * rng.normal(0, 2, count)
    return np.asarray(sung + rng.uniform(48, 60))
