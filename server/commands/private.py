"""The child process behind `--library` and `demo`."""

import os
import pickle
import threading
from typing import BinaryIO

import click
import msgspec
from rich.console import Console

from humdinger.server.api.listeners import LOOPBACK, Listeners
from humdinger.server.commands.index import index_with_progress, log_to_stderr
from humdinger.server.library.storage.store import Store
from humdinger.server.library.warm_up import warm_up, warm_up_elsewhere
from humdinger.server.session.state import AppState
from humdinger.shared.credentials import Credential, PrivateServer, PrivateServerConfig
from humdinger.shared.standard_streams import detach_stdin

_LOADING_S = 1.5  # Kernels that are compiled already load within this.


@click.command(hidden=True)
def private_server() -> None:
    """Read settings from the parent, index its library, print how to connect, and serve until the parent ends."""
    from_parent = detach_stdin()
    config: PrivateServerConfig = pickle.load(from_parent)
    settings = config.settings
    threading.Thread(target=_exit_with_parent, args=[from_parent], daemon=True).start()
    log_to_stderr(quiet=True)
    warming = threading.Thread(target=warm_up, args=[config.mode], daemon=True)
    warming.start()
    if settings.library:
        index_with_progress(
            Store(settings.data),
            settings.library,
            settings.exclude,
            remember=False,
            legacy_encoding=settings.legacy_encoding,
        )
    state = AppState(settings, settings.library)
    listeners = Listeners(state, LOOPBACK, 0, 0)
    _wait_for(warming)
    if config.with_page:
        threading.Thread(target=warm_up_elsewhere, daemon=True).start()
    credential = Credential(state.access.fingerprint, state.access.owner_token, settings.name, LOOPBACK, listeners.port)
    click.echo(msgspec.json.encode(PrivateServer(credential, f"http://{LOOPBACK}:{listeners.local_port}/")))
    listeners.run()


def _wait_for(warming: threading.Thread) -> None:
    warming.join(_LOADING_S)
    if warming.is_alive():
        with Console(stderr=True).status("Compiling the search; only the first run needs this."):
            warming.join()


def _exit_with_parent(pipe: BinaryIO) -> None:
    os.read(pipe.fileno(), 1)
    Console(stderr=True).show_cursor()  # The progress bar may have hidden it.
    os._exit(0)  # The store is safe at any moment, so there is nothing to wait for.
