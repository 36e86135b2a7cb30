"""The vote budget: how many landmarks, postings, candidates and speeds a step may try.

A round of votes takes time in proportion to its landmarks times the library's size. The pairs of the strongest peaks
find nearly as much as all do, so a large library looks up only those, and spends the time saved on more candidates.
There a long list of candidates at every other step also finds more than a short one at each, so the speeds take turns.
The numbers trade recall for time, and were set with the benchmark `room_scale`.
"""

import math
from typing import NamedTuple

from humdinger.shared.features.framing import HOP_S

_ALL_PAIRS_HOURS, _TAKING_TURNS_HOURS, _FEWEST_PAIRS_HOURS = 100, 200, 1000


class RoundBudget(NamedTuple):
    """The limits on one round: the votes of one step at one speed."""

    rank_limit: int
    """Two heard peaks make a pair if their ranks by strength add up to less than this."""
    postings: int
    """The most to read in each segment; the commonest keys are left out."""
    candidates: float
    """How many frames to prescore, shared among the segments."""


class SpeedTurn(NamedTuple):
    """The speeds that one step votes at: whether at 1, and at how many others."""

    nominal_speed: bool
    off_speeds: int


class VoteBudget(NamedTuple):
    """The limits on a round at the likeliest speed and at any other, and the schedule of speeds."""

    likeliest_speed: RoundBudget
    off_speed: RoundBudget
    turns: tuple[SpeedTurn, ...]
    """One for each step, repeated."""


def vote_budget(library_frames: int, is_clear_sound: bool) -> VoteBudget:
    """The budget for a library. A step's time grows slowly with it up to `_FEWEST_PAIRS_HOURS`, then in proportion."""
    hours = library_frames * HOP_S / 3600
    share = _ALL_PAIRS_HOURS / min(max(hours, _ALL_PAIRS_HOURS), _FEWEST_PAIRS_HOURS)

    def cut_to_size(rank_limit: int, postings: int, candidates: float) -> RoundBudget:
        # The number of pairs goes with the square of the rank limit.
        return RoundBudget(round(rank_limit * math.sqrt(share)), round(postings * share), candidates)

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
