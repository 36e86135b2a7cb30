"""Streaming live sound to the server, with its rankings shown as they come."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TypeVar

from humdinger.agent.capture.conversion import BlockConverter
from humdinger.agent.capture.microphone import MUTED
from humdinger.agent.network.client import Connection
from humdinger.agent.streaming.events import EventQueue
from humdinger.agent.ui.view import View, open_view
from humdinger.shared.endpointing import GIVE_UP_S, Endpointer
from humdinger.shared.errors import MicrophoneError
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.stream import FeatureWriter
from humdinger.shared.messages import End, Lessons, Ranking, StartQuery, StartTake

_Last = TypeVar("_Last", Ranking, Lessons)


def listen_live(
    connection: Connection,
    events: EventQueue,
    start: StartQuery,
    seconds: float | None,
    show: Callable[[Ranking], None],
    draw: bool,
) -> None:
    """Run one query from the microphone, and pass each ranking to `show`. `events` must follow the connection."""
    with open_view(draw) as view:
        heard_anything = _stream(connection, events, start, seconds, view, show)
        final = _last_reply(events, Ranking)
    show(final)
    if not heard_anything and final.heard_s >= GIVE_UP_S:
        raise MicrophoneError(MUTED)


def teach_live(connection: Connection, events: EventQueue, start: StartTake, seconds: float) -> Lessons:
    """Record one take from the microphone, and return what the server has stored for its track."""
    with open_view(draw=True) as view:
        if not _stream(connection, events, start, seconds, view, lambda _: None):
            raise MicrophoneError(MUTED)
        return _last_reply(events, Lessons)


def _stream(
    connection: Connection,
    events: EventQueue,
    start: StartQuery | StartTake,
    seconds: float | None,
    view: View,
    show: Callable[[Ranking], None],
) -> bool:
    """Send features until it is time to stop, or Ctrl-C. Returns whether any sample was not zero."""
    converter, endpointer = BlockConverter(), Endpointer(seconds)
    writer = FeatureWriter(start.mode if isinstance(start, StartQuery) else "teach")
    samples_left = round(seconds * RATE_HZ) if seconds else 2**62
    heard_anything = False
    connection.send(start)
    # Ctrl-C asks for a query's ranking, but abandons a take.
    with suppress(KeyboardInterrupt) if isinstance(start, StartQuery) else nullcontext():
        while samples_left and not (events.is_caught_up and endpointer.is_time(writer.heard_s)):
            blocks, rankings = events.take()
            if blocks:
                samples = converter.push(blocks)[:samples_left]
                samples_left -= len(samples)
                heard_anything = heard_anything or bool(samples.any())
                features = writer.push(samples)
                connection.send(writer.message(features))
                endpointer.activity.push(features)
                view.hear(features.pitch, writer.heard_s, heard_anything)
            for ranking in rankings[-1:]:  # Any before it are stale.
                endpointer.see(ranking)
                view.rank(ranking, endpointer.wants_more)
                show(ranking)
    connection.send(End())
    return heard_anything


def _last_reply(events: EventQueue, kind: type[_Last]) -> _Last:
    return next(reply for reply in events.replies() if isinstance(reply, kind) and getattr(reply, "final", True))
