"""`humdinger teach`."""

import click

from humdinger.agent.capture.microphone import capturing
from humdinger.agent.commands.flags import json_flag, seconds_flag, track_reference
from humdinger.agent.network.client import Connection
from humdinger.agent.network.connecting import connected
from humdinger.agent.streaming.events import EventQueue
from humdinger.agent.streaming.files import features_of, source_of
from humdinger.agent.streaming.live import teach_live
from humdinger.agent.ui.output import note, print_json, track_json
from humdinger.shared.decoding import decode
from humdinger.shared.errors import RefusedError, UnreadableFileError
from humdinger.shared.messages import End, FindTrack, Forget, GetLessons, Lessons, StartTake, Tracks
from humdinger.shared.options import with_settings
from humdinger.shared.protocol import MAX_TAKE_S
from humdinger.shared.settings import Settings
from humdinger.shared.text import counted, label, path_text

_LIVE_TAKE_S = 30.0


@click.command()
@click.argument("arguments", metavar="TRACK [FILE...]", nargs=-1)
@click.option("--title", type=path_text, metavar="TITLE", help="Teach a tune that has no file, in place of TRACK.")
@click.option("--list", "listing", is_flag=True, help="List what has been taught.")
@click.option("--forget", is_flag=True, help="Forget the hums of TRACK.")
@seconds_flag
@json_flag
@with_settings("microphone", "server", "library")
def teach(
    settings: Settings,
    arguments: tuple[str, ...],
    title: str | None,
    listing: bool,
    forget: bool,
    seconds: float | None,
    as_json: bool,
) -> None:
    """Store how you hum TRACK: one take per FILE, or one from the microphone.

    TRACK is a path, an id, or words of the title and artist.
    """
    if not (listing or title or arguments):
        raise click.UsageError("Name a TRACK, or give --title or --list.")
    files, all_taught = arguments if title else arguments[1:], True
    with connected(settings) as connection:
        if listing:
            verb, reply = "", connection.ask(GetLessons(), Lessons)
        elif forget:
            verb, reply = "Forgot ", connection.ask(Forget(title or track_reference(" ".join(arguments))), Lessons)
        else:
            track = None if title else connection.ask(FindTrack(track_reference(arguments[0])), Tracks).results[0]
            start = StartTake(track.id if track else None, title)
            if files:
                replies = [_teach_file(connection, start, file, seconds) for file in files]
                all_taught = all(replies)
                verb, reply = "Learnt ", next(filter(None, reversed(replies)), Lessons([]))
            else:
                verb, reply = (
                    "Learnt ",
                    _teach_live(connection, settings, start, label(track) if track else title, seconds),
                )
    for lesson in reply.lessons:
        if as_json:
            print_json(track_json(lesson.track) | {"takes": lesson.takes})
        else:
            click.echo(f"{verb}{label(lesson.track)}: {counted(lesson.takes, 'take')}  ({lesson.track.id})")
    if listing and not reply.lessons:
        note("Nothing has been taught; `humdinger teach TRACK` records a hum.")
    if not all_taught:
        raise SystemExit(1)


def _teach_file(connection: Connection, start: StartTake, file: str, seconds: float | None) -> Lessons | None:
    try:
        take = list(features_of(decode(source_of(file)), "teach", seconds, MAX_TAKE_S))
        connection.send(start)
        for message in take:
            connection.send(message)
        return connection.ask(End(), Lessons)
    except UnreadableFileError as error:
        note(f"{file} {error}.")
    except RefusedError as error:
        note(f"{file}: {error}")
    return None


def _teach_live(
    connection: Connection, settings: Settings, start: StartTake, name: str | None, seconds: float | None
) -> Lessons:
    inbox = EventQueue()
    with capturing(settings.microphone, inbox.deliver) as device:
        note(f"Listening on {device.name}. Hum {name}, then fall silent.")
        inbox.follow(connection)
        return teach_live(connection, inbox, start, min(seconds or _LIVE_TAKE_S, MAX_TAKE_S))
