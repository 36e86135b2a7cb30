"""`humdinger monitor`."""

import math
import signal
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import click
import msgspec

from humdinger.agent.capture.microphone import rescan_devices
from humdinger.agent.commands.flags import json_flag
from humdinger.agent.network.client import Connection
from humdinger.agent.network.connecting import connected
from humdinger.agent.streaming.files import source_of
from humdinger.agent.streaming.interruptible import call_interruptibly, interruptible
from humdinger.agent.streaming.monitoring import BLOCK_S, follow, microphone_sound
from humdinger.agent.ui.output import indexing_warning, listening_on, note, print_json
from humdinger.agent.ui.plays import play_json, play_line
from humdinger.shared.clock import steady_s
from humdinger.shared.decoding import decode, open_address, sound_of
from humdinger.shared.errors import (
    HumdingerError,
    MicrophoneError,
    RefusedError,
    ServerError,
    UnpairedError,
    UnreadableFileError,
)
from humdinger.shared.features.framing import Floats
from humdinger.shared.messages import GetStatus, Play, Plays, StartMonitor, Status
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import label, path_text
from humdinger.shared.urls import is_url

_RETRY_S = 2.0  # Shorter misses less music after a break, and asks a dead server more often.
_SAME_TROUBLE_S = 60.0  # An error that comes back sooner than this is not printed again.
_FILE_BLOCK_S = 8.0
_FRESH_S = 30.0  # A request that has waited longer, as for a library to be indexed, may have been dropped.


@click.command()
@click.argument("source", metavar="[FILE|URL]", required=False)
@json_flag
@click.option("--updates", is_flag=True, help="With --json, also print each play when it begins.")
@click.option(
    "--room",
    "--name",
    "name",
    type=path_text,
    metavar="NAME",
    help="The room to log plays under.  [default: the host name]",
)
@with_settings("microphone", "server", "library")
def monitor(settings: Settings, source: str | None, as_json: bool, updates: bool) -> None:
    """Log each track heard by the microphone or in a stream, until stopped; or list the tracks in a FILE.

    It reconnects to a lost server, microphone or stream. The server keeps the plays, for `humdinger history`.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log = _PlayLog(as_json, updates)
    with suppress(KeyboardInterrupt):
        try:
            url = call_interruptibly(lambda: _Url(source)) if source and is_url(source) else None
            log.live = url.is_endless if url else source is None
            if log.live:
                _monitor_for_ever(settings, url, log)
            else:
                sound = url.sound() if url else interruptible(decode(source_of(source or ""), _FILE_BLOCK_S))
                with connected(settings, "room") as connection:
                    _monitor_once(connection, settings.name, sound, log)
        except UnreadableFileError as error:
            raise UnreadableFileError(f"{source} {error}.") from error
        finally:
            log.flush()


class _PlayLog:
    """Prints each play once, when it has ended, and says when it begins."""

    def __init__(self, as_json: bool, updates: bool) -> None:
        self.live = True
        self.has_listened = False
        self._as_json = as_json
        self._updates = updates
        self._open: Play | None = None
        self._may_carry_on = False

    def begin_stream(self) -> None:
        self._may_carry_on = True

    def report(self, plays: Plays) -> None:
        for play in plays.plays:
            # Within a stream a play ends before the next begins, and its start may be corrected.
            if self._may_carry_on and self._open and self._open.started_at != play.started_at:
                self.flush()
            if not self._open and not play.ended:
                self._announce(play)
            self._open, self._may_carry_on = play, False
            # A live stream that breaks off may be taken up again within the same play.
            if play.ended and not (self.live and plays.final):
                self.flush()

    def flush(self) -> None:
        if self._open:
            play, self._open = msgspec.structs.replace(self._open, ended=True), None
            print_json(play_json(play, self.live)) if self._as_json else click.echo(play_line(play, self.live))

    def _announce(self, play: Play) -> None:
        if self._as_json and self._updates:
            print_json(play_json(play, self.live))
        elif self.live:
            note(f"Now playing: {label(play.track)}")


class _Url:
    """A stream or a file at a URL. The request that tells which it is also supplies the first sound."""

    def __init__(self, url: str) -> None:
        self.text = url
        self._request = ExitStack()
        # A URL may also lead to a file, which must not go round and round into the history.
        self.is_endless, self._containers = self._request.enter_context(open_address(url))
        self._fresh_until_s = steady_s() + _FRESH_S

    def sound(self) -> Generator[Floats]:
        return interruptible(self._blocks())

    def _blocks(self) -> Generator[Floats]:
        block_s = BLOCK_S if self.is_endless else _FILE_BLOCK_S
        is_fresh, self._fresh_until_s = steady_s() < self._fresh_until_s, -math.inf
        with self._request:
            if is_fresh:
                yield from sound_of(self._containers, block_s)
                return
        yield from decode(self.text, block_s)


def _monitor_for_ever(settings: Settings, url: _Url | None, log: _PlayLog) -> None:
    troubled_s: dict[str, float] = {}

    @contextmanager
    def waiting_out(*troubles: type[HumdingerError]) -> Iterator[None]:
        try:
            yield
        except troubles as error:
            # A source or a pairing that has never worked is more likely wrong than away.
            if not log.has_listened and not isinstance(error, ServerError | RefusedError):
                raise
            text = (
                f"{url.text} {error}." if url and isinstance(error, UnreadableFileError) else f"{error} Still trying."
            )
            if time.monotonic() - troubled_s.get(text, -math.inf) > _SAME_TROUBLE_S:
                note(text)
            troubled_s[text] = time.monotonic()
        time.sleep(_RETRY_S)
        if not url:
            rescan_devices()

    while True:
        with waiting_out(ServerError, RefusedError, UnpairedError), connected(settings, "room") as connection:
            while True:  # The connection, and with it a private server, outlasts the source.
                with waiting_out(RefusedError, MicrophoneError, UnreadableFileError):
                    sound = url.sound() if url else _microphone(settings, connection)
                    _monitor_once(connection, settings.name, sound, log)


def _microphone(settings: Settings, connection: Connection) -> Generator[Floats]:
    return microphone_sound(
        settings.microphone, lambda name: note(f"{listening_on(name)}, with the server at {connection.address}.")
    )


def _monitor_once(connection: Connection, name: str, sound: Generator[Floats], log: _PlayLog) -> None:
    if warning := indexing_warning(connection.ask(GetStatus(), Status)):
        note(warning)

    def heard() -> Iterator[Floats]:
        for block in sound:
            log.has_listened = True
            yield block

    log.begin_stream()
    with closing(sound):
        follow(connection, StartMonitor(name, log.live), heard(), log.report)
