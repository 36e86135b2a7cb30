"""How much voting a step may do.

A round's time goes with its pairs times the library's size. The pairs of the strongest peaks find nearly as much as
all do, so a large library is asked about only those. What it saves goes to glances at more nominees, which find more.
There a long list of nominees at every other step also finds more than a short one at each, so the speeds take turns.
"""

import math
from typing import NamedTuple

from humdinger.shared.features.framing import HOP_S

_ALL_PAIRS_HOURS, _TAKING_TURNS_HOURS, _FEWEST_PAIRS_HOURS = 100, 200, 1000


class Round(NamedTuple):
    """The votes of one step at one speed."""

    reach: int
    """Two heard peaks make a pair if their ranks by strength add up to less than this."""
    postings: int
    """The most to read in each segment; the commonest keys are left out."""
    nominees: float
    """Shared among the segments."""


class Turn(NamedTuple):
    """The speeds that one step votes at."""

    right_speed: bool
    off_speeds: int


class Effort(NamedTuple):
    likeliest_speed: Round
    off_speed: Round
    turns: tuple[Turn, ...]
    """Taken in a ring, one for each step."""


def effort_for(library_frames: int, is_clear_sound: bool) -> Effort:
    """From `_FEWEST_PAIRS_HOURS` on, a step's time grows in proportion to the library; before, more slowly."""
    hours = library_frames * HOP_S / 3600
    is_large = hours >= _TAKING_TURNS_HOURS
    share = _ALL_PAIRS_HOURS / min(max(hours, _ALL_PAIRS_HOURS), _FEWEST_PAIRS_HOURS)
    reach = 520 * math.sqrt(share)  # The pairs go with its square.
    full = Round(round(reach), round(500_000 * share), max(120, 4 * hours))
    light = Round(round(max(0.4 * reach, 80)), round(130_000 * share), max(8, hours / 3))
    if is_clear_sound:  # Its strongest peaks are the track's own, and a vote looks back over more than three steps.
        return Effort(light, light, (Turn(False, 0), Turn(False, 0), Turn(True, 1 if is_large else 6)))
    return Effort(full, light, (Turn(True, 0), Turn(False, 4)) if is_large else (Turn(True, 6),))
