"""Who may ask: invitations, paired clients and their tokens."""

import hashlib
import hmac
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
from humdinger.server.personal.schema import personal_folder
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
_END_OF_CERTIFICATE = "-----END CERTIFICATE-----"


class Access:
    def __init__(self, data: Path, database: Database) -> None:
        self._rows = database.rows
        self._guesses: deque[tuple[float, str]] = deque()
        self._guess_lock = threading.Lock()
        folder = personal_folder(data)
        self.identity_file = folder / "identity.pem"
        try:
            self.owner_token, identity = _secrets(folder / "owner.token", self.identity_file)
            certificate = ssl.PEM_cert_to_DER_cert("".join(identity.partition(_END_OF_CERTIFICATE)[:2]))
        except OSError as error:
            raise LibraryError(f"Cannot use {folder} ({error.strerror}); check free space and access.") from error
        except ValueError as error:
            raise LibraryError(
                f"{self.identity_file} is damaged; restore it from a backup, or delete it and pair again."
            ) from error
        self.fingerprint = pairing.fingerprint(certificate)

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
        newest = "SELECT key FROM invitations WHERE expires_at > ? ORDER BY expires_at DESC LIMIT ?"
        self._rows(f"DELETE FROM invitations WHERE key NOT IN ({newest})", time.time(), MOST_INVITATIONS)
        return Invitation(code, INVITATION_S)

    def pair_by_proof(self, proof: bytes, name: str, address: str) -> tuple[str, bytes]:
        """For an agent: a new token, and the server's own proof."""
        with self._guessing(address):
            key = self._use_invitation(proof)
        return self._new_token(name), pairing.proof(key, "server")

    def pair_by_code(self, code: str, name: str, address: str) -> str:
        """For a browser, which cannot see the certificate and so sends the code itself: a new token."""
        with self._guessing(address):
            self._use_invitation(pairing.proof(pairing.pairing_key(code, self.fingerprint), "client"))
        return self._new_token(name)

    def clients(self) -> list[Client]:
        return [Client(*row) for row in self._rows("SELECT id, name, paired_at FROM clients ORDER BY paired_at")]

    def revoke(self, id_or_name: str) -> int:
        """How many clients had that id or name."""
        if revoked := self._rows("DELETE FROM clients WHERE ?1 IN (id, name) RETURNING id", id_or_name):
            self._rows("DELETE FROM invitations")  # It may have asked for a code to come back with.
            return len(revoked)
        raise RefusedError(f"No client is called {id_or_name}; `humdinger clients` lists them.")

    @contextmanager
    def _guessing(self, address: str) -> Iterator[None]:
        """A guess counts from its start, so that many at once cannot slip through, and a right one is given back."""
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
        for (key,) in self._rows("SELECT key FROM invitations WHERE expires_at > ?", time.time()):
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


def _secrets(token_file: Path, identity_file: Path) -> tuple[str, str]:
    """Made once, by whichever process is first."""
    if not (token_file.exists() and identity_file.exists()):
        from humdinger.server.personal.certificate import new_identity_pem  # Slow to import.

        with FileLock(token_file.with_name("lock")):
            for file, secret in ((identity_file, new_identity_pem()), (token_file, secrets.token_urlsafe(32).encode())):
                if not file.exists():
                    write_secret(file, secret)
    return token_file.read_text(), identity_file.read_text()


def _hashed(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
