"""The two ports: TLS for the network, and plain HTTP on loopback for a local browser or a reverse proxy."""

import asyncio
import os
import signal
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from humdinger.server.keeper import Keeper
from humdinger.server.service.app import build_app
from humdinger.server.service.pump import GREETING_S
from humdinger.shared import protocol
from humdinger.shared.errors import ServerError, SettingsError

LOOPBACK = "127.0.0.1"
CONNECTIONS = 200
CONNECTIONS_PER_ADDRESS = 48

_TOO_MANY = b"HTTP/1.1 503 Too many connections\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"


class Listeners:
    """Binds at once, so that the ports are known and connections wait, and answers when run."""

    def __init__(self, keeper: Keeper, host: str, port: int, local_port: int) -> None:
        self._keeper = keeper
        self._secure = _bind(host, port, "--port")
        self._plain = _bind(LOOPBACK, local_port, "--local-port")
        self.host, self.port = self._secure.getsockname()[:2]
        self.local_port: int = self._plain.getsockname()[1]
        self._tls = _tls_context(keeper)

    def run(self) -> None:
        """Answer until SIGINT, SIGTERM or the keeper's `stop`."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._keeper.stop.set())
        asyncio.run(self.serve())

    async def serve(self) -> None:
        """Answer until the keeper's `stop`."""
        config = {
            "app": build_app(self._keeper),
            "http": _LimitedHttp,
            "ws": "websockets-sansio",
            "ws_max_size": protocol.MAX_MESSAGE_BYTES,
            "ws_per_message_deflate": False,
            "lifespan": "off",
            "log_config": None,
            "access_log": False,  # A link may carry a pairing code.
            "proxy_headers": False,
            "server_header": False,
            "timeout_graceful_shutdown": 3,
        }
        secure, plain = (_Server(uvicorn.Config(**config), self._keeper) for _ in range(2))  # type: ignore[arg-type]
        secure.config.load()
        secure.config.ssl = self._tls
        await asyncio.gather(secure.serve([self._secure]), plain.serve([self._plain]))


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, keeper: Keeper) -> None:
        super().__init__(config)
        self._keeper = keeper

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Both servers stop together, on the keeper's word.

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._keeper.stop.is_set()


class _LimitedHttp(H11Protocol):
    """uvicorn alone lets one host hold every connection, and wait for ever before it asks for anything."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        hosts = [(getattr(other, "client", None) or [None])[0] for other in self.connections]
        if len(hosts) > CONNECTIONS or hosts.count(self.client and self.client[0]) > CONNECTIONS_PER_ADDRESS:
            transport.write(_TOO_MANY)
            transport.close()
        else:
            self.loop.call_later(GREETING_S, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self not in self.connections:  # Closed, or become a websocket.
            return
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()
        else:
            self.loop.call_later(GREETING_S, self._close_if_idle)


def _bind(host: str, port: int, flag: str) -> socket.socket:
    try:
        family, dual = (socket.AF_INET6, host == "::") if ":" in host else (socket.AF_INET, False)
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=dual)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise ServerError(f"Cannot listen on {host}:{port} ({reason}); choose another {flag} or --host.") from error
    # Accepted sockets inherit this; without it, a ranking waits for the last one's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _tls_context(keeper: Keeper) -> ssl.SSLContext:
    identity, settings = _loaded(keeper.access.identity_file), keeper.settings
    if settings.certificate is None:
        return identity

    def choose(connection: ssl.SSLObject, name: str | None, _: ssl.SSLContext) -> None:
        if name == protocol.TLS_NAME:
            connection.context = identity

    for_browsers = _loaded(settings.certificate, settings.certificate_key)
    for_browsers.sni_callback = choose
    return for_browsers


def _loaded(certificate: Path, key: Path | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise SettingsError(
            f"Cannot load {certificate} ({error.strerror}); give a PEM certificate and its key."
        ) from error
    return context
