"""Getting a connection: to a private server, to a named one, or to whichever paired one answers first."""

import queue
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

import msgspec

from humdinger.agent.network.client import Address, Connection
from humdinger.agent.network.private_server import private_server
from humdinger.shared.credentials import (
    Credential,
    PrivateServer,
    PrivateServerConfig,
    load_credentials,
    save_credential,
)
from humdinger.shared.errors import ServerError, SettingsError, UnpairedError
from humdinger.shared.messages import Mode
from humdinger.shared.settings import Settings

SEARCH_S = 3.0  # Longer finds a server on slower Wi-Fi, and delays the news that there is none.
NO_SERVER = "No server found on this network; start `humdinger serve FOLDER`, or use --server HOST or --library FOLDER."

_HEAD_START_S = 0.1  # A server is mostly where it last was, and then discovery need not even load.


@contextmanager
def connected(settings: Settings, mode: Mode | None = None, or_stored: bool = False) -> Iterator[Connection]:
    """A greeted connection to the server that the settings lead to.

    A private server gets ready for queries in `mode`. With `or_stored`, this machine's own data folder answers when
    no server does.
    """
    with ExitStack() as stack:
        found = None
        if not settings.library:
            has_store = or_stored and not settings.server and (settings.data / "index").exists()
            if not has_store:
                found = _find_paired(settings)
            elif load_credentials():  # Without a pairing, no server would answer.
                with suppress(ServerError, UnpairedError):
                    found = _find_paired(settings)
        connection, credential = found or connect_privately(
            stack.enter_context(private_server(PrivateServerConfig(settings, mode)))
        )
        stack.callback(connection.close)
        connection.greet(credential.token)
        yield connection


def connect_privately(server: PrivateServer) -> tuple[Connection, Credential]:
    """Connect to a private server and check its certificate. The caller still has to greet it."""
    connection = Connection(Address(server.credential.host, server.credential.port))
    if connection.fingerprint != server.credential.fingerprint:
        connection.close()
        raise ServerError("The private server has gone, and something else has its port; try again.")
    connection.is_private = True
    return connection, server.credential


def reachable_servers(settings: Settings, last_known: Sequence[Address] = ()) -> Generator[Connection]:
    """Connections to the named server, or to all that can be found, as they open. The caller closes them.

    The first of `last_known` has a head start, so that of several servers the same one answers each time.
    """
    if settings.server:
        yield Connection(Address.parse(settings.server))
        return
    opened: queue.SimpleQueue[Connection] = queue.SimpleQueue()
    tried: set[Address] = set()
    attempts: list[threading.Thread] = []
    over = threading.Event()

    def attempt(address: Address) -> None:
        with suppress(ServerError):
            opened.put(Connection(address))
            if over.is_set():
                close_unclaimed()

    def race(addresses: Iterable[Address]) -> None:
        for address in set(addresses) - tried:
            tried.add(address)
            thread = threading.Thread(target=attempt, args=[address], daemon=True)
            thread.start()
            attempts.append(thread)

    def close_unclaimed() -> None:
        with suppress(queue.Empty):
            while True:
                opened.get_nowait().close()

    def arrivals(seconds: float) -> Iterator[Connection]:
        deadline_s = time.monotonic() + seconds
        with suppress(queue.Empty):
            while True:
                yield opened.get(timeout=max(0, deadline_s - time.monotonic()))

    try:
        race(last_known[:1])
        yield from arrivals(_HEAD_START_S if tried else 0)
        race(last_known)
        from humdinger.agent.network.discovery import browsing

        with browsing(settings.interfaces, lambda advertisement: race(advertisement.addresses)):
            yield from arrivals(SEARCH_S)
        for thread in attempts:  # A busy server may still be shaking hands.
            thread.join()
            yield from arrivals(0)
    finally:
        over.set()
        close_unclaimed()


def _find_paired(settings: Settings) -> tuple[Connection, Credential]:
    credentials = load_credentials()
    stranger = None
    last_known = [Address(credential.host, credential.port) for credential in credentials.values()]
    with closing(reachable_servers(settings, last_known)) as connections:
        for connection in connections:
            if credential := credentials.get(connection.fingerprint):
                if (address := connection.address) != Address(credential.host, credential.port):
                    with suppress(SettingsError):  # It is only a hint for the next time.
                        save_credential(msgspec.structs.replace(credential, host=address.host, port=address.port))
                return connection, credential
            stranger = connection.address
            connection.close()
    if stranger:
        raise UnpairedError(
            f"Not paired with the server at {stranger}; run `humdinger clients invite` there, "
            "then `humdinger pair CODE` here."
        )
    raise ServerError(NO_SERVER)
