"""Accepting connections, within the limits on their number, rate and idle time.

uvicorn's settings cannot express them: it sees a connection only after the TLS handshake, counts none by address, and
waits for a request's headers for ever. So this module accepts the sockets and hands them to uvicorn's protocol class.
That class is not public, which is why pyproject.toml gives uvicorn an upper bound.
"""

import asyncio
import logging
import socket
import ssl
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from humdinger.server.api.rate_limiter import RateLimiter

GREETING_S = 10.0
"""The time allowed for a TLS handshake, for a request to arrive, and for a websocket's greeting."""
CONNECTIONS = 200
CONNECTIONS_PER_ADDRESS = 48
REQUESTS_PER_S = 500
"""From one address. A new connection counts as one too."""
UNREAD_BYTES = 8 * 2**20
"""A client that provokes more than this without reading it, as by pings, is cut off."""

_UNSENT_BYTES = 2**17  # That the kernel may queue. By default it takes megabytes, which cannot be called back.
_LINGER_NEVER = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
_CLOSING_S = 2.0
_ACCEPT_AGAIN_S = 0.1
_WARN_EVERY_S = 600.0

_log = logging.getLogger(__name__)

ProtocolFactory = Callable[[dict[str, Any]], H11Protocol]
"""Makes a connection's protocol, given the `state` that the ASGI scopes of its requests will hold."""


def close_connection(scope: Scope) -> None:
    """Close the connection of a request at once, and drop whatever has not been sent. ASGI has no way to ask this."""
    scope["state"]["close_connection"]()


@dataclass
class _AcceptedSocket:
    address: str
    socket: socket.socket
    transport: asyncio.Transport | None = None
    """None during the handshake."""
    busy_s: float = field(default_factory=time.monotonic)

    def cut(self) -> None:
        """Close the connection, without waiting for unsent data."""
        with suppress(OSError):  # Unlike a transport, a socket can be cut in any state.
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _LINGER_NEVER)
            self.socket.shutdown(socket.SHUT_RDWR)


class ConnectionLimiter:
    """The accept loop, which limits the connections in all and from each address, their rate and their idle time."""

    def __init__(self) -> None:
        self._sockets: list[_AcceptedSocket] = []
        self._rate_limiters: dict[str, RateLimiter] = {}
        self._warned_s = -_WARN_EVERY_S

    async def accept(self, listener: socket.socket, tls: ssl.SSLContext | None, http: ProtocolFactory) -> None:
        """Accept connections on a listening socket until cancelled."""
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
                    handshakes.create_task(self._handshake(accepted, tls, http))
                else:
                    connection.close()
                await asyncio.sleep(0)  # While connections queue, accepting never yields of itself.

    def rate_limited(self, app: ASGIApp) -> ASGIApp:
        """`app`, with each address held to `REQUESTS_PER_S`."""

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
        """Close every connection."""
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

    async def _handshake(self, accepted: _AcceptedSocket, tls: ssl.SSLContext | None, http: ProtocolFactory) -> None:
        await self._rate_limiter(accepted.address).wait()
        timeouts = {"ssl_handshake_timeout": GREETING_S, "ssl_shutdown_timeout": _CLOSING_S} if tls else {}
        with suppress(OSError):
            # Without this, a ranking waits for the last one's acknowledgement.
            accepted.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if option := getattr(socket, "TCP_NOTSENT_LOWAT", None):
                accepted.socket.setsockopt(socket.IPPROTO_TCP, option, _UNSENT_BYTES)
        with suppress(OSError):  # The transport has closed the socket.
            accepted.transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                lambda: http({"close_connection": accepted.cut}), accepted.socket, ssl=tls, **timeouts
            )


def _awaits_request(protocol: asyncio.BaseProtocol) -> bool:
    return isinstance(protocol, H11Protocol) and (protocol.cycle is None or protocol.cycle.response_complete)
