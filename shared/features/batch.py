"""The features of one stretch of sound."""

from dataclasses import dataclass, field

import numpy as np

from humdinger.shared.features.framing import Records


def _no_records() -> Records:
    return np.zeros(0)


@dataclass(frozen=True)
class FeatureBatch:
    """The `PITCH`, `HARMONIC_SUM`, `PEAK` and `GAUSSIAN` records that a stretch completed. Any may be empty."""

    pitch: Records = field(default_factory=_no_records)
    harmonic_sums: Records = field(default_factory=_no_records)
    peaks: Records = field(default_factory=_no_records)
    gaussians: Records = field(default_factory=_no_records)
