import numpy as np

from humdinger.server.search.melody.parts import pool_repeats
from humdinger.server.search.melody.states import CLASSES


def passage(rng, notes=40):
    return (2 * rng.integers(0, 12, notes)).repeat(5)


def test_repeats_in_any_key_mend_each_other_and_a_passage_heard_once_is_left_alone():
    rng = np.random.default_rng(0)
    verse, bridge = passage(rng), passage(rng, 80)
    truth = np.concatenate([verse, verse, verse, bridge, verse + 4, verse + 4]) % CLASSES
    misheard = np.where(rng.random(len(truth) // 5).repeat(5) < 0.2, (truth + 10) % CLASSES, truth)
    heard = np.eye(CLASSES, dtype=np.float32)[misheard]
    pooled, repeats = pool_repeats(heard)
    assert repeats[300] > 1 and repeats[800] == 0
    wrong = np.flatnonzero(misheard != truth)
    in_verses = wrong[(wrong < 500) | (wrong > 1100)]
    assert pooled[in_verses, truth[in_verses]].mean() > 0.2
    assert np.array_equal(pooled[760:840], heard[760:840])


def test_tracks_too_short_or_silent_to_have_parts_come_back_as_they_are():
    for states in (0, 10, 1000):
        assert np.array_equal(pool_repeats(np.zeros((states, CLASSES), np.float32))[0], np.zeros((states, CLASSES)))
