"""The routes."""

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from humdinger.server.service import api
from humdinger.server.service.pump import pump
from humdinger.server.session.conversation import Conversation
from humdinger.server.session.state import AppState
from humdinger.server.web.guard import Guard
from humdinger.server.web.routes import ROUTES
from humdinger.shared import protocol
from humdinger.shared.errors import HumdingerError


def build_app(state: AppState) -> Starlette:
    routes = [
        WebSocketRoute(protocol.PATH, _agent),
        Route("/health", api.health),
        Route("/api", api.ask, methods=["POST"]),
        Route("/api/pair", api.pair, methods=["POST"]),
        Route("/api/now-playing", api.now_playing),
        Route("/api/events", api.events),
        *ROUTES,
    ]
    app = Starlette(routes=routes, middleware=[Middleware(Guard)], exception_handlers={HumdingerError: api.explain})
    app.state.state = state
    return app


async def _agent(socket: WebSocket) -> None:
    await socket.accept()
    conversation = Conversation(api.keeper_of(socket), api.address_of(socket))
    await pump(socket, conversation, lambda frame: [protocol.decode_from_client(frame)], protocol.encode)
