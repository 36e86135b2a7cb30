"""The files of fitted weights, other than the networks'. `humdinger.server.training` writes them.

Beside its arrays, each names the model's inputs in order (`features`) and its training data (`fitted_on`). Small ones
are JSON, so that a new fit can be read in a diff, and large ones are NPZ.
"""

import json
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np

from humdinger.server.search.segment import Arrays
from humdinger.shared.errors import HumdingerError


@cache
def load_weights(file: Path, features: tuple[str, ...]) -> Arrays:
    """The arrays of a weight file by name, read once. Raises `HumdingerError` if it was fitted for other features."""
    content = file.read_bytes()
    stored = json.loads(content) if file.suffix == ".json" else np.load(BytesIO(content))
    if tuple(stored["features"]) != features:
        raise HumdingerError(f"{file} was fitted for other features than the code computes; fit it again or reinstall.")
    return {name: np.asarray(stored[name]) for name in stored if name not in ("features", "fitted_on")}
