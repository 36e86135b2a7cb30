"""One client's conversation, as a state machine without I/O: messages in, replies out."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Protocol

from humdinger.shared import messages as m
from humdinger.shared import protocol
from humdinger.shared.errors import HumdingerError, ProtocolError, UnpairedError
from humdinger.shared.text import printable

_log = logging.getLogger(__name__)


class State(Enum):
    """Which messages a conversation takes next."""

    GREETING = auto()
    """`hello` or `pair`."""
    READY = auto()
    """A request, or the start of a stream."""
    STREAMING = auto()
    """`features` or `end`."""
    MONITORING = auto()
    """The same, but the client may be silent for long, and its last play must be ended when it goes."""
    DISCARDING = auto()
    """As `READY`, after any `features` and `end` that the client sent before it knew that its stream was refused."""
    CLOSED = auto()
    """None. The connection should close once the replies are sent."""


class Authoriser(Protocol):
    """Decides who may ask. Both methods raise `UnpairedError` to say no."""

    def client_id(self, token: str) -> str:
        """Whose token this is."""

    def pair_by_proof(self, proof: bytes, name: str, address: str) -> tuple[str, bytes]:
        """A new client's token, and the server's own proof of the pairing code."""


class Stream(Protocol):
    """A stream of features from one client, between its start message and `end`."""

    def push(self, message: m.Features) -> None:
        """Take the next features. The slow work waits for `update` or `finish`."""

    def update(self) -> m.FromServer | None:
        """An interim reply, if there is news, now that all waiting features are in."""

    def finish(self) -> m.FromServer:
        """The final reply."""


class Conversation:
    """A greeting, then requests and streams, one at a time. `answer` and `open_stream` do the work."""

    def __init__(
        self,
        server_name: str,
        address: str,
        authoriser: Authoriser,
        answer: Callable[[m.Request], m.FromServer],
        open_stream: Callable[[m.Start], Stream],
    ) -> None:
        self.state = State.GREETING
        self.client_id: str | None = None
        self.address = address
        self._server_name = server_name
        self._authoriser = authoriser
        self._answer = answer
        self._open_stream = open_stream
        self._token = ""
        self._stream: Stream | None = None

    def handle(self, messages: Sequence[m.FromClient], error: ProtocolError | None = None) -> list[m.FromServer]:
        """The replies to all that has arrived, which may be nothing. A stream is updated only once for all of it.

        `error` is why the frame after these messages could not be decoded, if it could not.
        """
        if self.state is State.CLOSED:
            return []
        replies = []
        try:
            if self.client_id:
                self._authoriser.client_id(self._token)  # It may have been revoked since.
            for message in messages:
                replies.append(self._reply_or_refuse(message))
            if error:
                raise error
            if self._stream:
                replies.append(self._stream.update())
        except HumdingerError as fatal:
            replies.append(protocol.as_reply(fatal))
            self.close()
        except Exception:  # It costs this client its connection, and nobody else anything.
            _log.exception("Answering %s failed.", self.address)
            replies.append(m.Error("refused", "The server failed to answer; its log has the details."))
            self.close()
        return [reply for reply in replies if reply is not None]

    def close(self) -> None:
        """End the conversation. A query or a take is abandoned, and a monitor's play ends."""
        was, self.state, stream, self._stream = self.state, State.CLOSED, self._stream, None
        if stream and was is State.MONITORING:
            with suppress(HumdingerError):
                stream.finish()

    def _reply_or_refuse(self, message: m.FromClient) -> m.FromServer | None:
        try:
            return self._greet(message) if self.state is State.GREETING else self._reply(message)
        except (ProtocolError, UnpairedError):
            raise
        except HumdingerError as error:
            if isinstance(message, m.Start):
                self.state = State.DISCARDING
            return protocol.as_reply(error)

    def _greet(self, message: m.FromClient) -> m.FromServer:
        if not isinstance(message, m.Hello | m.Pair):
            raise UnpairedError("Send hello with a token first; see docs/protocol.md.")
        protocol.check_version(message.protocol)
        if isinstance(message, m.Pair):
            token, proof = self._authoriser.pair_by_proof(message.proof, message.name, self.address)
            _log.info("Paired with %s at %s.", printable(message.name), self.address)
            return m.Paired(self._server_name, token, proof)
        self._token, self.client_id = message.token, self._authoriser.client_id(message.token)
        self.state = State.READY
        return m.Welcome(protocol.VERSION, self._server_name)

    def _reply(self, message: m.FromClient) -> m.FromServer | None:
        if isinstance(message, m.Features | m.End):
            return self._continue_stream(message)
        if isinstance(message, m.Hello | m.Pair):
            raise ProtocolError("The greeting is over; hello and pair come only first.")
        if self._stream:
            raise ProtocolError("A stream is under way; send end first.")
        self.state = State.READY
        if not isinstance(message, m.Start):
            return self._answer(message)
        self._stream = self._open_stream(message)
        self.state = State.MONITORING if isinstance(message, m.StartMonitor) else State.STREAMING
        return None

    def _continue_stream(self, message: m.Features | m.End) -> m.FromServer | None:
        if self.state is State.READY:
            raise ProtocolError("No stream is under way; send query, teach or monitor first.")
        stream = self._stream
        if isinstance(message, m.End):
            self.state, self._stream = State.READY, None
            return stream.finish() if stream else None
        if stream:
            stream.push(message)
        return None
