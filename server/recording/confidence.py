"""From deviations to a probability."""

import math


def confidence(deviations: float, library_frames: int, steps: int) -> float:
    """The probability that an alignment with this evidence is more than luck."""
    luck = math.sqrt(2 * math.log(max(library_frames, 20_000) * min(steps + 1, 1000)))
    return 1 / (1 + math.exp(min(-3.0 * (deviations - luck - 1.0), 50)))
