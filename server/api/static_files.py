"""Serving the page's own files."""

from pathlib import Path, PurePath

from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_CONTENT_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


class PageFiles(StaticFiles):
    """The folder `static/`, with fixed content types.

    Python guesses types from the system. A Windows registry may call `.js` plain text, which no browser will run.
    """

    def __init__(self) -> None:
        super().__init__(directory=Path(__file__).with_name("static"))

    async def get_response(self, path: str, scope: Scope) -> Response:
        """The file at `path`; the folder itself stands for `index.html`."""
        name = "index.html" if path == "." else path
        response = await super().get_response(name, scope)
        response.headers["Content-Type"] = _CONTENT_TYPES.get(PurePath(name).suffix, "application/octet-stream")
        return response
