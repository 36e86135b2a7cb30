"""`humdinger listen`."""

import sys

import click

from humdinger.agent.capture.microphone import capturing
from humdinger.agent.commands.flags import answer_flags
from humdinger.agent.streaming.events import EventQueue
from humdinger.agent.ui.output import PlainReport, listening_on, note
from humdinger.shared.messages import StartQuery
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings


@click.command()
@answer_flags
@with_settings("mode", "top", "microphone", "server", "library")
def listen(settings: Settings, seconds: float | None, as_json: bool, updates: bool) -> None:
    """Identify a tune that you hum, sing or whistle, or a recording that is playing.

    It stops when it is sure, when you fall silent, or on Ctrl-C.
    """
    events = EventQueue()
    with capturing(settings.microphone, events.deliver) as device:
        note(listening_on(device.name) + ".")
        # The microphone is running, so nothing is lost while the rest loads and connects.
        from humdinger.agent.network.connecting import connected
        from humdinger.agent.streaming.live import listen_live

        with connected(settings, settings.mode) as connection:
            if events.drop_if_stale():
                note("Ready now; start your tune.")
            events.follow(connection)
            report = PlainReport("microphone", as_json, updates or not (as_json or sys.stdout.isatty()))
            start = StartQuery(settings.mode, settings.top)
            listen_live(connection, events, start, seconds, report.show, draw=not (as_json or updates))
