"""The page's address on the home network, and links that pair a browser."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from humdinger.server.personal.schema import personal_folder
from humdinger.shared.credentials import write_secret

_PAGE_URL = re.compile(rb"https://(\[[\w:.%]{2,64}\]|[\d.]{7,15}):\d{1,5}/")

_log = logging.getLogger(__name__)


def pairing_link(page_url: str, code: str) -> str:
    """The link that pairs a browser. Its code is in the fragment, which is not sent, so no proxy can log it."""
    return f"{page_url}#pair={code}"


def remember_page(data: Path, host: str, port: int) -> str:
    """Return the page's URL at this IP address and port, and store it for `clients invite` if the disk allows."""
    url = f"https://[{host}]:{port}/" if ":" in host else f"https://{host}:{port}/"
    if url != remembered_page(data):
        try:
            write_secret(_file(data), url.encode())
        except OSError as error:
            _log.warning("Cannot write %s (%s), so `clients invite` gives no link.", _file(data), error.strerror)
            with suppress(OSError):
                _file(data).unlink()
    return url


def remembered_page(data: Path) -> str | None:
    """The URL that `remember_page` last stored, or None if it is missing or damaged."""
    with suppress(OSError):
        if match := _PAGE_URL.fullmatch(_file(data).read_bytes()):
            return match[0].decode()
    return None


def _file(data: Path) -> Path:
    return personal_folder(data) / "page.url"
