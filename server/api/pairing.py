"""A browser's pairing. Its token lives in a cookie, which scripts cannot read and <audio> and <img> can send."""

import asyncio
import re

import msgspec
import segno
from starlette.requests import Request
from starlette.responses import Response

from humdinger.server.api import http
from humdinger.server.api.links import pairing_link, remembered_page
from humdinger.server.session.state import AppState
from humdinger.shared.messages import Name

_COOKIE_S = 400 * 24 * 3600  # The most that browsers allow; each visit renews it.
_LOOPBACK_URL = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])[:/]")


class _Page(msgspec.Struct):
    page_url: Name


_pages = msgspec.json.Decoder(_Page)


async def session(request: Request) -> Response:
    """POST pairs with a code; both that and GET say which client this is."""
    token = await http.new_token(request) if request.method == "POST" else http.token_of(request)
    response = http.json_response({"client": await asyncio.to_thread(http.state_of(request).access.client_id, token)})
    # With no path, the cookie covers the folder of this URL, wherever a reverse proxy has put that.
    response.set_cookie(
        http.cookie_name(request),
        token,
        _COOKIE_S,
        path=None,
        secure="https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto")),
        httponly=True,
        samesite="strict",
    )
    return response


async def invite(request: Request) -> Response:
    client_id = await http.authorise(request)
    page = await http.read_body(request, _pages)
    return await http.respond(client_id, _invitation, http.state_of(request), page.page_url)


def _invitation(state: AppState, page_url: str) -> dict[str, object]:
    if _LOOPBACK_URL.match(page_url):  # No other device can reach that.
        page_url = remembered_page(state.settings.data) or page_url
    invitation = state.access.invite()
    link = pairing_link(page_url, invitation.code)
    rows = ["".join(map(str, row)) for row in segno.make_qr(link).matrix]
    return {"code": invitation.code, "valid_s": invitation.valid_s, "link": link, "qr": rows}
