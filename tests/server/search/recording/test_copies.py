import numpy as np
import pytest

from humdinger.server.search.recording import SEARCH
from tests.server.search.recording.music import analysed, cut, library, silence, track, view

HISS = np.random.default_rng(0).normal(0, 1e-4, len(track(0))).astype(np.float32)


@pytest.mark.parametrize("lead_in_s", [0, 0.016, 2.37])
def test_gain_hiss_and_lead_in_make_no_difference(lead_in_s):
    copy = np.concatenate([cut(HISS, 0, lead_in_s), track(1) / 10 + HISS])
    assert library().copies_of(analysed(copy)) == ["b"]


@pytest.mark.parametrize(
    "sound",
    [
        cut(track(1), 0, 18),
        np.concatenate([cut(track(1), 0, 18), cut(track(9), 18, 30)]),
        np.concatenate([track(1), track(9)]),
        track(1) + track(9),
        silence(30),
        silence(0),
    ],
    ids=["excerpt", "shared intro", "medley", "overdub", "silence", "empty"],
)
def test_relatives_are_no_copies(sound):
    assert library().copies_of(analysed(sound)) == []


def test_all_copies_are_named_in_order():
    index = SEARCH.open_index([view(z=track(0), b=track(1)), view(a=track(0) / 3)])
    assert index.copies_of(analysed(track(0))) == ["a", "z"]
