"""Fit the likeness search's whitening, on game music and karaoke. It uses no labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from humdinger.server.search.likeness.embedding import Whitening
from humdinger.server.search.likeness.texture import Texture, describe
from humdinger.server.training.augmentation import through_phone, through_room, with_noise
from humdinger.server.training.corpora import game_tracks, middle_minute
from humdinger.shared.features.framing import Floats
from humdinger.shared.features.gaussians import GaussianExtractor

FITTED_ON = "game music and the 110 takes of MIR-1K, clean and through the rooms, phones and noises of `acoustics`"

_PART_WEIGHTS = (1, 1, 1, 0.5)
_PASSAGE_WEIGHT = 0.5
_NUISANCES = 64
# A direction is shrunk in earnest once one piece varies along it this many times more than along most.
_TOLERANCE = 4


class TextureExample(NamedTuple):
    """One piece's texture, with and without treble, and rows of how it changes between rooms and between passages."""

    texture: Texture
    narrow: Texture
    acoustic_changes: Floats
    passage_changes: Floats


def at_home(samples: Floats, data: Path, rng: Generator) -> Floats:
    """The sound through a random room and phone."""
    return through_phone(through_room(samples, data, rng), data, rng)


def at_noisy_home(samples: Floats, data: Path, rng: Generator) -> Floats:
    """The sound through a random room and phone, with noise 10 to 30 dB under it."""
    return with_noise(at_home(samples, data, rng), data, rng, snr_db=rng.uniform(10, 30))


def examples(data: Path, music: Path, cache: Path, rng: Generator) -> dict[Path, TextureExample]:
    """The middle minute of each game track and each karaoke take, by its path."""
    found = {path: _example(middle_minute(path, cache), data, rng) for path in game_tracks(music)}
    for voice in sorted((data / "voices/voice").iterdir()):
        mix = middle_minute(voice, cache) + middle_minute(data / "voices/backing" / voice.name, cache)
        found[voice] = _example(mix, data, rng)
    return found


def fit(examples: Sequence[TextureExample]) -> Whitening:
    """The whitening that shrinks the principal components of the examples' changes."""
    parts = [np.array(part) for part in zip(*(one.texture.parts for one in examples), strict=True)]
    scales = np.concatenate(
        [
            np.full(part.shape[1], weight / np.sqrt(part.var(axis=0).sum()), np.float32)
            for part, weight in zip(parts, _PART_WEIGHTS, strict=True)
        ]
    )
    acoustic = np.concatenate([one.acoustic_changes for one in examples]) * scales
    passage = np.concatenate([one.passage_changes for one in examples]) * scales
    variances, directions = np.linalg.eigh(
        acoustic.T @ acoustic / len(acoustic) + _PASSAGE_WEIGHT * passage.T @ passage / len(passage)
    )
    removed = 1 - 1 / np.sqrt(1 + variances[-_NUISANCES:] / variances.mean() / _TOLERANCE)
    centres = np.mean([[one.texture.flat, one.narrow.flat] for one in examples], axis=0)
    return Whitening(centres, scales, (directions[:, -_NUISANCES:] * np.sqrt(removed)).T)


def _example(samples: Floats, data: Path, rng: Generator) -> TextureExample:
    clean = GaussianExtractor().push(samples)
    heard = [GaussianExtractor().push(degrade(samples, data, rng)) for degrade in (at_home, at_noisy_home)]
    texture = describe(clean)
    halves = [[describe(half).flat for half in np.array_split(records, 2)] for records in (clean, heard[0])]
    return TextureExample(
        texture,
        describe(clean, narrow=True),
        np.array([describe(records).flat - texture.flat for records in heard]),
        np.array([first - second for first, second in halves]),
    )
