"""Reading requests and writing responses, for all routes."""

import asyncio
from typing import TypeVar

import msgspec
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response

from humdinger.server.api.connection_limiter import GREETING_S
from humdinger.server.session.state import AppState
from humdinger.shared import protocol
from humdinger.shared.errors import HumdingerError, ProtocolError

NO_STORE = {"Cache-Control": "no-store"}

_STATUS_CODES = {"protocol": 400, "unpaired": 401, "refused": 422}

_Body = TypeVar("_Body")


def state_of(connection: HTTPConnection) -> AppState:
    """The state of the server that took this connection."""
    state: AppState = connection.app.state.state
    return state


def address_of(connection: HTTPConnection) -> str:
    """The client's IP address. Headers that claim another are ignored."""
    return connection.client.host if connection.client else ""


def json_response(content: object, status_code: int = 200) -> Response:
    """A JSON response that no cache may keep."""
    return Response(msgspec.json.encode(content), status_code, NO_STORE, "application/json")


async def error_response(_: Request, error: Exception) -> Response:
    """The exception handler that turns a `HumdingerError` into an `error` reply and its status code."""
    assert isinstance(error, HumdingerError)
    reply = protocol.as_reply(error)
    return json_response(reply, _STATUS_CODES[reply.code])


async def read_body(request: Request, decoder: "msgspec.json.Decoder[_Body]") -> _Body:
    """The JSON body, checked by `decoder`. Raises `ProtocolError`."""
    return protocol.decode(decoder, await read_bytes(request, protocol.MAX_MESSAGE_BYTES, GREETING_S))


async def read_bytes(request: Request, most_bytes: int, within_s: float) -> bytes:
    """The raw body. Raises `ProtocolError` if it is too large or too slow."""
    chunks, size = [], 0
    try:
        async with asyncio.timeout(within_s):
            async for chunk in request.stream():
                chunks.append(chunk)
                if (size := size + len(chunk)) > most_bytes:
                    raise ProtocolError(f"A request may hold {most_bytes} bytes at most.")
        return b"".join(chunks)
    except (TimeoutError, ClientDisconnect) as error:
        raise ProtocolError(f"The request did not arrive within {within_s:.0f} s; send it again.") from error
    finally:
        chunks.clear()  # An error's traceback would keep an abandoned upload until the next garbage collection.


def read_parameters(request: Request, kind: type[_Body]) -> _Body:
    """The query string, checked against the struct `kind`. Raises `ProtocolError`."""
    try:
        return msgspec.convert(dict(request.query_params), kind, strict=False)
    except msgspec.ValidationError as error:
        raise ProtocolError(f"Wrong parameter ({error}); see docs/http-api.md.") from error
