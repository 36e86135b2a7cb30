import pytest

from humdinger.shared.endpointing import Endpointer
from humdinger.shared.messages import Ranking, Result

LEADER = [Result(id="a", path=None, title="A", confidence=0.5, position_s=0)]


def stops_after_silence_s(mode, verdict, seconds=None):
    """How long a silence after 5 s of sound it sits through. A take has no rankings, and so no mode."""
    endpointer = Endpointer(seconds)
    endpointer.is_time(0)
    endpointer.activity.sound_s = 5
    for tenths in range(1000):
        endpointer.activity.silent_for_s = silent_s = tenths / 10
        if mode:
            endpointer.see(Ranking(False, 5 + silent_s, mode, verdict, 1, 1, LEADER))
        if endpointer.is_time(5 + silent_s):
            return silent_s
    return None


@pytest.mark.parametrize(
    ("mode", "verdict", "seconds", "silence_s"),
    [
        ("hum", "match", None, 1),
        ("hum", "unsure", None, 10),
        ("hum", "none", None, 10),
        ("hum", "unsure", 30, 25),
        ("room", "none", None, 2.5),
        ("similar", "unsure", 30, 2.5),
        (None, None, 30, 2.5),
    ],
)
def test_only_an_unsure_tune_is_given_time_to_think(mode, verdict, seconds, silence_s):
    assert stops_after_silence_s(mode, verdict, seconds) == pytest.approx(silence_s, abs=0.11)
