"""The live loop, fed faster than time by a stand-in for the sound card, against a real server."""

import numpy as np
import pytest

from humdinger.agent.capture.microphone import BLOCK_S, Block
from humdinger.agent.demo import synthesis
from humdinger.agent.network.connecting import connected
from humdinger.agent.streaming.events import EventQueue
from humdinger.agent.streaming.live import listen_live
from humdinger.shared.errors import MicrophoneError
from humdinger.shared.messages import StartQuery
from humdinger.shared.settings import Settings
from tests.product import PATIENCE_S, TUNE

BLOCK_SAMPLES = round(BLOCK_S * synthesis.RATE_HZ)


@pytest.fixture
def listen(server, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(server.owner.home / "config"))
    monkeypatch.setattr("humdinger.agent.streaming.events.STALL_S", PATIENCE_S)  # This sound card waits for the server.

    def listen(sound, early_blocks=1):
        """Each ranking releases the next block, as a microphone's clock would."""
        blocks = iter(
            sound[: len(sound) // BLOCK_SAMPLES * BLOCK_SAMPLES].astype(np.float32).reshape(-1, BLOCK_SAMPLES)
        )
        events, rankings = EventQueue(), []

        def deliver(ranking=None):
            rankings.append(ranking)
            events.deliver(Block(next(blocks).tobytes(), 1, synthesis.RATE_HZ))

        for _ in range(early_blocks):
            deliver()
        with connected(Settings(server=server.address)) as connection:
            events.follow(connection)
            listen_live(connection, events, StartQuery(), None, deliver, draw=False)
        return rankings[-1]

    return listen


def hiss(seconds):
    return 0.003 * np.random.default_rng(0).standard_normal(seconds * synthesis.RATE_HZ)


def test_it_asks_for_more_while_it_is_unsure_and_then_waits_10_s(listen, capsys):
    final = listen(np.concatenate([hiss(2), synthesis.hum(TUNE["Für Elise"], 0, seconds=4), hiss(20)]))
    assert final.verdict != "match" and 15.5 < final.heard_s < 17
    assert capsys.readouterr().err.count("hum some more") == 1


def test_it_gives_up_after_15_s_without_sound(listen):
    final = listen(hiss(20))
    assert (final.verdict, final.heard_s) == ("none", pytest.approx(15, abs=0.5))


def test_a_muted_microphone_is_named(listen):
    with pytest.raises(MicrophoneError, match="only silence"):
        listen(0 * hiss(20))


def test_sound_heard_while_connecting_is_kept(listen):
    final = listen(np.concatenate([synthesis.hum(TUNE["Ode to Joy"], 0, seconds=8), hiss(20)]), early_blocks=130)
    assert (final.verdict, final.results[0].title) == ("match", "Ode to Joy")
