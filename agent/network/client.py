"""A connection to one server."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self, TypeVar
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import connect

from humdinger.shared import pairing, protocol
from humdinger.shared.errors import ProtocolError, ServerError, SettingsError
from humdinger.shared.messages import FromClient, Hello, Welcome

_CONNECT_S = 4.0
_PING_S = 4.0  # A server that stops answering is noticed within twice this.
_REPLY_S = 180.0  # Long enough for a slow NAS to compile its kernels, the first time it starts.
_LARGEST_REPLY_BYTES = 32 * 2**20
_UNREAD_BYTES = 32 * 1024  # Behind much more, a ping would wait so long that a busy server passed for a lost one.

_Reply = TypeVar("_Reply")


@dataclass(frozen=True)
class Address:
    """A server's host and port."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse HOST or HOST:PORT, with or without a scheme."""
        is_bare_ipv6 = text.count(":") > 1 and "[" not in text
        with suppress(ValueError):
            parts = urlsplit(text if "://" in text else f"//[{text}]" if is_bare_ipv6 else f"//{text}")
            if parts.hostname:
                return cls(parts.hostname, parts.port or protocol.DEFAULT_PORT)
        raise SettingsError(f'"{text}" is not a server address; write HOST or HOST:PORT.')

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Connection:
    """A WebSocket over TLS to one server.

    Opening it does not authenticate the server: check `fingerprint` against a pairing before sending anything.
    """

    def __init__(self, address: Address) -> None:
        self.address = address
        self.is_private = False
        self._token = ""
        self._unread_bytes = 0
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE  # The certificate is pinned instead.
        try:
            self._socket = connect(
                f"wss://{address}{protocol.PATH}",
                sock=_tcp(address),
                ssl=context,
                server_hostname=protocol.TLS_NAME,
                compression="deflate",  # Each ranking is nearly the last one again.
                proxy=None,
                open_timeout=_CONNECT_S,
                ping_interval=_PING_S,
                ping_timeout=2 * _PING_S,
                close_timeout=0.5,
                max_size=_LARGEST_REPLY_BYTES,
            ).__enter__()
            assert isinstance(self._socket.socket, ssl.SSLSocket)
            self.fingerprint = pairing.fingerprint(self._socket.socket.getpeercert(binary_form=True) or b"")
        except (OSError, ValueError, WebSocketException) as error:
            reason = getattr(error, "strerror", None) or error
            raise ServerError(
                f"No Humdinger server answers at {address} ({reason}); start `humdinger serve` there."
            ) from error

    def greet(self, token: str) -> Welcome:
        """Authenticate with this token, and check the protocol version."""
        welcome = self.ask(Hello(protocol.VERSION, token), Welcome)
        protocol.check_version(server=welcome.protocol)
        self._token = token
        return welcome

    def another(self) -> "Connection":
        """Open a second connection to the same server, with the same token."""
        other = Connection(self.address)
        if other.fingerprint != self.fingerprint:
            other.close()
            raise self._lost()
        other.greet(self._token)
        return other

    def ask(self, request: FromClient, expected: type[_Reply]) -> _Reply:
        """Send a request, and wait for its reply."""
        self.send(request)
        return self.receive(expected)

    def send(self, message: FromClient) -> None:
        """Send a message. If the server has fallen behind, wait for it first (backpressure)."""
        try:
            with self._still_there():
                if self._unread_bytes > _UNREAD_BYTES:
                    self._socket.ping(ack_on_close=True).wait(_REPLY_S)
                    self._unread_bytes = 0
                self._socket.send(data := protocol.encode(message))
                self._unread_bytes += len(data)
        except ServerError:
            while True:  # If the server said why it hung up, that is the error to raise.
                self.receive(object, 0)

    def receive(self, expected: type[_Reply], timeout_s: float | None = _REPLY_S) -> _Reply:
        """Wait for the next reply. An `error` message is raised."""
        with self._still_there():
            return _expect(self._socket.recv(timeout_s), expected)

    def poll(self, expected: type[_Reply]) -> _Reply | None:
        """The next reply, if it has come."""
        with self._still_there(), suppress(TimeoutError):
            return _expect(self._socket.recv(0), expected)
        return None

    def close(self) -> None:
        """Close the WebSocket."""
        self._socket.close()

    @contextmanager
    def _still_there(self) -> Iterator[None]:
        try:
            yield
        except (OSError, WebSocketException) as error:
            if isinstance(error, ConnectionClosed) and error.rcvd and error.rcvd.code == CloseCode.MESSAGE_TOO_BIG:
                raise ProtocolError(f"A message may hold {protocol.MAX_MESSAGE_BYTES} bytes; send less.") from error
            raise self._lost() from error

    def _lost(self) -> ServerError:
        return ServerError(f"Lost the server at {self.address}; check that it still runs, and try again.")


def _tcp(address: Address) -> socket.socket:
    tcp = socket.create_connection((address.host, address.port), _CONNECT_S)
    tcp.settimeout(None)
    return tcp


def _expect(frame: bytes | str, expected: type[_Reply]) -> _Reply:
    reply = protocol.decode_from_server(frame)
    if not isinstance(reply, expected):
        raise ProtocolError(f"The server sent {type(reply).__name__} out of turn; upgrade both sides.")
    return reply
