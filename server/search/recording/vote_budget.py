"""How much voting a step may do.

A round's time goes with its pairs times the library's size. The pairs of the strongest peaks find nearly as much as
all do, so a large library is asked about only those. What that saves pays for more candidates.
There a long list of candidates at every other step also finds more than a short one at each, so the speeds take turns.
"""

import math
from typing import NamedTuple

from humdinger.shared.features.framing import HOP_S

_ALL_PAIRS_HOURS, _TAKING_TURNS_HOURS, _FEWEST_PAIRS_HOURS = 100, 200, 1000


class RoundBudget(NamedTuple):
    """The votes of one step at one speed."""

    rank_limit: int
    """Two heard peaks make a pair if their ranks by strength add up to less than this."""
    postings: int
    """The most to read in each segment; the commonest keys are left out."""
    candidates: float
    """Shared among the segments."""


class SpeedTurn(NamedTuple):
    """The speeds that one step votes at."""

    right_speed: bool
    off_speeds: int


class VoteBudget(NamedTuple):
    likeliest_speed: RoundBudget
    off_speed: RoundBudget
    turns: tuple[SpeedTurn, ...]
    """Taken in a ring, one for each step."""


def vote_budget(library_frames: int, is_clear_sound: bool) -> VoteBudget:
    """From `_FEWEST_PAIRS_HOURS` on, a step's time grows in proportion to the library; before, more slowly."""
    hours = library_frames * HOP_S / 3600
    share = _ALL_PAIRS_HOURS / min(max(hours, _ALL_PAIRS_HOURS), _FEWEST_PAIRS_HOURS)

    def cut_to_size(rank_limit: int, postings: int, candidates: float) -> RoundBudget:
        return RoundBudget(
            round(rank_limit * math.sqrt(share)), round(postings * share), candidates
        )  # Pairs go with rank_limit squared.

    turns: tuple[SpeedTurn, ...]
    full = cut_to_size(520, 500_000, max(120, 4 * hours))
    # The strongest peaks of clear sound are the track's own, and a vote looks back over more than three steps.
    light, rest = cut_to_size(260, 130_000, max(8, hours / 3)), SpeedTurn(False, 0)
    if hours < _TAKING_TURNS_HOURS:
        off_speed = cut_to_size(208, 130_000, max(8, hours / 3))
        turns, clear_turns = (SpeedTurn(True, 6),), (rest, rest, SpeedTurn(True, 6))
    else:
        off_speed = cut_to_size(170, 80_000, hours / 13)
        turns, clear_turns = (SpeedTurn(True, 0), SpeedTurn(False, 8)), (rest, rest, SpeedTurn(True, 2))
    return VoteBudget(light, off_speed, clear_turns) if is_clear_sound else VoteBudget(full, off_speed, turns)
