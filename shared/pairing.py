"""Pairing codes, and the proofs that tie one to a server's certificate."""

import hashlib
import hmac
import secrets
from typing import Literal

from humdinger.shared.errors import UnpairedError

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's: nothing that is misread for another.
_CODE_LENGTH = 12
_LOOK_ALIKES = str.maketrans("OIL", "011")
_STRETCHING_ROUNDS = 100_000


def new_code() -> str:
    """A new pairing code: 60 random bits, as XXXX-XXXX-XXXX."""
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(_CODE_LENGTH // 4))


def clean_code(typed: str) -> str:
    """A typed code in its canonical form, whatever its spacing and case."""
    code = "".join(filter(str.isalnum, typed)).upper().translate(_LOOK_ALIKES)
    if len(code) != _CODE_LENGTH or not set(code) <= set(_ALPHABET):
        raise UnpairedError("That is not a pairing code; one has 12 letters and digits, as in 7KQ2-M9XD-41TB.")
    return code


def fingerprint(certificate_der: bytes) -> str:
    """The SHA-256 of a server's certificate in hex, by which clients pin it."""
    return hashlib.sha256(certificate_der).hexdigest()


def pairing_key(code: str, server_fingerprint: str) -> bytes:
    """Derive a key from the code and the certificate (PBKDF2). Both sides agree only if they see the same one.

    An impostor that receives a proof must guess the code to use it; key stretching puts that out of reach.
    """
    return hashlib.pbkdf2_hmac("sha256", clean_code(code).encode(), server_fingerprint.encode(), _STRETCHING_ROUNDS)


def proof(key: bytes, side: Literal["client", "server"]) -> bytes:
    """The HMAC by which one side shows that it has the pairing key."""
    return hmac.digest(key, side.encode(), "sha256")
