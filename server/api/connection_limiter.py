"""Accepting connections, within the limits on their number, rate and idle time.

Left to itself, uvicorn counts a connection only after its TLS handshake, and lets one host hold any number for ever.
"""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from humdinger.server.api.rate_limiter import RateLimiter
from humdinger.server.api.websocket import GREETING_S

CONNECTIONS = 200
CONNECTIONS_PER_ADDRESS = 48
REQUESTS_PER_S = 500
"""From one address. A new connection counts as one too."""
UNREAD_BYTES = 8 * 2**20
"""A client that provokes more than this without reading it, as by pings, is cut off."""

_CLOSING_S = 2.0
_ACCEPT_AGAIN_S = 0.1
_WARN_EVERY_S = 600.0

_log = logging.getLogger(__name__)


@dataclass
class _AcceptedSocket:
    address: str
    socket: socket.socket
    transport: asyncio.Transport | None = None
    """None during the handshake."""
    busy_s: float = field(default_factory=time.monotonic)

    def cut(self) -> None:
        with suppress(OSError):  # Unlike a transport, a socket can be cut in any state.
            self.socket.shutdown(socket.SHUT_RDWR)


class ConnectionLimiter:
    def __init__(self) -> None:
        self._sockets: list[_AcceptedSocket] = []
        self._rate_limiters: dict[str, RateLimiter] = {}
        self._warned_s = -_WARN_EVERY_S

    async def admit(self, listener: socket.socket, tls: ssl.SSLContext | None, http: Callable[[], H11Protocol]) -> None:
        """Accept until cancelled."""
        listener.setblocking(False)
        async with asyncio.TaskGroup() as handshakes:
            while True:
                try:
                    connection, (address, *_) = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:  # The client gave up first, or no descriptor is free.
                    await asyncio.sleep(_ACCEPT_AGAIN_S)
                    continue
                if self._has_room_for(address):
                    self._sockets.append(accepted := _AcceptedSocket(address, connection))
                    handshakes.create_task(self._shake_hands(accepted, tls, http))
                else:
                    connection.close()
                await asyncio.sleep(0)  # While connections queue, accepting never yields of itself.

    def rate_limited(self, app: ASGIApp) -> ASGIApp:
        async def wait_then_answer(scope: Scope, receive: Receive, send: Send) -> None:
            await self._rate_limiter(scope["client"][0] if scope["client"] else "").wait()
            await app(scope, receive, send)

        return wait_then_answer

    def sweep(self) -> None:
        """Cut off the connections that ask for nothing, or do not read. Websockets keep their own idle time."""
        now_s = time.monotonic()
        for accepted in self._present():
            if not (transport := accepted.transport):
                continue
            closing = transport.is_closing()
            unread = 0 if closing else transport.get_write_buffer_size()
            if unread or not (closing or _awaits_request(transport.get_protocol())):
                accepted.busy_s = now_s
            if now_s - accepted.busy_s > GREETING_S or unread > UNREAD_BYTES:
                accepted.cut()
        self._rate_limiters = {
            address: rate_limiter for address, rate_limiter in self._rate_limiters.items() if rate_limiter.is_used()
        }

    def cut_all(self) -> None:
        for accepted in self._present():
            accepted.cut()

    def _present(self) -> list[_AcceptedSocket]:
        self._sockets = [accepted for accepted in self._sockets if accepted.socket.fileno() >= 0]
        return self._sockets

    def _rate_limiter(self, address: str) -> RateLimiter:
        return self._rate_limiters.setdefault(address, RateLimiter(REQUESTS_PER_S))

    def _has_room_for(self, address: str) -> bool:
        addresses = [accepted.address for accepted in self._present()]
        if len(addresses) < CONNECTIONS and addresses.count(address) < CONNECTIONS_PER_ADDRESS:
            return True
        if time.monotonic() - self._warned_s > _WARN_EVERY_S:
            self._warned_s = time.monotonic()
            _log.warning(
                "Turning %s away: it has %d of %d connections.", address, addresses.count(address), len(addresses)
            )
        return False

    async def _shake_hands(
        self, accepted: _AcceptedSocket, tls: ssl.SSLContext | None, http: Callable[[], H11Protocol]
    ) -> None:
        await self._rate_limiter(accepted.address).wait()
        timeouts = {"ssl_handshake_timeout": GREETING_S, "ssl_shutdown_timeout": _CLOSING_S} if tls else {}
        with suppress(OSError):
            # Without this, a ranking waits for the last one's acknowledgement.
            accepted.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):  # The transport has closed the socket.
            accepted.transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                http, accepted.socket, ssl=tls, **timeouts
            )


def _awaits_request(speaker: asyncio.BaseProtocol) -> bool:
    return isinstance(speaker, H11Protocol) and (speaker.cycle is None or speaker.cycle.response_complete)
