"""A library many times as long as the real records, for finding the rare wrong passages that fit very well."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np

from humdinger.server.search.melody.states import CLASSES, packed, unpacked
from humdinger.server.training.matcher.material import States

_SPEEDS = (1, 0.7, 1.4, 0.85)


def inverted(states: States) -> States:
    """The melody upside down."""
    ratios = unpacked({"states": states})
    return packed({**ratios, "scores": ratios["scores"][:, -np.arange(CLASSES)]})["states"]


def rival_records(records: Sequence[tuple[str, States]], times: int) -> Iterator[tuple[str, States]]:
    """The records, and then each backwards, upside down and at other speeds: up to 16 `times` as many in all."""
    for number, (speed, is_inverted, direction) in enumerate(islice(product(_SPEEDS, (False, True), (1, -1)), times)):
        for name, states in records:
            varied = states[np.arange(0, len(states), speed).astype(int)[::direction]]
            yield f"{name}/{number}", inverted(varied) if is_inverted else varied


def record_name(rival_name: str) -> str:
    """The name of the record that a rival was made from."""
    return rival_name.partition("/")[0]
