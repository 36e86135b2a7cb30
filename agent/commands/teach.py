"""`humdinger teach`."""

import os
from collections.abc import Sequence

import click

from humdinger.agent.capture.microphone import capturing
from humdinger.agent.commands.flags import json_flag, seconds_flag, track_reference
from humdinger.agent.network.client import Connection
from humdinger.agent.network.connecting import connected
from humdinger.agent.streaming.events import EventQueue
from humdinger.agent.streaming.files import features_of, source_of
from humdinger.agent.streaming.live import teach_live
from humdinger.agent.ui.output import note, print_json, track_json, track_label
from humdinger.shared.decoding import decode
from humdinger.shared.errors import RefusedError, UnreadableFileError
from humdinger.shared.messages import End, FindTrack, Forget, GetLessons, Lessons, StartTake, Tracks
from humdinger.shared.options import with_settings
from humdinger.shared.protocol import MAX_TAKE_S
from humdinger.shared.settings import Settings
from humdinger.shared.text import counted, label, path_text

_LIVE_TAKE_S = 30.0
# What recorders write. Such a name is a FILE even if it is missing, and so never changes which TRACK is meant.
_RECORDING_SUFFIXES = (".wav", ".m4a", ".mp3", ".flac", ".ogg", ".opus", ".aac", ".aif", ".aiff", ".webm", ".wma")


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
    """Teach the server how you hum a track, so that it finds the track more surely.

    TRACK is a path, an id, or words of the title and artist. Each FILE is one recording of your hum. With no FILE,
    one is taken from the microphone.
    """
    if not (listing or title or arguments):
        raise click.UsageError("Name a TRACK, or give --title or --list.")
    words, files = _words_and_files(arguments, has_track=not title)
    if title and words:
        raise click.UsageError(f'"{path_text(words)}" is not a file; if it is part of the title, put that in quotes.')
    all_taught = True
    with connected(settings) as connection:
        if listing:
            verb, reply = "", connection.ask(GetLessons(), Lessons)
        elif forget:
            request = Forget(title, is_title=True) if title else Forget(track_reference(" ".join(arguments)))
            verb, reply = "Forgot ", connection.ask(request, Lessons)
        else:
            track = None if title else connection.ask(FindTrack(track_reference(words)), Tracks).results[0]
            start = StartTake((track.copy_id or track.id) if track else None, title)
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
            click.echo(f"{verb}{track_label(lesson.track)}: {counted(lesson.takes, 'take')}  ({lesson.track.id})")
    if listing and not reply.lessons:
        note("Nothing has been taught; `humdinger teach TRACK` records a hum.")
    if not all_taught:
        raise SystemExit(1)


def _words_and_files(arguments: Sequence[str], has_track: bool) -> tuple[str, Sequence[str]]:
    """Split the arguments at the first FILE. A TRACK may be one path, or several words without quotes."""
    if has_track and arguments and os.path.isfile(arguments[0]):  # noqa: PTH113 (Path raises on a long name)
        return arguments[0], arguments[1:]
    for place in range(has_track, len(arguments)):
        text = arguments[place]
        exists = os.path.exists(text) and not os.path.isdir(text)  # noqa: PTH110, PTH112
        if exists or text == "-" or text.lower().endswith(_RECORDING_SUFFIXES):
            return " ".join(arguments[:place]), arguments[place:]
    return " ".join(arguments), ()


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
    events = EventQueue()
    with capturing(settings.microphone, events.deliver) as device:
        note(f"Hum {name} into the microphone ({device.name}), then fall silent.")
        events.follow(connection)
        return teach_live(connection, events, start, min(seconds or _LIVE_TAKE_S, MAX_TAKE_S))
