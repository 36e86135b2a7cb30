"""Synthetic pieces in three styles, and indexes of them."""

from functools import cache

import numpy as np

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.likeness import SEARCH
from humdinger.server.search.segment import Segment
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.gaussians import GaussianExtractor

STYLES = ("drums", "organ", "plucked")
IDS = [f"{style}-{seed}" for style in STYLES for seed in range(5)]


def _note(style, rng):
    time_s = np.arange(round(RATE_HZ * {"drums": 0.15, "organ": 0.9, "plucked": 0.3}[style])) / RATE_HZ
    if style == "drums":
        return np.convolve(rng.normal(size=len(time_s)), np.ones(rng.integers(1, 5)), "same") * np.exp(-30 * time_s)
    harmonics = np.arange(1, 18)[:, None]
    partials = np.sin(2 * np.pi * rng.uniform(150, 400) * harmonics * time_s) / harmonics
    return (partials * (np.exp(-3 * harmonics * time_s) if style == "plucked" else 1)).sum(axis=0)


@cache
def piece(name):
    """14 s of the style that `name` begins with."""
    style, seed = name.split("-")
    rng = np.random.default_rng(int(seed))
    notes = [_note(style, rng) for _ in range(12)]
    sound = np.concatenate([notes[i] for i in rng.integers(len(notes), size=100)])[: 14 * RATE_HZ]
    return (0.1 * sound + rng.normal(0, 1e-3, len(sound))).astype(np.float32)


def style_of(candidate):
    return candidate.track_id.split("-")[0]


def filtered(sound, gain_at_hz):
    gains = gain_at_hz(np.fft.rfftfreq(len(sound), 1 / RATE_HZ))
    return np.fft.irfft(np.fft.rfft(sound) * gains).astype(np.float32)


def analysed(sound):
    analyser = SEARCH.analyser()
    analyser.push(sound)
    return analyser.finish()


@cache
def library():
    return {name: analysed(piece(name)) for name in IDS}


def view(tracks):
    return SegmentView(Segment.pack(list(tracks.values()), SEARCH.build_tables), list(tracks))


def index_of(tracks):
    return SEARCH.open_index([view(tracks)])


def rank(index, sound, top=5):
    query = index.query()
    query.push(FeatureBatch(gaussians=GaussianExtractor().push(sound)))
    return query.rank(top)


def tracks_at(points):
    """Tracks with the given directions, named by their row."""
    length, norm = library()[IDS[0]]["vector"].shape[1], np.linalg.norm(library()[IDS[0]]["vector"])
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(length, points.shape[1])))[0]
    vectors = norm * points / np.linalg.norm(points, axis=1, keepdims=True) @ axes.T
    return {str(row): {"vector": vector[None].round().astype(np.int8)} for row, vector in enumerate(vectors)}
