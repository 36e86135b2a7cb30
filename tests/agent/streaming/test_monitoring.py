import time
from contextlib import contextmanager
from itertools import count

import pytest

from humdinger.agent.capture import microphone
from humdinger.agent.streaming import monitoring
from humdinger.shared.errors import MicrophoneError


def test_a_stepped_clock_is_not_taken_for_sleep(monkeypatch):
    @contextmanager
    def capturing(_, deliver):
        for _ in range(200):
            deliver(microphone.Block(bytes(4096), 1, 16_000))
        yield microphone.Device(0, "silence", 1, 16_000, is_default=True)

    monkeypatch.setattr(microphone, "capturing", capturing)
    sound, now_s = monitoring.microphone_sound(None, lambda _: None), monitoring.steady_s()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", count(time.time(), 3600).__next__)
        assert len(next(sound)) and len(next(sound))
    monkeypatch.setattr(monitoring, "steady_s", lambda: now_s + 3600)
    with pytest.raises(MicrophoneError, match="slept"):
        next(sound)
