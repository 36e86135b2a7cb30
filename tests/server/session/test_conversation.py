import pytest

from humdinger.server.session import conversation
from humdinger.server.session.conversation import Conversation
from humdinger.server.session.state import AppState
from humdinger.shared import messages as m
from humdinger.shared import protocol
from humdinger.shared.errors import ProtocolError
from humdinger.shared.settings import Settings
from tests.server.api.running import copy_of_index


@pytest.fixture(scope="module")
def state(tmp_path_factory, indexed_home):
    return AppState(Settings(data=copy_of_index(indexed_home, tmp_path_factory.mktemp("data"))), ())


@pytest.fixture
def talk(state):
    greeted = Conversation(state, "here")
    greeted.handle([m.Hello(protocol.VERSION, state.access.owner_token)])
    return greeted


def kinds(replies):
    return [reply.code if isinstance(reply, m.Error) else type(reply) for reply in replies]


@pytest.mark.parametrize(("step", "older"), [(1, "server"), (-1, "client")])
def test_another_version_is_told_which_side_to_upgrade(state, step, older):
    version = protocol.VERSION + step
    for greeting in (m.Hello(version, state.access.owner_token), m.Pair(version, "x", bytes(32))):
        (reply,) = (stranger := Conversation(state, "here")).handle([greeting])
        assert reply.message.endswith(f"on the {older}.") and stranger.over


def test_waiting_features_are_ranked_once(talk):
    (ranking,) = talk.handle([m.StartQuery(), m.Features(1), m.Features(2)])
    assert (ranking.heard_s, ranking.final) == (2, False) and talk.handle([]) == []
    assert kinds(talk.handle([m.End(), m.GetStatus()])) == [m.Ranking, m.Status] and not talk.over


@pytest.mark.parametrize(
    "messages", [[m.End()], [m.Features(1)], [m.StartQuery(), m.GetStatus()], [m.Hello(protocol.VERSION)]]
)
def test_a_message_out_of_turn_ends_it(talk, messages):
    assert kinds(talk.handle([*messages, m.GetStatus()])) == ["protocol"] and talk.over


def test_a_refused_stream_is_passed_over_and_the_talk_goes_on(talk):
    replies = talk.handle([m.StartTake(track="no such tune"), m.Features(1), m.End(), m.GetStatus()])
    assert kinds(replies) == ["refused", m.Status] and not talk.over


def test_what_came_before_a_breach_is_answered(talk):
    assert kinds(talk.handle([m.GetStatus()], ProtocolError("Malformed."))) == [m.Status, "protocol"] and talk.over


def test_a_fault_is_logged_and_not_shown_to_the_client(talk, monkeypatch, caplog):
    monkeypatch.setattr(conversation, "answer", lambda *_: {}["detail"])
    (reply,) = talk.handle([m.GetStatus()])
    assert talk.over and "KeyError" in caplog.text and "KeyError" not in reply.message
