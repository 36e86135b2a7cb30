"""From standard z_score to a probability. The benchmarks `room_scale` and `room_calibration` check the weights."""

from humdinger.shared.features.framing import HOP_S

WEIGHTS = (20.0, 0.93, 0.037, 0.5)
"""The steepness; the chance level in one step against an hour of music; its powers of the hours and of the steps."""

_FEWEST_STEPS, _MOST_STEPS = 4, 20
_RUN_POWER = 0.3


def length_weighted(z_score: float, run_steps: int) -> float:
    """What a run is worth. Luck comes in bursts, a note or two long, and a track goes on."""
    return z_score * float(min(run_steps / _MOST_STEPS, 1) ** _RUN_POWER)


def confidence(z_score: float, library_frames: int, steps: int, weights: tuple[float, ...] = WEIGHTS) -> float:
    """The probability that the best alignment after so many steps is right, if the track is there half of the time."""
    steepness, chance_level, hours_power, steps_power = weights
    # Past the listener's window, chance gets no longer runs, only more of them, as in a larger library.
    hours = max(library_frames * HOP_S / 3600, 1) * max(steps / _MOST_STEPS, 1)
    chance_level *= hours**hours_power * min(max(steps + 1, _FEWEST_STEPS), _MOST_STEPS) ** steps_power
    odds: float = (z_score / chance_level) ** steepness
    return odds / (1 + odds)
