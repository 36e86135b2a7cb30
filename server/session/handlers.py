"""Joining a conversation to the server that answers it."""

from functools import partial

from humdinger.server.session.conversation import Conversation, Stream
from humdinger.server.session.monitor import MonitorStream
from humdinger.server.session.requests import answer
from humdinger.server.session.state import AppState
from humdinger.server.session.streams import QueryStream, TakeStream
from humdinger.shared.messages import Start, StartQuery, StartTake


def new_conversation(state: AppState, address: str) -> Conversation:
    """A conversation with the client at this network address."""
    return Conversation(state.settings.name, address, state.access, partial(answer, state), partial(open_stream, state))


def open_stream(state: AppState, start: Start) -> Stream:
    """The stream that a start message asks for."""
    if isinstance(start, StartQuery):
        return QueryStream(state, start)
    return TakeStream(state, start) if isinstance(start, StartTake) else MonitorStream(state, start)
