"""`humdinger demo`."""

import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click
import msgspec
import numpy as np

from humdinger.agent.capture.microphone import Block, block_samples, capturing
from humdinger.agent.demo import synthesis
from humdinger.agent.demo.tunes import TUNES, DemoTune
from humdinger.agent.extra import require_server_extra
from humdinger.agent.network.connecting import connect_privately
from humdinger.agent.network.private_server import private_server
from humdinger.agent.streaming.events import EventQueue
from humdinger.agent.streaming.live import listen_live
from humdinger.agent.ui.output import PlainReport, listening_on, note
from humdinger.shared.credentials import PrivateServer, PrivateServerConfig
from humdinger.shared.errors import LibraryError, MicrophoneError
from humdinger.shared.messages import Invitation, Invite, StartQuery
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings

_TOP = 5


@click.command()
@with_settings("microphone")
def demo(settings: Settings) -> None:
    """Hum one of a dozen built-in tunes and watch the ranking refine. Your own library is not touched."""
    require_server_extra()
    home = settings.data / "demo"
    _compose(home / "music")
    its_own = msgspec.structs.replace(settings, data=home, library=(home / "music",), exclude=())
    with private_server(PrivateServerConfig(its_own, "hum", with_page=True)) as server:
        click.echo("The demo library:\n" + "".join(f"  {tune.title}\n" for tune in TUNES))
        click.echo(f"While the demo runs, its web page is at {_page_link(server)}\n")
        events = EventQueue()
        try:
            with capturing(settings.microphone, events.deliver) as device:
                note(f"{listening_on(device.name)}. Hum any part of one of these tunes, in any key.")
                _listen(server, events, "microphone")
        except MicrophoneError as error:
            note(str(error))
            note(f'Searching instead with a synthesised hum of "{(tune := random.choice(TUNES)).title}".')
            with _humming(tune, (events := EventQueue()).deliver):
                _listen(server, events, "built-in hum")
        click.echo("\nFor your own music: humdinger listen --library FOLDER, or humdinger serve FOLDER")
        if sys.stdin.isatty() and sys.stdout.isatty():
            click.echo(f"\nNow try it in a browser: {_page_link(server)}")
            click.pause("Press any key to end the demo.")


def _compose(folder: Path) -> None:
    if not folder.exists():
        note("Making the demo library and compiling the search; only the first run takes this long.")
    try:
        folder.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        for seed, tune in enumerate(TUNES):
            if not (file := folder / f"{seed + 1:02}.flac").exists():
                synthesis.write_flac(
                    file,
                    synthesis.arrange(tune, seed),
                    title=tune.title,
                    artist=tune.artist,
                    album="Humdinger demo",
                )
    except OSError as error:
        raise LibraryError(
            f"Cannot write to {folder} ({error.strerror}); choose another folder with --data."
        ) from error


def _page_link(server: PrivateServer) -> str:
    """A link that pairs one browser."""
    connection, credential = connect_privately(server)
    with closing(connection):
        connection.greet(credential.token)
        return f"{server.page_url}#pair={connection.ask(Invite(), Invitation).code}"


def _listen(server: PrivateServer, events: EventQueue, source: str) -> None:
    connection, credential = connect_privately(server)
    with closing(connection):
        connection.greet(credential.token)
        events.follow(connection)
        report = PlainReport(source, as_json=False, updates=not sys.stdout.isatty())
        listen_live(connection, events, StartQuery("hum", _TOP), None, report.show, draw=True)


@contextmanager
def _humming(tune: DemoTune, deliver: Callable[[Block], None]) -> Iterator[None]:
    """Deliver a hum, and then silence, at the pace of a microphone."""
    sound, size = synthesis.hum(tune, seed=1), block_samples(synthesis.RATE_HZ)
    over = threading.Event()

    def play() -> None:
        began_s, played = time.monotonic(), 0
        while not over.wait(began_s + (played + size) / synthesis.RATE_HZ - time.monotonic()):
            block = sound[played : played + size]
            deliver(Block(np.pad(block, (0, size - len(block))).tobytes(), 1, synthesis.RATE_HZ))
            played += size

    threading.Thread(target=play, daemon=True).start()
    try:
        yield
    finally:
        over.set()
