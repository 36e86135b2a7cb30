"""Finding out which client sent a request: by its token, or by a signed URL where no header can be sent."""

import asyncio
import hmac
import time
from contextlib import suppress

from starlette.requests import HTTPConnection, Request

from humdinger.server.api.connection_limiter import close_connection
from humdinger.server.api.http import state_of
from humdinger.shared.errors import LibraryError, UnpairedError

REVOCATION_POLL_S = 0.25
"""How often a long response checks its client. Revocation is promised to take effect within a second."""


def token_of(connection: HTTPConnection) -> str:
    """The token in the request's headers, or an empty string.

    The page sends `Humdinger-Token`, which leaves `Authorization` free for a reverse proxy's own login.
    """
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return connection.headers.get("humdinger-token") or (token if scheme.lower() == "bearer" else "")


async def authenticate(request: Request) -> str:
    """The id of the client whose token the request carries. Raises `UnpairedError` if there is none."""
    return await asyncio.to_thread(state_of(request).access.client_id, token_of(request))


def signed_url(request: Request, path: str, client_id: str, valid_s: float) -> str:
    """A URL, relative to the page, that opens this one path without a token until it expires or is revoked."""
    expires = str(round(time.time() + valid_s))
    signature = _signature(request, path, client_id, expires)
    return f"{path.removeprefix('/')}?client={client_id}&expires={expires}&signature={signature}"


async def authenticate_media(request: Request) -> str:
    """As `authenticate`, but a URL from `signed_url` serves instead of a token."""
    client_id, expires, signature = (request.query_params.get(name, "") for name in ("client", "expires", "signature"))
    if not signature:
        return await authenticate(request)
    expected = _signature(request, request.scope["path"], client_id, expires)
    if not hmac.compare_digest(signature.encode(), expected.encode()) or int(expires) < time.time():
        raise UnpairedError("This URL is wrong or has expired; ask /api/media-urls for a new one.")
    await require_paired(request, client_id)
    return client_id


async def is_paired(request: Request, client_id: str) -> bool:
    """Whether the client has not been revoked, by this process or another."""
    return await asyncio.to_thread(state_of(request).access.is_paired, client_id)


async def require_paired(request: Request, client_id: str) -> None:
    """Raise `UnpairedError` if the client has been revoked."""
    if not await is_paired(request, client_id):
        raise UnpairedError("This client was revoked; run `humdinger clients invite` on the server for a new code.")


async def close_when_revoked(request: Request, client_id: str) -> None:
    """Wait until the client is revoked, then close the request's connection. Run it as a task beside a response."""
    with suppress(LibraryError):  # If the pairings cannot be read, nobody counts as paired.
        while await is_paired(request, client_id):
            await asyncio.sleep(REVOCATION_POLL_S)
    close_connection(request.scope)


def _signature(request: Request, path: str, client_id: str, expires: str) -> str:
    """HMAC-SHA256. Its key is the owner's token, so a URL outlives a restart and no further secret is stored."""
    message = repr(("signed URL", path, client_id, expires))
    return hmac.new(state_of(request).access.owner_token.encode(), message.encode(), "sha256").hexdigest()[:32]
