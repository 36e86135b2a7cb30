"""`humdinger servers`."""

import threading
import time

import click

from humdinger.agent.network.connecting import NO_SERVER, SEARCH_S
from humdinger.agent.network.discovery import Advertisement, browsing
from humdinger.shared.credentials import load_credentials
from humdinger.shared.errors import ServerError
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import printable

_BROWSE_S = 1.5  # A server answers at most once a second.


@click.command()
@with_settings()
def servers(settings: Settings) -> None:
    """List the servers that advertise themselves on this network."""
    found: dict[tuple[str, int], Advertisement] = {}
    any_found = threading.Event()

    def note(server: Advertisement) -> None:
        found[server.fingerprint, server.addresses[0].port] = server
        any_found.set()

    with browsing(settings.interfaces, note):
        time.sleep(_BROWSE_S)
        any_found.wait(SEARCH_S - _BROWSE_S)
    if not found:
        raise ServerError(NO_SERVER)
    paired = load_credentials()
    for server in sorted(found.values(), key=lambda server: server.name):
        state = "paired" if server.fingerprint in paired else "not paired"
        click.echo(f"{printable(server.name)}  {', '.join(map(str, server.addresses))}  {state}")
