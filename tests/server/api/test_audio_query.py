import numpy as np
import pytest

from humdinger.server.api.audio_query import AudioQuery
from humdinger.shared.features.framing import RATE_HZ, midi_to_hz
from humdinger.shared.messages import Ranking, Result

SURE = [Result(id="a", path=None, title="A", confidence=1.0, position_s=0.0)]


def hear(notes):
    """`enough` after each note of a second, with a search that is sure from the first; and the final ranking."""
    query, told = AudioQuery("hum"), []
    for heard_s, midi in enumerate(notes, 1):
        phase = 2 * np.pi * midi_to_hz(np.array(midi)) * np.arange(RATE_HZ) / RATE_HZ
        query.push((0.2 * np.sin(phase) + 0.1 * np.sin(2 * phase)).astype(np.float32))
        told.append(query.describe(Ranking(False, heard_s, "hum", "match", 1, 1, SURE))["enough"])
    return told, query.describe(Ranking(True, len(notes), "hum", "match", 1, 1, SURE))


@pytest.mark.parametrize(("notes", "teachable"), [([57, 60, 64], False), ([57, 60, 64, 62, 59, 55, 57], True)])
def test_a_sure_hum_is_heard_until_it_can_be_taught(notes, teachable):
    enough, final = hear(notes)
    assert not any(enough[:4]) and enough[-1] == final["teachable"] == teachable


def test_notes_are_not_awaited_for_ever():
    assert hear([57] * 15)[0][-1]
