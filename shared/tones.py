"""A note made of sine waves, for the demo's band and for playing MIDI tunes."""

from collections.abc import Sequence

import numpy as np

from humdinger.shared.features.framing import Floats, midi_to_hz


def tone(
    midi: float, length_s: float, partials: Sequence[float], decay_per_s: float, vibrato: float = 0.0, *, rate_hz: int
) -> Floats:
    """Synthesise one note, as mono samples. `partials` are the levels of its harmonics; `vibrato` is in semitones."""
    time_s = np.arange(round(length_s * rate_hz), dtype=np.float32) / rate_hz
    hz = midi_to_hz(midi + vibrato * np.sin(2 * np.pi * 5.5 * time_s))
    phase = (np.cumsum(hz, dtype=float) * 2 * np.pi / rate_hz).astype(np.float32)
    envelope = np.minimum(time_s / 0.02, (length_s - time_s) / 0.04).clip(0, 1) * np.exp(-decay_per_s * time_s)
    return np.asarray(envelope * sum(level * np.sin(number * phase) for number, level in enumerate(partials, 1)))
