"""The page's address on the home network, and links that pair a browser."""

from pathlib import Path

from humdinger.server.personal.schema import personal_folder
from humdinger.shared.credentials import write_secret
from humdinger.shared.errors import LibraryError


def pairing_link(page_url: str, code: str) -> str:
    """The code is in the fragment, which a browser does not send, so no proxy can log it."""
    return f"{page_url}#pair={code}"


def remember_page(data: Path, host: str, port: int) -> str:
    """Note where `serve` listens, for `clients invite`, and return the page's URL."""
    url = f"https://[{host}]:{port}/" if ":" in host else f"https://{host}:{port}/"
    if url != remembered_page(data):
        try:
            write_secret(_file(data), url.encode())
        except OSError as error:
            raise LibraryError(f"Cannot write {_file(data)} ({error.strerror}); check the space and access.") from error
    return url


def remembered_page(data: Path) -> str | None:
    return _file(data).read_text() if _file(data).exists() else None


def _file(data: Path) -> Path:
    return personal_folder(data) / "page.url"
