"""From an alignment's z-score to the probability that it is right."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from humdinger.server.search.weights import load_weights
from humdinger.shared.features.framing import HOP_S

WEIGHTS_FILE = Path(__file__).with_name("recording_confidence.json")
FEATURES = ("z_score", "library_hours", "steps")

_FEWEST_STEPS, _MOST_STEPS = 4, 20
_RUN_POWER = 0.3


class Calibration(NamedTuple):
    """A log-logistic curve: the odds are `(z_score / level) ** steepness`, where `level` is what chance reaches."""

    steepness: float
    chance_level: float
    """That level after one step, against an hour of music."""
    hours_power: float
    """It grows with this power of the library's length. Lower is overconfident in the benchmark `room_scale`."""
    steps_power: float
    """It grows with this power of the number of steps heard."""


@cache
def shipped_calibration() -> Calibration:
    """The calibration in `WEIGHTS_FILE`."""
    return Calibration(**{name: float(value) for name, value in load_weights(WEIGHTS_FILE, FEATURES).items()})


def length_weighted(z_score: float, run_steps: int) -> float:
    """A run's z-score, reduced if the run is short: chance agrees for a note or two, and the right track goes on."""
    return z_score * float(min(run_steps / _MOST_STEPS, 1) ** _RUN_POWER)


def confidence(z_score: float, library_frames: int, steps: int, calibration: Calibration | None = None) -> float:
    """The probability that the best alignment after so many steps is right, if the track is there half of the time."""
    steepness, chance_level, hours_power, steps_power = calibration or shipped_calibration()
    # Past the tracker's window, chance gets no longer runs, only more of them, as in a larger library.
    hours = max(library_frames * HOP_S / 3600, 1) * max(steps / _MOST_STEPS, 1)
    chance_level *= hours**hours_power * min(max(steps + 1, _FEWEST_STEPS), _MOST_STEPS) ** steps_power
    odds: float = (z_score / chance_level) ** steepness
    return odds / (1 + odds)
