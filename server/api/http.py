"""The HTTP API, as docs/http-api.md describes it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

import msgspec
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response, StreamingResponse

from humdinger.server.api.websocket import GREETING_S, job_slots
from humdinger.server.session.requests import answer
from humdinger.server.session.state import AppState
from humdinger.shared import messages, protocol
from humdinger.shared.errors import HumdingerError, ProtocolError, UnpairedError

_EVENT_POLL_S = 0.2
_KEEP_ALIVE_S = 15.0
_NO_STORE = {"Cache-Control": "no-store"}
_STATUS_CODES = {"protocol": 400, "unpaired": 401, "refused": 422}

_Body = TypeVar("_Body")


class _PairingForm(msgspec.Struct):
    code: messages.Name
    name: messages.Name


_requests: msgspec.json.Decoder[messages.Request] = msgspec.json.Decoder(messages.Request)
_pairing_forms = msgspec.json.Decoder(_PairingForm)


def state_of(connection: HTTPConnection) -> AppState:
    state: AppState = connection.app.state.state
    return state


def address_of(connection: HTTPConnection) -> str:
    return connection.client.host if connection.client else ""


def cookie_name(connection: HTTPConnection) -> str:
    """Browsers keep cookies by host and not by port, so each server has a name of its own."""
    return f"humdinger-{state_of(connection).access.fingerprint[:8]}"


def token_of(connection: HTTPConnection) -> str:
    # Any other scheme is a reverse proxy's own login.
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else connection.cookies.get(cookie_name(connection), "")


async def authorise(connection: HTTPConnection) -> str:
    """The client's id, or `UnpairedError`."""
    return await asyncio.to_thread(state_of(connection).access.client_id, token_of(connection))


def json_response(content: object, status_code: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status_code, _NO_STORE, "application/json")


async def respond(client_id: str, work: Callable[..., object], *arguments: object) -> Response:
    """Do some work in the client's turn, off the event loop, and answer with its result."""
    async with job_slots(client_id):
        return json_response(await asyncio.to_thread(work, *arguments))


async def explain(_: Request, error: Exception) -> Response:
    assert isinstance(error, HumdingerError)
    reply = protocol.as_reply(error)
    return json_response(reply, _STATUS_CODES[reply.code])


async def health(request: Request) -> Response:
    healthy = state_of(request).problems.first() is None
    return json_response({"status": "ok" if healthy else "degraded"})


async def new_token(request: Request) -> str:
    """For the pairing code in the body."""
    form = await read_body(request, _pairing_forms)
    return await asyncio.to_thread(state_of(request).access.pair_by_code, form.code, form.name, address_of(request))


async def pair(request: Request) -> Response:
    return json_response({"token": await new_token(request)})


async def ask(request: Request) -> Response:
    client_id = await authorise(request)
    return await respond(client_id, answer, state_of(request), await read_body(request, _requests))


async def now_playing(request: Request) -> Response:
    await authorise(request)
    return json_response(_now_playing(state_of(request)))


async def events(request: Request) -> Response:
    await authorise(request)
    return StreamingResponse(
        _changes(request),
        headers=_NO_STORE | {"X-Accel-Buffering": "no"},
        media_type="text/event-stream",
    )


def _now_playing(state: AppState) -> messages.Plays:
    return messages.Plays(list(state.history.now_playing.values()))


async def _changes(request: Request) -> AsyncIterator[bytes]:
    state = state_of(request)
    told, told_s = None, 0.0
    while not state.stop.is_set():
        playing = _now_playing(state)
        summary = [(play.agent, play.started_at) for play in playing.plays]
        if summary != told or time.monotonic() - told_s > _KEEP_ALIVE_S:
            try:
                await authorise(request)
            except UnpairedError:
                return
            yield b"data: " + msgspec.json.encode(playing) + b"\n\n" if summary != told else b":\n\n"
            told, told_s = summary, time.monotonic()
        await asyncio.sleep(_EVENT_POLL_S)


async def read_body(request: Request, decoder: "msgspec.json.Decoder[_Body]") -> _Body:
    return protocol.decode(decoder, await read_bytes(request, protocol.MAX_MESSAGE_BYTES, GREETING_S))


async def read_bytes(request: Request, most_bytes: int, within_s: float) -> bytes:
    chunks, size = [], 0
    try:
        async with asyncio.timeout(within_s):
            async for chunk in request.stream():
                chunks.append(chunk)
                if (size := size + len(chunk)) > most_bytes:
                    raise ProtocolError(f"A request may hold {most_bytes} bytes at most.")
    except (TimeoutError, ClientDisconnect) as error:
        raise ProtocolError(f"The request did not arrive within {within_s:.0f} s; send it again.") from error
    return b"".join(chunks)


def read_parameters(request: Request, kind: type[_Body]) -> _Body:
    """The query string, checked."""
    try:
        return msgspec.convert(dict(request.query_params), kind, strict=False)
    except msgspec.ValidationError as error:
        raise ProtocolError(f"Wrong parameter ({error}); see docs/http-api.md.") from error
