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
    """60 random bits, as XXXX-XXXX-XXXX."""
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(_CODE_LENGTH // 4))


def clean_code(typed: str) -> str:
    """The code, however it was spaced or cased."""
    code = "".join(filter(str.isalnum, typed)).upper().translate(_LOOK_ALIKES)
    if len(code) != _CODE_LENGTH or not set(code) <= set(_ALPHABET):
        raise UnpairedError("That is not a pairing code; one has 12 letters and digits, as in 7KQ2-M9XD-41TB.")
    return code


def fingerprint(certificate_der: bytes) -> str:
    """What a server is known by."""
    return hashlib.sha256(certificate_der).hexdigest()


def pairing_key(code: str, server_fingerprint: str) -> bytes:
    """Both sides get the same key only if they see the same certificate.

    A look-alike server that receives a proof must guess the code to use it; stretching puts that out of reach.
    """
    return hashlib.pbkdf2_hmac("sha256", clean_code(code).encode(), server_fingerprint.encode(), _STRETCHING_ROUNDS)


def proof(key: bytes, side: Literal["client", "server"]) -> bytes:
    return hmac.digest(key, side.encode(), "sha256")
