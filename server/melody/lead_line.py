"""The tune of polyphonic music, read from its harmonic sums, as if someone had hummed it."""

import numpy as np

from humdinger.shared.features.framing import Records
from humdinger.shared.features.harmonic_sum import LOWEST_MIDI, PITCHES
from humdinger.shared.features.pitch import PITCH

_MIDI = LOWEST_MIDI + np.arange(PITCHES) / 2
_CENTRE, _WIDTH = 70, 14
_BG_RATE, _BG = 0.05, 0.8
_KEEP = 0.1
_SWITCH = 0.2


class LeadLine:
    def __init__(self) -> None:
        self._background = np.zeros(PITCHES)
        self._paths = np.zeros(PITCHES)

    def push(self, harmonic_sums: Records) -> Records:
        """Two `PITCH` records for each `HARMONIC_SUM` record."""
        records = np.zeros(len(harmonic_sums), PITCH)
        prior = np.exp(-0.5 * ((_MIDI - _CENTRE) / _WIDTH) ** 2)
        for frame, record in enumerate(harmonic_sums):
            salience = record["salience"] / 255
            self._background += _BG_RATE * (salience - self._background)
            self._paths = _KEEP * self._paths + (salience - _BG * self._background) * prior
            best = self._paths.argmax()
            records[frame] = (
                100 * _MIDI[best],
                255 * np.clip(0.8 - salience.mean(), 0, 1) * bool(salience[best]),
                200,
            )
        return records.repeat(2)
