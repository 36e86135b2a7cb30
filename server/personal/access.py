"""Who may ask: invitations, paired clients and their tokens."""

import hashlib
import hmac
import secrets
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from humdinger.server.database import Database
from humdinger.server.personal.schema import personal_folder
from humdinger.shared import pairing
from humdinger.shared.credentials import write_secret
from humdinger.shared.errors import RefusedError, UnpairedError
from humdinger.shared.messages import Client, Invitation

OWNER = "owner"
"""The client id of whoever can read the data folder."""
INVITATION_S = 600.0

_GUESSES_PER_ADDRESS = 5
_GUESSES_IN_ALL = 100
_GUESS_WINDOW_S = 60.0
_END_OF_CERTIFICATE = "-----END CERTIFICATE-----"


class Access:
    def __init__(self, data: Path, database: Database) -> None:
        self._rows = database.rows
        self._guesses: deque[tuple[float, str]] = deque()
        self._guess_lock = threading.Lock()
        folder = personal_folder(data)
        self.identity_file = folder / "identity.pem"
        token_file = folder / "owner.token"
        with FileLock(folder / "lock"):
            if not self.identity_file.exists():
                from humdinger.server.personal.certificate import new_identity_pem  # Slow, and needed once.

                write_secret(self.identity_file, new_identity_pem())
            if not token_file.exists():
                write_secret(token_file, secrets.token_urlsafe(32).encode())
        self.owner_token = token_file.read_text()
        certificate = "".join(self.identity_file.read_text().partition(_END_OF_CERTIFICATE)[:2])
        self.fingerprint = pairing.fingerprint(ssl.PEM_cert_to_DER_cert(certificate))

    def client_id(self, token: str) -> str:
        """Whose token this is, or `UnpairedError`."""
        if token and hmac.compare_digest(_hashed(token), _hashed(self.owner_token)):
            return OWNER
        for (client_id,) in self._rows("SELECT id FROM clients WHERE token_hash = ?", _hashed(token)):
            return str(client_id)
        raise UnpairedError(
            "Not paired with this server; run `humdinger clients invite` there, then `humdinger pair CODE` here."
        )

    def invite(self) -> Invitation:
        """A code that pairs one client."""
        code = pairing.new_code()
        self._rows("DELETE FROM invitations WHERE expires_at < ?", time.time())
        key = pairing.pairing_key(code, self.fingerprint)
        self._rows("INSERT INTO invitations VALUES (?, ?)", key, time.time() + INVITATION_S)
        return Invitation(code, INVITATION_S)

    def pair_by_proof(self, proof: bytes, name: str, address: str) -> tuple[str, bytes]:
        """For an agent: a new token, and the server's own proof."""
        token, key = self._pair(lambda: proof, name, address)
        return token, pairing.proof(key, "server")

    def pair_by_code(self, code: str, name: str, address: str) -> str:
        """For a browser, which cannot see the certificate and so sends the code itself: a new token."""
        return self._pair(lambda: pairing.proof(pairing.pairing_key(code, self.fingerprint), "client"), name, address)[
            0
        ]

    def clients(self) -> list[Client]:
        return [Client(*row) for row in self._rows("SELECT id, name, paired_at FROM clients ORDER BY paired_at")]

    def revoke(self, id_or_name: str) -> int:
        """How many clients had that id or name."""
        if revoked := self._rows("DELETE FROM clients WHERE ?1 IN (id, name) RETURNING id", id_or_name):
            return len(revoked)
        raise RefusedError(f"No client is called {id_or_name}; `humdinger clients` lists them.")

    def _pair(self, make_proof: Callable[[], bytes], name: str, address: str) -> tuple[str, bytes]:
        with self._guess_lock:
            while self._guesses and self._guesses[0][0] < time.monotonic() - _GUESS_WINDOW_S:
                self._guesses.popleft()
            from_there = sum(guesser == address for _, guesser in self._guesses)
            if from_there >= _GUESSES_PER_ADDRESS or len(self._guesses) >= _GUESSES_IN_ALL:
                raise UnpairedError("Too many wrong codes; wait a minute and try again.")
            self._guesses.append((time.monotonic(), address))
            proof = make_proof()
            for (key,) in self._rows("SELECT key FROM invitations WHERE expires_at > ?", time.time()):
                right = hmac.compare_digest(proof, pairing.proof(key, "client"))
                if right and self._rows("DELETE FROM invitations WHERE key = ? RETURNING key", key):
                    self._guesses.pop()
                    token = secrets.token_urlsafe(32)
                    self._rows(
                        "INSERT INTO clients VALUES (?, ?, ?, ?)",
                        secrets.token_hex(3),
                        name,
                        _hashed(token),
                        time.time(),
                    )
                    return token, key
        raise UnpairedError(
            "The code is wrong, used or expired; run `humdinger clients invite` on the server for a new one."
        )


def _hashed(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
