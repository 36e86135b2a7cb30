"""The two ends of a feature stream: sound to `Features` messages, and those back to records."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from humdinger.shared.errors import ProtocolError
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import RATE_HZ, Extractor, Floats
from humdinger.shared.features.gaussians import GAUSSIAN, GaussianExtractor
from humdinger.shared.features.harmonic_sum import HARMONIC_SUM, HarmonicSumExtractor
from humdinger.shared.features.peaks import PEAK, PeakExtractor
from humdinger.shared.features.pitch import PITCH, PitchExtractor
from humdinger.shared.messages import Features


@dataclass(frozen=True)
class _Kind:
    record: np.dtype[Any]
    extractor: Callable[[], Extractor]
    most_per_s: int
    purposes: tuple[str, ...] | None = None
    """The purposes that need it besides auto mode. None is all of them, since activity detection reads it."""


_KINDS = {
    "pitch": _Kind(PITCH, PitchExtractor, 32),
    "harmonic_sums": _Kind(HARMONIC_SUM, HarmonicSumExtractor, 16),
    "peaks": _Kind(PEAK, PeakExtractor, 500, ("room", "monitor")),
    "gaussians": _Kind(GAUSSIAN, GaussianExtractor, 1, ("similar",)),
}
_MOST_PER_MESSAGE_S = 30.0


class FeatureWriter:
    """Runs the extractors that a `purpose` needs: a query's mode, `teach` or `monitor`."""

    def __init__(self, purpose: str = "auto") -> None:
        self._extractors = {
            name: kind.extractor()
            for name, kind in _KINDS.items()
            if not kind.purposes or purpose in ("auto", *kind.purposes)
        }
        self._samples = 0

    @property
    def heard_s(self) -> float:
        """The length of all the sound so far."""
        return self._samples / RATE_HZ

    def push(self, samples: Floats) -> FeatureBatch:
        """Return the features of the next mono sound: 16 s at most, so that they fit in one message."""
        self._samples += len(samples)
        return FeatureBatch(**{name: extractor.push(samples) for name, extractor in self._extractors.items()})

    def message(self, batch: FeatureBatch) -> Features:
        """The message for the batch that `push` just returned."""
        return Features(self.heard_s, **{name: getattr(batch, name).tobytes() for name in self._extractors})


class FeatureReader:
    """Checks that a stream's messages are whole, in order, and no denser than sound can make them."""

    def __init__(self, longest_s: float) -> None:
        self.heard_s = 0.0
        self._longest_s = longest_s
        self._counts = dict.fromkeys(_KINDS, 0)

    def read(self, message: Features) -> FeatureBatch:
        """The records in the stream's next message. Raises `ProtocolError` if it fails a check."""
        if message.heard_s < self.heard_s:
            raise ProtocolError("heard_s went backwards; it counts from the start of the stream.")
        if message.heard_s > self._longest_s:
            raise ProtocolError(f"This stream may last {self._longest_s:.0f} s at most; send a shorter one.")
        self.heard_s = message.heard_s
        batch = {}
        for name, kind in _KINDS.items():
            data: bytes = getattr(message, name)
            if len(data) % kind.record.itemsize:
                raise ProtocolError(f"{name} must be whole records of {kind.record.itemsize} bytes.")
            batch[name] = records = np.frombuffer(data, kind.record)
            self._counts[name] += len(records)
            too_dense = self._counts[name] > kind.most_per_s * (self.heard_s + 1)
            if too_dense or len(records) > kind.most_per_s * _MOST_PER_MESSAGE_S:
                raise ProtocolError(f"Too many {name} records; the limit is {kind.most_per_s} a second.")
            if not all(np.isfinite(records[field]).all() for field in kind.record.names or ()):
                raise ProtocolError(f"{name} holds a number that is not finite.")
        return FeatureBatch(**batch)
