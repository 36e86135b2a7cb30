import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from humdinger.server.kernels.parallel import ParallelMap
from humdinger.server.kernels.simd import LANES
from humdinger.server.search import melody
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody import sketch, viterbi
from humdinger.server.search.melody.contour import Contour, trace
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.states import CLASSES, SCORE_GRAIN, packed, unpacked
from humdinger.server.search.segment import Segment
from tests.server.search.melody.tunes import hummed, tune


def reference_score(scores):
    """The best path through (steps, states), which pays to stay in a state or to skip one."""
    count = scores.shape[1]
    moves = np.full((count, count), -np.inf)
    for distance, cost in enumerate((viterbi.TEMPO_COST, 0, viterbi.TEMPO_COST)):
        moves[np.eye(count, k=distance, dtype=bool)] = -cost
    best = scores[0]
    for row in scores[1:]:
        best = row + (best[:, None] + moves).max(axis=0)
    return best.max()


def random_ratios(rng, count):
    cues = {name: rng.integers(0, 16, count, np.int8) for name in ("onsets", "rests", "priors")}
    return {"scores": rng.integers(-26, 30, (count, CLASSES), np.int8)} | cues


def leaders(shelves, contour, count):
    return viterbi.leading_passages(MelodyCorpus(shelves), contour, count, ParallelMap())


@given(st.integers(0, 10_000))
def test_packing_keeps_the_cues_and_rounds_the_scores(seed):
    ratios = random_ratios(np.random.default_rng(seed), 20)
    restored = unpacked(packed(ratios))
    assert np.abs(restored.pop("scores") - ratios["scores"]).max() <= SCORE_GRAIN / 2
    assert all(np.array_equal(values, ratios[name]) for name, values in restored.items())


@given(st.integers(0, 10_000))
def test_the_kernel_agrees_with_a_plain_viterbi_in_every_key_and_across_strips(seed):
    rng = np.random.default_rng(seed)
    count, steps = 150, 8 * sketch.SKETCH_STATES
    ratios = {name: rows.repeat(sketch.SKETCH_STATES, axis=0) for name, rows in random_ratios(rng, count).items()}
    segment = Segment.pack([packed(ratios)], sketch.build_tables)
    contour = Contour(rng.uniform(50, 70, steps), rng.uniform(0, 1, steps), rng.uniform(0, 0.4, steps))
    strips = segment.table("sketch")[sketch.RUN_UP_BLOCKS :].transpose(1, 3, 0, 2)
    table = strips.reshape(sketch.ROWS, -1)[:, :count].astype(int)
    by_key = [reference_score(table[rows].sum(axis=1)) for rows in viterbi.rows_read(contour)]

    (leader,) = leaders([SegmentView(segment, ["only"])], contour, 1)
    assert leader["score_nats"] * sketch.SKETCH_SCORE_PER_NAT == pytest.approx(max(by_key))
    assert by_key[(leader["key"] + round(2 * contour.tuning().mean())) // 2] == pytest.approx(max(by_key))


def test_the_leaders_do_not_depend_on_where_strips_and_jobs_are_cut():
    tracks = {f"{seed:03}": melody.analyse_notes(tune(seed, 300)) for seed in range(40)}
    long = np.concatenate([track["states"] for track in tracks.values()] * 28)
    tracks["long"] = {"states": long[::-1]}
    together = Segment.pack(list(tracks.values()), sketch.build_tables)
    assert len(long) / sketch.SKETCH_STATES > LANES * sketch.BLOCK_STATES * viterbi._JOB_BLOCKS
    apart = [
        SegmentView(Segment.pack([track], sketch.build_tables), [name]) for name, track in reversed(tracks.items())
    ]
    contour = trace(hummed(tune(7, 300), 60, 13, 3, 1.8))
    found = leaders([SegmentView(together, list(tracks))], contour, 3000)
    assert np.array_equal(found, leaders(apart, contour, 3000))
    assert np.array_equal(found[:20], leaders(apart, contour, 20))
