"""Melody extraction for a query that is polyphonic music: from its harmonic sums to the pitch track of a hum.

The melody network needs the sound, which never leaves the agent. This far smaller, causal one makes do with the sums.
"""

from pathlib import Path

import numpy as np

from humdinger.server.melody import tracker
from humdinger.server.melody.inference import load_network
from humdinger.server.search.melody.states import CLASSES, fold
from humdinger.shared.features import harmonic_sum
from humdinger.shared.features.framing import Floats, Records
from humdinger.shared.features.pitch import PITCH

NETWORK_PATH = Path(__file__).with_name("lead_line.onnx")
DILATIONS = (1, 2, 4, 8)
"""The dilation in time of each of the network's layers. Each looks only backwards."""
LATE_FRAMES = 3
"""The network answers for the frame this long ago, so that it can see how a note goes on."""

_CONTEXT_FRAMES = 2 * sum(DILATIONS)
_HARMONIC_STEPS = (-38, -24, -14, 0, 14, 24, 38)  # Where a pitch's subharmonics and upper partials lie.
FEATURES = tuple(f"harmonic_sum@{steps:+}" for steps in _HARMONIC_STEPS)
CHANNELS = len(FEATURES)
_SUREST_VOICING = 0.5
_LEAST_VOICING = 0.15
_USUAL_RATE = 0.02
_LEAST_USUAL = 0.03
_ENERGY, _ATTACK_ENERGY = 200, 8


def features(harmonic_sums: Records) -> Floats:
    """The network's input, (frames, tracker.PITCHES, CHANNELS): the sums at and around each pitch, from 0 to 1."""
    lowest = 2 * (harmonic_sum.LOWEST_MIDI - tracker.LOWEST_MIDI)
    places = np.arange(tracker.PITCHES)[:, None] - lowest + _HARMONIC_STEPS
    inside = (places >= 0) & (places < harmonic_sum.PITCHES)
    salience = harmonic_sums["salience"][:, places.clip(0, harmonic_sum.PITCHES - 1)]
    return np.ascontiguousarray(salience * inside / 255, np.float32)


class LeadLine:
    """Follows the lead of one stream, `LATE_FRAMES` behind it."""

    def __init__(self) -> None:
        self._context = np.zeros(_CONTEXT_FRAMES, harmonic_sum.HARMONIC_SUM)
        self._too_early = LATE_FRAMES
        self._usual = np.zeros(CLASSES, np.float32)
        self._last_class = 0

    def push(self, harmonic_sums: Records) -> Records:
        """Return two `PITCH` records for each `HARMONIC_SUM` record. Their octave means nothing."""
        frames = np.concatenate([self._context, harmonic_sums])
        self._context = frames[-_CONTEXT_FRAMES:]
        posterior = load_network(NETWORK_PATH)(features(frames))
        classes = fold(posterior[_CONTEXT_FRAMES + self._too_early :, :-1], tracker.LOWEST_MIDI)
        self._too_early = max(0, self._too_early - len(harmonic_sums))
        return np.array([record for frame in classes for record in self._records(frame)], PITCH)

    def _records(self, classes: Floats) -> list[tuple[int, int, int]]:
        # A pitch that is always there is a drone or the room's resonance, and not the tune.
        self._usual += _USUAL_RATE * (classes - self._usual)
        fresh = classes / (self._usual + _LEAST_USUAL)
        fresh *= classes.sum() / (fresh.sum() + 1e-12)
        sureness = fresh + np.roll(fresh, 1) + np.roll(fresh, -1)
        best = int((sureness + fresh).argmax())
        moved, self._last_class = 1 < (best - self._last_class) % CLASSES < CLASSES - 1, best
        cents, voicing = 50 * (5 * CLASSES + best), int(255 * (_LEAST_VOICING + _SUREST_VOICING * sureness[best]))
        # The level dips where the pitch moves, which the matcher reads as the attack of a note.
        return [(cents, voicing, _ENERGY - _ATTACK_ENERGY * moved), (cents, voicing, _ENERGY)]
