"""Textures to vectors of bytes, in which what rooms and microphones do to sound counts for little."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from humdinger.server.search.likeness.texture import PARTS, Texture, describe
from humdinger.server.search.weights import load_weights
from humdinger.shared.features.framing import Floats, Records

Vectors = NDArray[np.int8]

VECTOR_NORM = 600
"""Every vector's Euclidean length, as near as rounding allows. Its elements then spread by about 16."""
WEIGHTS_FILE = Path(__file__).with_name("whitening.npz")


@dataclass(frozen=True)
class Whitening:
    """Shrinks the directions in which one piece of music varies: from passage to passage, and room to room.

    This is within-class covariance normalisation with each track as a class, so it needs no labels.
    """

    centres: Floats
    """The mean texture of music, whole and narrow. What a narrow sound lacks thus counts as average."""
    scales: Floats
    """Balances the parts of a texture."""
    nuisances: Floats
    """Orthogonal rows. The square of a row's length is the share of its direction that is removed."""

    def apply(self, texture: Texture) -> Vectors:
        """The vector of a texture."""
        offset = (texture.flat - self.centres[int(texture.narrow)]) * self.scales
        offset -= self.nuisances @ offset @ self.nuisances
        offset *= VECTOR_NORM / (np.linalg.norm(offset) + 1e-9)
        return np.asarray(np.rint(offset).clip(-127, 127), np.int8)


@cache
def _whitening() -> Whitening:
    return Whitening(**{name: array.astype(np.float32) for name, array in load_weights(WEIGHTS_FILE, PARTS).items()})


def embed(records: Records) -> Vectors:
    """The vector of one or more audible seconds."""
    return _whitening().apply(describe(records))
