import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from humdinger.shared.downmix import Downmix

LEFT, RIGHT = np.random.default_rng(0).standard_normal((2, 4096), np.float32)


def test_channels_are_averaged_unless_they_would_cancel():
    for channels, expected in (
        ([LEFT], LEFT),
        ([LEFT, RIGHT], (LEFT + RIGHT) / 2),
        ([LEFT, 0 * LEFT], LEFT / 2),
        ([LEFT, -0.9 * LEFT], 0.95 * LEFT),
        ([LEFT, RIGHT, LEFT], (2 * LEFT + RIGHT) / 3),
    ):
        assert np.allclose(Downmix().push(np.array(channels)), expected, atol=1e-6)


@given(st.lists(st.integers(0, 4096), max_size=8))
def test_the_blocks_make_no_difference(cuts):
    channels, downmix = np.array([LEFT, np.concatenate([RIGHT[:300], -LEFT[300:]])]), Downmix()
    parts = [downmix.push(block) for block in np.split(channels, sorted(cuts), axis=1)]
    assert np.array_equal(np.concatenate(parts), Downmix().push(channels))
