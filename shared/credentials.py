"""The servers that this user has paired with: one owner-only file each."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from humdinger.shared.errors import SettingsError
from humdinger.shared.messages import Mode
from humdinger.shared.settings import Settings, config_folder


class Credential(msgspec.Struct, frozen=True):
    """A pairing with one server: its certificate's fingerprint, and this client's token."""

    fingerprint: str
    token: str
    name: str
    host: str
    """Where the server last answered; only a hint, as the fingerprint says who it is."""
    port: int


class PrivateServerConfig(msgspec.Struct, frozen=True):
    """A private server's configuration, which it reads from its parent."""

    settings: Settings
    mode: Mode | None
    """Of the queries to be ready for; None where only requests will come."""
    with_page: bool = False
    """Whether a browser may come later, and ask in any mode."""


class PrivateServer(msgspec.Struct, frozen=True):
    """What a private server prints for its parent, once it has indexed and is ready."""

    credential: Credential
    page_url: str


def load_credentials() -> dict[str, Credential]:
    """This user's pairings by fingerprint, the most recently saved first."""
    saved = []
    with suppress(OSError):
        for file in _folder().glob("*.json"):
            with suppress(msgspec.DecodeError, UnicodeError, OSError):  # A damaged one is a pairing to repeat.
                saved.append((file.stat().st_mtime_ns, msgspec.json.decode(file.read_bytes(), type=Credential)))
    return {credential.fingerprint: credential for _, credential in sorted(saved, key=lambda each: -each[0])}


def save_credential(credential: Credential) -> None:
    """Store a pairing, in place of any earlier one with that server."""
    try:
        write_secret(_folder() / f"{credential.fingerprint[:16]}.json", msgspec.json.encode(credential))
    except OSError as error:
        raise SettingsError(f"Cannot keep the pairing in {_folder()} ({error.strerror}); make it writable.") from error


def write_secret(file: Path, secret: bytes) -> None:
    """Replace a file in one step with one that only its owner can read."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=file.parent)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(secret)
            stream.flush()
            os.fsync(descriptor)
        Path(draft).replace(file)
    finally:
        Path(draft).unlink(missing_ok=True)


def _folder() -> Path:
    return config_folder() / "servers"
