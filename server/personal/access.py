"""Who may ask: invitations, paired clients and their tokens."""

import hashlib
import hmac
import re
import secrets
import ssl
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from humdinger.server.library.storage.database import Database
from humdinger.server.personal.schema import IDENTITY_FILE, personal_folder
from humdinger.shared import pairing
from humdinger.shared.credentials import write_secret
from humdinger.shared.errors import LibraryError, RefusedError, UnpairedError
from humdinger.shared.messages import Client, Invitation

OWNER = "owner"
"""The client id of whoever can read the data folder."""
INVITATION_S = 600.0
MOST_INVITATIONS = 20
GUESSES_PER_ADDRESS = 5
GUESSES_IN_ALL = 100

_GUESS_WINDOW_S = 60.0
# A clock that is set back must not make a code last longer.
_OPEN_INVITATIONS = f"SELECT key FROM invitations WHERE expires_at - ? BETWEEN 0 AND {INVITATION_S + 1}"
_TOKEN = re.compile(r"[\w-]{43}", re.ASCII)
_END_OF_CERTIFICATE = "-----END CERTIFICATE-----"


class Access:
    """Authentication: the server's identity, its owner's token, and the clients that have paired."""

    def __init__(self, data: Path, database: Database) -> None:
        self._rows = database.rows
        self._guesses: deque[tuple[float, str]] = deque()
        self._guess_lock = threading.Lock()
        folder = personal_folder(data)
        self.identity_file = folder / IDENTITY_FILE
        try:
            with FileLock(folder / "lock"):  # Whichever process is first makes them.
                self.fingerprint = pairing.fingerprint(_certificate(self.identity_file))
                self.owner_token = _owner_token(folder / "owner.token")
        except OSError as error:
            raise LibraryError(f"Cannot use {folder} ({error.strerror}); check free space and access.") from error

    def client_id(self, token: str) -> str:
        """Whose token this is, or `UnpairedError`."""
        if token and hmac.compare_digest(_hashed(token), _hashed(self.owner_token)):
            return OWNER
        for (client_id,) in self._rows("SELECT id FROM clients WHERE token_hash = ?", _hashed(token)):
            return str(client_id)
        raise UnpairedError(
            "Not paired with this server; run `humdinger clients invite` there, then `humdinger pair CODE` here."
        )

    def is_paired(self, client_id: str) -> bool:
        """Whether a client with this id exists, and so has not been revoked."""
        return client_id == OWNER or bool(self._rows("SELECT 1 FROM clients WHERE id = ?", client_id))

    def replace_token(self, old_token: str) -> str:
        """A new token for the same client; the old one stops working. The owner's token cannot be replaced."""
        token = secrets.token_urlsafe(32)
        statement = "UPDATE clients SET token_hash = ? WHERE token_hash = ? RETURNING id"
        if not self._rows(statement, _hashed(token), _hashed(old_token)):
            raise UnpairedError("Not paired with this server; run `humdinger clients invite` there for a code.")
        return token

    def invite(self) -> Invitation:
        """A code that pairs one client."""
        code = pairing.new_code()
        key = pairing.pairing_key(code, self.fingerprint)
        self._rows("INSERT INTO invitations VALUES (?, ?)", key, time.time() + INVITATION_S)
        newest = f"{_OPEN_INVITATIONS} ORDER BY expires_at DESC LIMIT {MOST_INVITATIONS}"
        self._rows(f"DELETE FROM invitations WHERE key NOT IN ({newest})", time.time())
        return Invitation(code, INVITATION_S)

    def pair_by_proof(self, proof: bytes, name: str, address: str) -> tuple[str, bytes]:
        """Pair an agent. Returns its token, and the server's own proof of the code."""
        with self._guessing(address):
            key = self._use_invitation(proof)
        return self._new_token(name), pairing.proof(key, "server")

    def pair_by_code(self, code: str, name: str, address: str) -> str:
        """Pair a browser, which cannot see the certificate and so sends the code itself. Returns its token."""
        with self._guessing(address):
            self._use_invitation(pairing.proof(pairing.pairing_key(code, self.fingerprint), "client"))
        return self._new_token(name)

    def clients(self) -> list[Client]:
        """The paired clients, oldest first."""
        return [Client(*row) for row in self._rows("SELECT id, name, paired_at FROM clients ORDER BY paired_at")]

    def revoke(self, id_or_name: str) -> int:
        """Unpair the clients that have this id or name. Returns how many."""
        if revoked := self._rows("DELETE FROM clients WHERE ?1 IN (id, name) RETURNING id", id_or_name):
            self._rows("DELETE FROM invitations")  # It may have asked for a code to come back with.
            return len(revoked)
        raise RefusedError(f"No client is called {id_or_name}; `humdinger clients` lists them.")

    @contextmanager
    def _guessing(self, address: str) -> Iterator[None]:
        """The rate limit on codes. A guess counts from its start, so that many at once cannot slip through."""
        guess = time.monotonic(), address
        with self._guess_lock:
            while self._guesses and self._guesses[0][0] < guess[0] - _GUESS_WINDOW_S:
                self._guesses.popleft()
            from_there = sum(guesser == address for _, guesser in self._guesses)
            if from_there >= GUESSES_PER_ADDRESS or len(self._guesses) >= GUESSES_IN_ALL:
                raise UnpairedError("Too many wrong codes; wait a minute and try again.")
            self._guesses.append(guess)
        yield
        with self._guess_lock, suppress(ValueError):
            self._guesses.remove(guess)

    def _use_invitation(self, proof: bytes) -> bytes:
        for (key,) in self._rows(_OPEN_INVITATIONS, time.time()):
            right = hmac.compare_digest(proof, pairing.proof(key, "client"))
            if right and self._rows("DELETE FROM invitations WHERE key = ? RETURNING key", key):
                return bytes(key)
        raise UnpairedError(
            "The code is wrong, used or expired; run `humdinger clients invite` on the server for a new one."
        )

    def _new_token(self, name: str) -> str:
        token = secrets.token_urlsafe(32)
        self._rows("INSERT INTO clients VALUES (?, ?, ?, ?)", secrets.token_hex(4), name, _hashed(token), time.time())
        return token


def _certificate(identity_file: Path) -> bytes:
    """The server's certificate as DER, which is made the first time."""
    if not identity_file.exists():
        from humdinger.server.personal.certificate import new_identity_pem  # Slow to import.

        write_secret(identity_file, new_identity_pem())
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(identity_file, password="")
        return ssl.PEM_cert_to_DER_cert("".join(identity_file.read_text().partition(_END_OF_CERTIFICATE)[:2]))
    except (ssl.SSLError, ValueError) as error:
        raise LibraryError(
            f"{identity_file} is damaged; restore it from a backup, or delete it and pair again."
        ) from error


def _owner_token(file: Path) -> str:
    """The stored token, or else a new one. Nothing is lost by that: `serve` hands it to its own user at each start."""
    if file.exists() and _TOKEN.fullmatch(token := file.read_text(errors="replace").strip()):
        return token
    token = secrets.token_urlsafe(32)
    with suppress(OSError):  # On a full disk, it holds until the server stops.
        write_secret(file, token.encode())
    return token


def _hashed(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
