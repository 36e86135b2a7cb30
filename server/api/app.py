"""The ASGI application: the table of all routes, as docs/http-api.md describes them."""

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute

from humdinger.server.api import events, media, pairing, queries
from humdinger.server.api.http import error_response, json_response, state_of
from humdinger.server.api.same_origin import SameOriginMiddleware
from humdinger.server.api.static_files import PageFiles
from humdinger.server.session.state import AppState
from humdinger.shared import protocol
from humdinger.shared.errors import HumdingerError


def build_app(state: AppState) -> Starlette:
    """The application that answers from `state`."""
    page_files = GZipMiddleware(PageFiles())
    routes = [
        WebSocketRoute(protocol.PATH, queries.agent),
        Route("/health", _health),
        Route("/session", pairing.session),
        Route("/session", pairing.pair, methods=["POST"]),
        Route("/session", pairing.trade_cookie, methods=["PUT"]),
        Route("/api/pair", pairing.pair, methods=["POST"]),
        Route("/api/invite", pairing.invite, methods=["POST"]),
        Route("/api", queries.ask, methods=["POST"]),
        WebSocketRoute("/api/listen", queries.listen),
        Route("/api/query", queries.query, methods=["POST"]),
        Route("/api/teach", queries.teach, methods=["POST"]),
        Route("/api/melody", queries.melody, methods=["POST"]),
        Route("/api/now-playing", events.now_playing),
        Route("/api/events", events.events),
        Route("/api/media-urls", media.media_urls, methods=["POST"]),
        Route("/api/tracks/{track_id}/audio", media.audio),
        Route("/api/tracks/{track_id}/cover", media.cover),
        Route("/api/playlist.m3u8", media.playlist),
        Route("/", page_files),
        Route("/{name}.{suffix}", page_files),
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(SameOriginMiddleware)],
        exception_handlers={HumdingerError: error_response},
    )
    app.state.state = state
    return app


async def _health(request: Request) -> Response:
    return json_response({"status": "ok" if state_of(request).problems.first() is None else "degraded"})
