"""Writing the weight files that `load_weights` reads."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np


def save_weights(file: Path, features: Sequence[str], fitted_on: str, arrays: Mapping[str, Any]) -> None:
    """Write named arrays or numbers as JSON or NPZ, by the file's suffix."""
    entries: dict[str, Any] = {"fitted_on": fitted_on, "features": features, **arrays}
    if file.suffix == ".json":
        lines = (f'  "{name}": {json.dumps(np.asarray(value).tolist())}' for name, value in entries.items())
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    else:
        np.savez(file, **entries)
