"""The embedding: a texture as a vector of bytes, in which what rooms and microphones do counts for little."""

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
    """A linear map that shrinks the directions in which one piece varies: from passage to passage, and room to room.

    This is within-class covariance normalisation with each track as a class, so it needs no labels.
    """

    centres: Floats
    """(2, size): the mean texture of music, whole and narrow. What a narrow sound lacks thus counts as average."""
    scales: Floats
    """(size,), to balance the parts of a texture."""
    nuisances: Floats
    """(directions, size), orthogonal. The square of a row's length is the share of its direction that is removed."""

    def apply(self, texture: Texture) -> Vectors:
        """The embedding of a texture: `TEXTURE_SIZE` bytes of length `VECTOR_NORM`."""
        offset = (texture.flat - self.centres[int(texture.narrow)]) * self.scales
        offset -= self.nuisances @ offset @ self.nuisances
        offset *= VECTOR_NORM / (np.linalg.norm(offset) + 1e-9)
        return np.asarray(np.rint(offset).clip(-127, 127), np.int8)


@cache
def shipped_whitening() -> Whitening:
    """The whitening that the package holds."""
    return Whitening(**{name: array.astype(np.float32) for name, array in load_weights(WEIGHTS_FILE, PARTS).items()})


def embed(records: Records) -> Vectors:
    """The embedding of one or more audible `GAUSSIAN` records, under the shipped whitening."""
    return shipped_whitening().apply(describe(records))
