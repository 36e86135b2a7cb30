"""Protection from other sites: against cross-site request forgery (CSRF), script injection and framing."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from humdinger.server.api.http import json_response
from humdinger.shared.messages import Error

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL = Error("refused", "Other sites may not use this server. A reverse proxy must pass on the Host header.")


class SameOriginMiddleware:
    """ASGI middleware that refuses cross-origin requests, and adds the content security policy to each response."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        # Any site may link to the page itself.
        if scope["path"] != "/" and _is_cross_origin(Headers(scope=scope)):
            app = json_response(_REFUSAL, 403) if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send_with_headers)


def _is_cross_origin(headers: Headers) -> bool:
    """Whether a request is cross-origin, by headers that a page cannot forge. Another port is another origin."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
