import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from hypothesis import given
from hypothesis import strategies as st

from humdinger.server.melody import viterbi
from humdinger.server.melody.contour import Contour
from humdinger.server.melody.states import CLASSES
from humdinger.server.search import Shelf
from humdinger.server.segment import Segment


class GivenScores(BaseHMM):
    def _compute_log_likelihood(self, scores):
        return scores


def reference_score(scores, unit=64):
    """The best path by hmmlearn. Each state has a twin for staying, and a sink takes the spare probability."""
    steps, count = scores.shape
    costly = np.exp(-viterbi.TEMPO_COST / unit)
    onward = np.eye(count, k=1) + costly * np.eye(count, k=2)
    moves = np.pad(np.block([[onward, costly * np.eye(count)], [onward, np.zeros((count, count))]]) / 3, (0, 1))
    moves[:, -1] = 1 - moves.sum(axis=1)
    hmm = GivenScores(len(moves))
    hmm.transmat_, hmm.startprob_ = moves, np.pad(np.full(count, 1 / count), (0, count + 1))
    emissions = np.column_stack([scores / unit, scores / unit, np.full(steps, -1e6)])
    return unit * (hmm.decode(emissions)[0] + np.log(count) + (steps - 1) * np.log(3))


@given(st.integers(0, 10_000), st.integers(0, 12))
def test_the_streaming_kernel_agrees_with_hmmlearn_in_every_key(seed, cut):
    rng = np.random.default_rng(seed)
    coarse, onsets = rng.integers(-25, 30, (20, CLASSES), np.int8), rng.integers(-9, 9, 20, np.int8)
    coarse[:2] = -128  # The first states can be entered only from a barrier.
    track = {"scores": coarse.repeat(2, axis=0), "onsets": onsets.repeat(2)}
    classes, weights, attacks = rng.integers(0, CLASSES, 12), rng.integers(2, 5, 12), rng.integers(0, 2, 12)
    contour = Contour(60 + classes / 2, weights / 4, attacks.astype(float))
    search = viterbi.Viterbi(viterbi.Lattice([Shelf(Segment.pack([track], viterbi.build_tables), ["only"])]))
    search.advance(contour[:cut])
    search.advance(contour[cut:])

    rhythm = viterbi.ONSET_WEIGHT * attacks[:, None] * onsets
    by_key = [
        reference_score(weights[:, None] * coarse.T[(classes + key) % CLASSES] + rhythm) for key in range(CLASSES)
    ]
    leader = search.leaders(1)
    assert leader.scores[0] == pytest.approx(max(by_key))
    assert by_key[leader.keys[0]] == pytest.approx(max(by_key))
