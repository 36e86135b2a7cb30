"""The routes that pair a client over HTTP, and that invite another."""

import asyncio
import re

import msgspec
import segno
from starlette.requests import Request
from starlette.responses import Response

from humdinger.server.api.authentication import authenticate
from humdinger.server.api.http import address_of, error_response, json_response, read_body, state_of
from humdinger.server.api.jobs import run_job
from humdinger.server.api.links import pairing_link, remembered_page
from humdinger.server.session.state import AppState
from humdinger.shared.errors import UnpairedError
from humdinger.shared.messages import Name

_LOOPBACK_URL = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])[:/]")


class _PairingForm(msgspec.Struct):
    code: Name
    name: Name


class _InvitationForm(msgspec.Struct):
    page_url: Name


_pairing_forms = msgspec.json.Decoder(_PairingForm)
_invitation_forms = msgspec.json.Decoder(_InvitationForm)


async def pair(request: Request) -> Response:
    """`POST /api/pair` and `POST /session`: trade a pairing code for a token."""
    form, access = await read_body(request, _pairing_forms), state_of(request).access
    token = await asyncio.to_thread(access.pair_by_code, form.code, form.name, address_of(request))
    return await _token_response(request, token)


async def session(request: Request) -> Response:
    """`GET /session`: which client the token belongs to."""
    return json_response({"client": await authenticate(request)})


async def trade_cookie(request: Request) -> Response:
    """`PUT /session`: trade the cookie that earlier versions gave a browser for a new token, and delete the cookie.

    Browsers sent that cookie to every port of the host, so the token in it is replaced, and no other route takes it.
    """
    access = state_of(request).access
    name = f"humdinger-{access.fingerprint[:8]}"
    try:
        if name not in request.cookies:
            raise UnpairedError("This browser is not paired; run `humdinger clients invite` on the server for a code.")
        response = await _token_response(request, await asyncio.to_thread(access.replace_token, request.cookies[name]))
    except UnpairedError as error:
        response = await error_response(request, error)
    # It was set with no path, which means the folder of this URL, wherever a reverse proxy has put that.
    response.set_cookie(name, max_age=0, path=None)
    return response


async def invite(request: Request) -> Response:
    """`POST /api/invite`: a new pairing code, with its link and QR code."""
    client_id = await authenticate(request)
    form = await read_body(request, _invitation_forms)
    return json_response(await run_job(request, client_id, lambda: _invitation(state_of(request), form.page_url)))


async def _token_response(request: Request, token: str) -> Response:
    return json_response({"client": await asyncio.to_thread(state_of(request).access.client_id, token), "token": token})


def _invitation(state: AppState, page_url: str) -> dict[str, object]:
    if _LOOPBACK_URL.match(page_url):  # No other device can reach that.
        page_url = remembered_page(state.settings.data) or page_url
    invitation = state.access.invite()
    link = pairing_link(page_url, invitation.code)
    rows = ["".join(map(str, row)) for row in segno.make_qr(link).matrix]
    return {"code": invitation.code, "valid_s": invitation.valid_s, "link": link, "qr": rows}
