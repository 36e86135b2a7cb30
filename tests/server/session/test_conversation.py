"""The state machine alone, with handlers that only say what they were given."""

import pytest

from humdinger.server.session.conversation import Conversation, State
from humdinger.shared import messages as m
from humdinger.shared import protocol
from humdinger.shared.errors import ProtocolError, RefusedError, UnpairedError


class Handlers:
    def __init__(self):
        self.tokens, self.pushed, self.finished = {"secret"}, [], 0

    def client_id(self, token):
        if token not in self.tokens:
            raise UnpairedError("Not paired.")
        return "laptop"

    def answer(self, request):
        return m.Done({m.GetStatus: 1}[type(request)])

    def open_stream(self, start):
        if isinstance(start, m.StartTake):
            raise RefusedError("No such track.")
        return self

    def push(self, features):
        self.pushed.append(features.heard_s)

    def update(self):
        return ("update", self.pushed[-1]) if self.pushed else None

    def finish(self):
        self.finished += 1
        return "final"


@pytest.fixture
def handlers():
    return Handlers()


@pytest.fixture
def stranger(handlers):
    return Conversation("nas", "here", handlers, handlers.answer, handlers.open_stream)


@pytest.fixture
def talk(stranger):
    assert stranger.handle([m.Hello(protocol.VERSION, "secret")]) == [m.Welcome(protocol.VERSION, "nas")]
    return stranger


def kinds(replies):
    return [reply.code if isinstance(reply, m.Error) else reply for reply in replies]


@pytest.mark.parametrize("greeting", [lambda version: m.Hello(version), lambda version: m.Pair(version, "x", b"")])
@pytest.mark.parametrize(("step", "older"), [(1, "server"), (-1, "client")])
def test_another_version_is_told_which_side_to_upgrade(stranger, greeting, step, older):
    (reply,) = stranger.handle([greeting(protocol.VERSION + step)])
    assert reply.message.endswith(f"on the {older}.") and stranger.state is State.CLOSED


def test_waiting_features_are_ranked_once(talk):
    assert talk.handle([m.StartQuery(), m.Features(1), m.Features(2)]) == [("update", 2)]
    assert talk.handle([m.End(), m.GetStatus()]) == ["final", m.Done(1)] and talk.state is State.READY


@pytest.mark.parametrize(
    "messages", [[m.End()], [m.Features(1)], [m.StartQuery(), m.GetStatus()], [m.Hello(protocol.VERSION)]]
)
def test_a_message_out_of_turn_ends_it(talk, messages):
    assert kinds(talk.handle([*messages, m.GetStatus()])) == ["protocol"] and talk.state is State.CLOSED


@pytest.mark.parametrize("sent_already", [[], [m.Features(1)], [m.Features(1), m.End()]])
def test_a_refused_stream_is_passed_over_and_the_talk_goes_on(talk, sent_already):
    assert kinds(talk.handle([m.StartTake(track="no such tune"), *sent_already, m.GetStatus()])) == [
        "refused",
        m.Done(1),
    ]
    assert talk.state is State.READY


def test_what_came_before_an_undecodable_frame_is_answered(talk):
    assert kinds(talk.handle([m.GetStatus()], ProtocolError("Malformed."))) == [m.Done(1), "protocol"]
    assert talk.state is State.CLOSED


@pytest.mark.parametrize(("start", "finished"), [(m.StartQuery(), 0), (m.StartMonitor("kitchen"), 1)])
def test_revoking_ends_a_monitors_play_and_abandons_a_query(talk, handlers, start, finished):
    talk.handle([start])
    handlers.tokens.clear()
    assert kinds(talk.handle([m.Features(1)])) == ["unpaired"]
    talk.close()
    assert (handlers.pushed, handlers.finished) == ([], finished)


def test_a_fault_is_logged_and_not_shown_to_the_client(talk, caplog):
    (reply,) = talk.handle([m.GetClients()])
    assert talk.state is State.CLOSED and "KeyError" in caplog.text and "KeyError" not in reply.message


def test_a_stranger_who_was_turned_away_is_answered_no_more(stranger):
    assert kinds(stranger.handle([m.Hello(protocol.VERSION, "guess")])) == ["unpaired"]
    assert stranger.handle([m.GetStatus()]) == [] and stranger.state is State.CLOSED
