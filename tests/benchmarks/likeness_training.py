"""Fit the whitening that the likeness search ships, on game music and karaoke. It uses no labels."""

from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from humdinger.server.search.likeness.embedding import WHITENING_FILE, Whitening
from humdinger.server.search.likeness.texture import Texture, describe
from tests.benchmarks.likeness_data import (
    at_home,
    at_noisy_home,
    excerpt,
    game_tracks,
    gaussians,
    music_arguments,
)

PART_WEIGHTS = (1, 1, 1, 0.5)
PASSAGE_WEIGHT = 0.5
NUISANCES = 64
# A direction is shrunk in earnest once one piece varies along it this many times more than along most.
TOLERANCE = 4


class Example(NamedTuple):
    """One piece of music, and how its texture changes while it stays that piece."""

    texture: Texture
    narrow: Texture
    acoustic_changes: np.ndarray
    passage_changes: np.ndarray


def flat(texture):
    return np.concatenate(texture.parts)


def example(samples, data, rng):
    clean = gaussians(samples)
    heard = [gaussians(degrade(samples, data, rng)) for degrade in (at_home, at_noisy_home)]
    texture = describe(clean)
    halves = [[flat(describe(half)) for half in np.array_split(records, 2)] for records in (clean, heard[0])]
    return Example(
        texture,
        describe(clean, narrow=True),
        np.array([flat(describe(records)) - flat(texture) for records in heard]),
        np.array([first - second for first, second in halves]),
    )


def examples(options):
    """By the path of each game track and each karaoke take."""
    rng = np.random.default_rng(0)
    found = {path: example(excerpt(path, options.cache), options.data, rng) for path in game_tracks(options.music)}
    for voice in sorted((options.data / "voices/voice").iterdir()):
        backing = options.data / "voices/backing" / voice.name
        found[voice] = example(excerpt(voice, options.cache) + excerpt(backing, options.cache), options.data, rng)
    return found


def fit(examples):
    parts = [np.array(part) for part in zip(*(one.texture.parts for one in examples), strict=True)]
    scales = np.concatenate(
        [
            np.full(part.shape[1], weight / np.sqrt(part.var(axis=0).sum()), np.float32)
            for part, weight in zip(parts, PART_WEIGHTS, strict=True)
        ]
    )
    acoustic = np.concatenate([one.acoustic_changes for one in examples]) * scales
    passage = np.concatenate([one.passage_changes for one in examples]) * scales
    variances, directions = np.linalg.eigh(
        acoustic.T @ acoustic / len(acoustic) + PASSAGE_WEIGHT * passage.T @ passage / len(passage)
    )
    removed = 1 - 1 / np.sqrt(1 + variances[-NUISANCES:] / variances.mean() / TOLERANCE)
    centres = np.mean([[flat(one.texture), flat(one.narrow)] for one in examples], axis=0)
    return Whitening(centres, scales, (directions[:, -NUISANCES:] * np.sqrt(removed)).T)


if __name__ == "__main__":
    whitening = fit(list(examples(music_arguments(__doc__).parse_args()).values()))
    np.savez(WHITENING_FILE, **{name: array.astype(np.float16) for name, array in asdict(whitening).items()})
    print(f"Wrote {WHITENING_FILE}. Raise the search's version, so that libraries are analysed again.")
