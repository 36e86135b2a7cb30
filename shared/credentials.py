"""The servers that this user has paired with: one owner-only file each."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from humdinger.shared.errors import SettingsError
from humdinger.shared.settings import config_folder


class Credential(msgspec.Struct, frozen=True):
    fingerprint: str
    token: str
    name: str
    host: str
    """Where the server last answered; only a hint, as the fingerprint says who it is."""
    port: int


class PrivateServer(msgspec.Struct, frozen=True):
    """What a private server prints for its parent, once it has indexed and is ready."""

    credential: Credential
    page_url: str


def load_credentials() -> dict[str, Credential]:
    """By fingerprint, the most recently saved first."""
    credentials = {}
    for file in sorted(_folder().glob("*.json"), key=lambda file: -file.stat().st_mtime):
        with suppress(msgspec.DecodeError):  # A damaged one is a pairing to repeat.
            credential = msgspec.json.decode(file.read_bytes(), type=Credential)
            credentials[credential.fingerprint] = credential
    return credentials


def save_credential(credential: Credential) -> None:
    try:
        write_secret(_folder() / f"{credential.fingerprint[:16]}.json", msgspec.json.encode(credential))
    except OSError as error:
        raise SettingsError(f"Cannot keep the pairing in {_folder()} ({error.strerror}); make it writable.") from error


def write_secret(file: Path, secret: bytes) -> None:
    """Replace a file in one step with one that only its owner can read."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        draft.write(secret)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(file)


def _folder() -> Path:
    return config_folder() / "servers"
