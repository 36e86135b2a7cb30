"""Messages to bytes and back, and the protocol's limits. No I/O."""

from typing import TypeVar

import msgspec

from humdinger.shared.errors import ChoiceError, HumdingerError, ProtocolError, RefusedError, UnpairedError
from humdinger.shared.messages import Error, FromClient, FromServer, Message

VERSION = 1
PATH = "/agent"
SERVICE_TYPE = "_humdinger._tcp.local."
DEFAULT_PORT = 8440
TLS_NAME = "agent.humdinger.invalid"
"""Agents ask for this name, and so get the certificate they paired with even where browsers get another."""

MAX_MESSAGE_BYTES = 128 * 1024
MAX_QUERY_S = 3600.0
MAX_TAKE_S = 60.0
MAX_MONITOR_S = 24 * 3600.0

_Decoded = TypeVar("_Decoded")
_from_client: msgspec.msgpack.Decoder[FromClient] = msgspec.msgpack.Decoder(FromClient)
_from_server: msgspec.msgpack.Decoder[FromServer] = msgspec.msgpack.Decoder(FromServer)


def encode(message: Message) -> bytes:
    """A message as MessagePack."""
    return msgspec.msgpack.encode(message)


def decode_from_client(data: bytes | str) -> FromClient:
    """Decode a client's frame, or raise `ProtocolError`."""
    return decode(_from_client, data)


def decode_from_server(data: bytes | str) -> FromServer:
    """Decode a reply, and raise it if it is an error."""
    reply = decode(_from_server, data)
    if not isinstance(reply, Error):
        return reply
    if reply.choices:
        raise ChoiceError(reply.message, reply.choices)
    raise {"protocol": ProtocolError, "unpaired": UnpairedError, "refused": RefusedError}[reply.code](reply.message)


def decode(
    decoder: "msgspec.msgpack.Decoder[_Decoded] | msgspec.json.Decoder[_Decoded]", data: bytes | str
) -> _Decoded:
    """Decode and validate, or raise `ProtocolError`."""
    try:
        return decoder.decode(data.encode() if isinstance(data, str) else data)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ProtocolError(f"Malformed message ({str(error)[:200]}); see docs/protocol.md.") from error


def as_reply(error: HumdingerError) -> Error:
    """The message that tells a client of this error."""
    if isinstance(error, ProtocolError):
        return Error("protocol", str(error))
    if isinstance(error, UnpairedError):
        return Error("unpaired", str(error))
    return Error("refused", str(error), list(error.choices) if isinstance(error, ChoiceError) else [])


def check_version(client: int = VERSION, server: int = VERSION) -> None:
    """Refuse another version, saying which side is the older."""
    if client != server:
        older = "server" if client > server else "client"
        raise ProtocolError(
            f"The client speaks protocol {client} and the server {server}; upgrade Humdinger on the {older}."
        )
