"""The routes."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket

from humdinger.server.api import http, media, pairing, queries
from humdinger.server.api.same_origin import SameOriginMiddleware
from humdinger.server.api.websocket import serve_websocket
from humdinger.server.session.conversation import Conversation
from humdinger.server.session.state import AppState
from humdinger.shared import protocol
from humdinger.shared.errors import HumdingerError

_files = GZipMiddleware(StaticFiles(directory=Path(__file__).with_name("static"), html=True))


def build_app(state: AppState) -> Starlette:
    routes = [
        WebSocketRoute(protocol.PATH, _agent),
        Route("/health", http.health),
        Route("/api", http.ask, methods=["POST"]),
        Route("/api/pair", http.pair, methods=["POST"]),
        Route("/api/now-playing", http.now_playing),
        Route("/api/events", http.events),
        Route("/session", pairing.session, methods=["GET", "POST"]),
        Route("/api/invite", pairing.invite, methods=["POST"]),
        WebSocketRoute("/api/listen", queries.listen),
        Route("/api/query", queries.query, methods=["POST"]),
        Route("/api/teach", queries.teach, methods=["POST"]),
        Route("/api/melody", queries.melody, methods=["POST"]),
        Route("/api/tracks/{track_id}/audio", media.audio),
        Route("/api/tracks/{track_id}/cover", media.cover),
        Route("/api/playlist.m3u8", media.playlist),
        Route("/", _files),
        Route("/{name}.{suffix}", _files),
    ]
    app = Starlette(
        routes=routes, middleware=[Middleware(SameOriginMiddleware)], exception_handlers={HumdingerError: http.explain}
    )
    app.state.state = state
    return app


async def _agent(socket: WebSocket) -> None:
    await socket.accept()
    conversation = Conversation(http.state_of(socket), http.address_of(socket))
    await serve_websocket(socket, conversation, lambda frame: [protocol.decode_from_client(frame)], protocol.encode)
