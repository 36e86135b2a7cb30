"""The two ports: TLS for the network, and plain HTTP on loopback for a local browser or a reverse proxy."""

import asyncio
import os
import signal
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from websockets.exceptions import InvalidState

from humdinger.server.api.app import build_app
from humdinger.server.api.connection_limiter import ConnectionLimiter
from humdinger.server.session.state import AppState
from humdinger.shared import protocol
from humdinger.shared.errors import ServerError, SettingsError

LOOPBACK = "127.0.0.1"

_GRACE_S = 2.0
_LOCAL_PORTS = range(20_000, 30_000)  # Below those that systems hand out to outgoing connections.


class Listeners:
    """The server's two listening sockets. They are bound at once, so connections wait until `run` answers them."""

    def __init__(self, state: AppState, host: str, port: int, local_port: int) -> None:
        self._state = state
        self._secure = _bind(host, port, "--port")
        self._plain = _bind_local(local_port, state.access.fingerprint)
        self.host, self.port = self._secure.getsockname()[:2]
        self.local_port: int = self._plain.getsockname()[1]
        self._tls = _tls_context(state)

    def run(self) -> None:
        """Answer until SIGINT, SIGTERM or the state's `stop`."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._state.stop.set())
        asyncio.run(self.serve())

    async def serve(self) -> None:
        """Answer until the state's `stop`."""
        limiter = ConnectionLimiter()
        config = uvicorn.Config(
            limiter.rate_limited(build_app(self._state)),
            http="h11",
            ws="websockets-sansio",
            ws_max_size=protocol.MAX_MESSAGE_BYTES,
            ws_per_message_deflate=True,
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,  # URLs may be signed.
            proxy_headers=False,
            server_header=False,
        )
        server = _UvicornServer(config, limiter, self._state.stop)
        http = partial(H11Protocol, config, server.server_state)
        with self._secure, self._plain:
            async with asyncio.TaskGroup() as tasks:
                server.accepting = [
                    tasks.create_task(limiter.accept(self._secure, self._tls, http)),
                    tasks.create_task(limiter.accept(self._plain, None, http)),
                ]
                await server.serve(sockets=[])


class _UvicornServer(uvicorn.Server):
    """uvicorn's server, with no sockets of its own: it answers the connections that the limiter accepts."""

    def __init__(self, config: uvicorn.Config, limiter: ConnectionLimiter, stop: threading.Event) -> None:
        super().__init__(config)
        self.accepting: list[asyncio.Task[None]] = []
        self._limiter = limiter
        self._stop = stop

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to `Listeners.run`: they set `stop`, which ends the indexing too."""
        yield

    async def on_tick(self, counter: int) -> bool:
        """Close idle connections, and say whether to stop. uvicorn calls this ten times a second."""
        self._limiter.sweep()
        return await super().on_tick(counter) or self._stop.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Stop accepting, give responses a moment to finish, and close what is left."""
        for task in self.accepting:
            task.cancel()
        for connection in list(self.server_state.connections):
            with suppress(InvalidState):  # uvicorn's own shutdown fails on a websocket that is closing already.
                connection.shutdown()
        await self._let_answers_finish()
        self._limiter.cut_all()
        await self._let_answers_finish()

    async def _let_answers_finish(self) -> None:
        if self.server_state.tasks:
            await asyncio.wait(self.server_state.tasks, timeout=_GRACE_S)


def _bind_local(port: int, fingerprint: str) -> socket.socket:
    """With no port given, a server prefers the same one each time, because a browser's pairing holds for one port."""
    if not port:
        with suppress(ServerError):
            return _bind(LOOPBACK, _LOCAL_PORTS[int(fingerprint[:8], 16) % len(_LOCAL_PORTS)], "--local-port")
    return _bind(LOOPBACK, port, "--local-port")


def _bind(host: str, port: int, flag: str) -> socket.socket:
    try:
        family, dual = (socket.AF_INET6, host == "::") if ":" in host else (socket.AF_INET, False)
        return socket.create_server((host, port), family=family, dualstack_ipv6=dual)
    except (OSError, TypeError) as error:  # A name that cannot be encoded is a TypeError.
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "no such address"
        raise ServerError(f"Cannot listen on {host}:{port} ({reason}); choose another {flag} or --host.") from error


def _tls_context(state: AppState) -> ssl.SSLContext:
    identity, settings = _loaded(state.access.identity_file), state.settings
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
    # Session tickets come after the handshake, and OpenSSL cannot read them in one thread while another writes, as
    # the threads of an agent's websocket do. Its request would now and then be lost.
    context.num_tickets = 0
    try:
        context.load_cert_chain(certificate, key, password="")  # Or OpenSSL would prompt for one.
    except OSError as error:
        raise SettingsError(
            f"Cannot load {certificate} ({error.strerror}); give a PEM certificate and its unencrypted key."
        ) from error
    return context
