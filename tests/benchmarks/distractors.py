"""Synthetic tracks, made from the stored features of real ones.

The melody search is blind to key and tempo, so a piece that is only transposed or stretched is no new tune to it.
Each section of a distractor is therefore spliced from short pieces of one source: it keeps that source's scale and
manner, as real music does, but says something new.
"""

import numpy as np

from humdinger.server.search.likeness.embedding import VECTOR_NORM
from humdinger.server.search.melody.embedding import with_embedding
from humdinger.server.search.melody.states import CLASSES, STATE_S, packed, unpacked
from humdinger.server.search.recording.fingerprint import ROW_FRAMES, fingerprint
from humdinger.shared.features.framing import HOP_S
from humdinger.shared.features.peaks import FREQUENCIES, PEAK

TRACK_S = 240.0
_SECTIONS = 6
_SECTION_S = TRACK_S / _SECTIONS
_PIECE_S = (1.0, 6.0)


def distractor(sources, rng):
    """Four minutes of features by search. `sources` are tracks of 20 s or more, in that same form."""
    chosen = [sources[number] for number in rng.integers(len(sources), size=_SECTIONS)]
    return {
        "melody": melody([source["melody"] for source in chosen], rng),
        "recording": _recording([source["recording"]["peaks"] for source in chosen], rng),
        "likeness": _likeness([source["likeness"]["vector"] for source in chosen], rng),
    }


def melody(sources, rng):
    return with_embedding({"states": np.concatenate([_melody_section(source["states"], rng) for source in sources])})


def _melody_section(states, rng):
    count, stretch = round(_SECTION_S / STATE_S), 2 ** rng.uniform(-0.35, 0.35)
    lengths = (rng.uniform(*_PIECE_S, round(_SECTION_S / _PIECE_S[0])) / STATE_S + 1).astype(int)
    piece = np.repeat(np.arange(len(lengths)), lengths)[:count]
    within = (np.arange(count) - (np.cumsum(lengths) - lengths)[piece]) / stretch
    spans = lengths / stretch
    backwards = rng.random(len(lengths)) < 0.25
    starts = rng.random(len(lengths)) * (len(states) - 1 - spans)
    places = (starts[piece] + np.where(backwards[piece], spans[piece] - within, within)).astype(int)
    classes = (rng.choice([1, 1, 1, -1]) * np.arange(CLASSES) + 2 * rng.integers(12)) % CLASSES
    section = unpacked({"states": states[places]})
    return packed(section | {"scores": section["scores"][:, classes]})["states"]


def _recording(sources, rng):
    sections = []
    for number, rows in enumerate(sources):
        # Only ever faster, so that the rows stay as full as a real track's.
        speed, frames = rng.uniform(1.05, 1.4), round(_SECTION_S / HOP_S)
        rows = rows[(rng.integers(len(rows)) + np.arange(int(frames * speed / ROW_FRAMES))) % len(rows)]
        row, rank = np.nonzero(rows)
        frame, frequency = np.divmod(rows[row, rank], FREQUENCIES)
        times = (row * ROW_FRAMES + frame) / speed
        frequency = np.rint(frequency * 2 ** (rng.choice([-5, -4, -3, -2, -1, 1, 2, 3]) / 12))
        peaks = np.zeros(len(row), PEAK)
        peaks["frame"] = number * frames + (times if rng.random() < 0.75 else frames - times)
        peaks["frequency"], peaks["strength"] = frequency, 255 - rank
        sections.append(peaks[frequency < FREQUENCIES])
    return {"peaks": fingerprint(np.concatenate(sections))}


def _likeness(sources, rng):
    vector = rng.dirichlet(np.full(len(sources), 0.5)) @ np.concatenate(sources)
    vector += vector.std() / 2 * rng.standard_normal(len(vector))
    return {"vector": np.rint(vector * VECTOR_NORM / np.linalg.norm(vector)).clip(-127, 127).astype(np.int8)[None]}
