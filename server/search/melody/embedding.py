"""The encoder: a key-free vector for each 256 ms of a hum or of a track, with its costs in the recurrence.

Both sides are first rows of pitch classes. Each row is correlated, around the octave, with the stretches before and
after it. That leaves only intervals, so no key has to be searched, and a drifting key costs little.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.melody.inference import load_network
from humdinger.server.search.melody.contour import Contour
from humdinger.server.search.melody.states import CLASSES, SCORE_PER_NAT, spread, unpacked
from humdinger.server.search.segment import Arrays
from humdinger.shared.features.framing import Floats

NETWORK_PATH = Path(__file__).with_name("encoder.onnx")
STRIDE = 4
"""So many states of a track, or steps of a hum, make one vector."""
DIMENSIONS = 32
WEIGHT, COST, JUMP_COST = range(DIMENSIONS, DIMENSIONS + 3)
"""The network's outputs after the unit vector. `COST` is of staying for a hum, and of being skipped for a track."""
VECTOR_SCALE, COST_SCALE = 200, 64
"""A track's vectors and costs are stored as bytes, in these fractions of one."""

_AFTER = [(1, 1), (2, 3), (4, 6), (7, 10), (11, 16), (17, 26), (27, 44)]
_SPANS = np.array([(0, 0), (-40, 40), *_AFTER, *((-last, -first) for first, last in _AFTER)])
_CUES = ("voicing", "onset", "is_track", "is_present")
FEATURES = (*(f"{CLASSES} intervals to rows {first}..{last}" for first, last in _SPANS), *_CUES)
CHANNELS = CLASSES * len(_SPANS) + len(_CUES)

_MARGIN_ROWS = 96  # More than the network sees to either side.
_PIECE_ROWS = 4096


class HumEmbedding(NamedTuple):
    """For each step of 256 ms: a vector whose length is the step's weight, and the costs of staying and of jumping."""

    vectors: Floats
    stay_costs: Floats
    jump_costs: Floats


def embed_hum(contour: Contour) -> HumEmbedding:
    """The embedding of a contour, with one step for each `STRIDE` of its own or part of that."""
    output = _encode(hum_rows(contour))
    return HumEmbedding(
        output[:, :WEIGHT] * output[:, WEIGHT, None], output[:, COST].copy(), output[:, JUMP_COST].copy()
    )


def with_embedding(track: Arrays) -> Arrays:
    """A track's `states`, and their `embedding`: (states / `STRIDE`, `DIMENSIONS` + 1) bytes, the last a skip cost."""
    output = _encode(track_rows(track["states"]))
    scaled = np.column_stack([VECTOR_SCALE * output[:, :WEIGHT], COST_SCALE * output[:, COST]])
    return {"states": track["states"], "embedding": np.rint(scaled).clip(-127, 127).astype(np.int8)}


def hum_rows(contour: Contour) -> Floats:
    """(steps, `CLASSES` + cues): the weight of each pitch class, and then the cues."""
    cues = np.broadcast_arrays(contour.weights, contour.onsets, 0, 1)
    return np.column_stack([spread(contour.midi, contour.weights), *cues]).astype(np.float32)


def track_rows(states: NDArray[np.int8]) -> Floats:
    """The same for stored states. Their likelihood ratios are blurred for a hum's errors, so they are squared."""
    ratios = {name: values / np.float32(SCORE_PER_NAT) for name, values in unpacked({"states": states}).items()}
    cues = np.broadcast_arrays(1 - ratios["rests"], ratios["onsets"], 1, 1)
    return np.column_stack([np.exp(2 * ratios["scores"]) / 80, *cues]).astype(np.float32)


@kernel
def interval_features(rows: Floats) -> Floats:
    """The network's input, (rows, `CHANNELS`): each row's circular cross-correlation with each span, and its cues."""
    sums = np.zeros((len(rows) + 1, CLASSES), np.float32)
    for row in range(len(rows)):
        for pitch in range(CLASSES):
            sums[row + 1, pitch] = sums[row, pitch] + rows[row, pitch]
    features = np.zeros((len(rows), CHANNELS), np.float32)
    around = np.empty(2 * CLASSES * len(_SPANS), np.float32)  # Twice, so that no index has to wrap.
    for row in range(len(rows)):
        for span in range(len(_SPANS)):
            first, end = (
                min(max(row + _SPANS[span, 0], 0), len(rows)),
                min(max(row + _SPANS[span, 1] + 1, 0), len(rows)),
            )
            total = np.float32(0.5)  # So that a span of silence stays near zero.
            for pitch in range(CLASSES):
                total += sums[end, pitch] - sums[first, pitch]
            for pitch in range(CLASSES):
                share = (sums[end, pitch] - sums[first, pitch]) * (np.float32(1) / total)
                around[pitch * len(_SPANS) + span] = around[(pitch + CLASSES) * len(_SPANS) + span] = share
        out = features[row]
        for pitch in range(CLASSES):
            weight = rows[row, pitch]
            if weight > 0.002:  # Most classes have next to nothing.
                turned = around[pitch * len(_SPANS) :]
                for channel in range(CLASSES * len(_SPANS)):
                    out[channel] += weight * turned[channel]
    features[:, CLASSES * len(_SPANS) :] = rows[:, CLASSES:]
    return features


def _encode(rows: Floats) -> Floats:
    """In overlapping pieces, so that a long track takes little memory."""
    network, pieces = load_network(NETWORK_PATH), [np.zeros((0, JUMP_COST + 1), np.float32)]
    padded = np.pad(rows, ((0, -len(rows) % STRIDE + 8 * STRIDE), (0, 0)))
    for start in range(0, len(rows), _PIECE_ROWS):
        first = max(0, start - _MARGIN_ROWS)
        output = network(interval_features(padded[first : start + _PIECE_ROWS + _MARGIN_ROWS]))
        pieces.append(output[(start - first) // STRIDE :][: _PIECE_ROWS // STRIDE])
    return np.concatenate(pieces)[: -(-len(rows) // STRIDE)]
