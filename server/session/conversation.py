"""One client's conversation, as a state machine: messages in, replies out, and no socket in sight."""

import logging
from collections.abc import Sequence

from humdinger.server.session.monitor import MonitorStream
from humdinger.server.session.requests import answer
from humdinger.server.session.state import AppState
from humdinger.server.session.streams import Stream, open_stream
from humdinger.shared import protocol
from humdinger.shared.errors import HumdingerError, ProtocolError, UnpairedError
from humdinger.shared.messages import (
    End,
    Error,
    Features,
    FromClient,
    FromServer,
    Hello,
    Pair,
    Paired,
    Start,
    Welcome,
)
from humdinger.shared.text import printable

_log = logging.getLogger(__name__)


class Conversation:
    """A greeting, then requests and streams, one at a time."""

    def __init__(self, state: AppState, address: str) -> None:
        self.client_id: str | None = None
        self.address = address
        self.over = False
        """Whether the connection should close, once the replies are sent."""
        self._state = state
        self._token = ""
        self._stream: Stream | None = None
        self._stream_refused = False

    @property
    def is_monitoring(self) -> bool:
        return isinstance(self._stream, MonitorStream)

    def handle(self, messages: Sequence[FromClient], breach: ProtocolError | None = None) -> list[FromServer]:
        """Take what has arrived, which may be nothing. However much that is, it is ranked only once.

        `breach` is what came after these messages and was none.
        """
        replies = []
        try:
            if self.client_id:
                self._state.access.client_id(self._token)  # It may have been revoked since.
            for message in messages:
                replies.append(self._reply_or_refuse(message))
            if breach:
                raise breach
            if self._stream:
                replies.append(self._stream.update())
        except HumdingerError as error:
            replies.append(protocol.as_reply(error))
            self.over = True
        except Exception:  # It costs this client its connection, and nobody else anything.
            _log.exception("Answering %s failed.", self.address)
            replies.append(Error("refused", "The server failed to answer; its log has the details."))
            self.over = True
        return [reply for reply in replies if reply is not None]

    def close(self) -> None:
        """The client has gone, so whatever it was hearing has ended."""
        if self._stream and self.is_monitoring:
            self._stream.finish()
        self._stream = None

    def _reply_or_refuse(self, message: FromClient) -> FromServer | None:
        try:
            return self._reply(message) if self.client_id else self._greet(message)
        except (ProtocolError, UnpairedError):
            raise
        except HumdingerError as error:
            # The client may have sent a refused stream's features before it could know.
            self._stream_refused = isinstance(message, Start)
            return protocol.as_reply(error)

    def _greet(self, message: FromClient) -> FromServer:
        name, access = self._state.settings.name, self._state.access
        if not isinstance(message, Hello | Pair):
            raise UnpairedError("Send hello with a token first; see docs/protocol.md.")
        protocol.check_version(message.protocol)
        if isinstance(message, Pair):
            token, proof = access.pair_by_proof(message.proof, message.name, self.address)
            _log.info("Paired with %s at %s.", printable(message.name), self.address)
            return Paired(name, token, proof)
        self._token, self.client_id = message.token, access.client_id(message.token)
        return Welcome(protocol.VERSION, name)

    def _reply(self, message: FromClient) -> FromServer | None:
        if isinstance(message, Features | End):
            return self._continue_stream(message)
        if isinstance(message, Hello | Pair):
            raise ProtocolError("The greeting is over; hello and pair come only first.")
        if self._stream:
            raise ProtocolError("A stream is under way; send end first.")
        self._stream_refused = False
        if isinstance(message, Start):
            self._stream = open_stream(self._state, message)
            return None
        return answer(self._state, message)

    def _continue_stream(self, message: Features | End) -> FromServer | None:
        if self._stream_refused:
            self._stream_refused = isinstance(message, Features)
            return None
        if not self._stream:
            raise ProtocolError("No stream is under way; send query, teach or monitor first.")
        if isinstance(message, Features):
            self._stream.push(message)
            return None
        stream, self._stream = self._stream, None
        return stream.finish()
