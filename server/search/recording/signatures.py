"""A track's signature: a sample of its fingerprint, under a kilobyte, by which another encoding of it is known."""

import numpy as np

from humdinger.server.search.recording import copies
from humdinger.server.search.recording.fingerprint import Rows

VERSION = 1
"""Raised when the fingerprint's peaks change, so that signatures are taken again."""

_SAMPLED_ROW = np.dtype([("row", "<u2"), ("peaks", "<u2", copies.COMPARED_PEAKS)])
_SAMPLED_ROWS = 24
_LEAST_MEAN_SHARE = 0.8


def signature_of(rows: Rows) -> bytes:
    """The strongest peaks of some rows that are spread evenly over the track's sound."""
    sounding = np.flatnonzero(rows[: 2**16, 0])
    sampled = sounding[:: max(1, -(-len(sounding) // _SAMPLED_ROWS))]
    signature = np.zeros(len(sampled), _SAMPLED_ROW)
    signature["row"], signature["peaks"] = sampled, rows[sampled, : copies.COMPARED_PEAKS]
    return signature.tobytes()


def sampled_rows(signature: bytes) -> Rows | None:
    """A signature as a fingerprint whose other rows are silent; None for that of a silent track."""
    sampled = np.frombuffer(signature, _SAMPLED_ROW, len(signature) // _SAMPLED_ROW.itemsize)
    if not sampled["peaks"][:, 0].any():
        return None
    rows = np.zeros((int(sampled["row"].max()) + 1, copies.COMPARED_PEAKS), np.uint16)
    rows[sampled["row"]] = sampled["peaks"]
    rows.flags.writeable = False  # As a segment's rows are, so that the kernels compile once.
    return rows


def has_signature(rows: Rows, sampled: Rows) -> bool:
    """Whether a track has the peaks of `sampled_rows`, give or take a few seconds of lead-in. It may go on longer."""
    shares = copies.shares_found(sampled, rows, copies.likeliest_shift(sampled, rows))
    return bool(shares.mean() >= _LEAST_MEAN_SHARE)
