"""Both kernels of the recurrence, against a plain Viterbi with a full matrix of moves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from humdinger.server.kernels.parallel import ParallelMap
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody import first_pass, sketch, viterbi
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.embedding import DIMENSIONS, VECTOR_SCALE, HumEmbedding
from humdinger.server.search.segment import Segment

CELL = sketch.CELL_STATES


def move_costs(skip_costs, stay_cost, jump_cost):
    """(from, to)"""
    skipped, places = np.cumsum([0, *skip_costs]), np.arange(len(skip_costs))
    costs = np.where(places[:, None] < places, skipped[None, :-1] - skipped[1:, None], np.inf)
    np.fill_diagonal(costs, stay_cost)
    return np.minimum(costs, jump_cost)


def last_scores(similarity, skip_costs, stay_costs, jump_costs):
    best = similarity[0]
    for row, *costs in zip(similarity[1:], stay_costs[1:], jump_costs[1:], strict=True):
        best = row + (best[:, None] - move_costs(skip_costs, *costs)).max(axis=0)
    return best


def unit_vectors(rng, *shape):
    vectors = rng.normal(size=(*shape, DIMENSIONS))
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def random_hum(rng, steps):
    parts = unit_vectors(rng, steps) * rng.random((steps, 1)), rng.uniform(0, 0.3, steps), rng.uniform(0.1, 1, steps)
    return HumEmbedding(*(part.astype(np.float32) for part in parts))


def random_track(rng, count):
    return (
        np.rint(np.column_stack([VECTOR_SCALE * unit_vectors(rng, count), rng.uniform(0, 40, count)]))
        .clip(-127, 127)
        .astype(np.int8)
    )


def packed(*embeddings):
    return Segment.pack([{"embedding": each} for each in embeddings], sketch.build_tables)


@given(st.integers(0, 10_000), st.integers(1, 20), st.integers(1, 30))
def test_the_score_is_that_of_the_best_path_and_the_backtrace_earns_it(seed, steps, states):
    rng = np.random.default_rng(seed)
    hum, best = random_hum(rng, steps), np.empty((steps, states, viterbi.LANES), np.float32)
    passages = np.dstack([unit_vectors(rng, viterbi.LANES, states), rng.uniform(0, 0.3, (viterbi.LANES, states))])
    group = np.ascontiguousarray(passages.transpose(1, 2, 0), np.float32)
    scores = viterbi.forward(hum, group, best)
    for lane in (0, 17, viterbi.LANES - 1):
        similarity, skip_costs = hum.vectors @ passages[lane, :, :-1].T, passages[lane, :, -1]
        assert scores[lane] == pytest.approx(last_scores(similarity, skip_costs, *hum[1:]).max(), abs=1e-4)
        path = viterbi.backtrace(hum, group, best, lane)[:, 0]
        paid = [move_costs(skip_costs, hum[1][t], hum[2][t])[path[t - 1], path[t]] for t in range(1, steps)]
        assert similarity[np.arange(steps), path].sum() - sum(paid) == pytest.approx(scores[lane], abs=1e-4)


@pytest.mark.parametrize("tracks", [1, 7, 90, 400], ids="{} tracks".format)
def test_the_first_pass_is_that_recurrence_in_whole_numbers_also_across_strips(tracks):
    rng = np.random.default_rng(tracks)
    segment = packed(*(random_track(rng, rng.integers(0, 150)) for _ in range(tracks)), random_track(rng, 99))
    table, bounds, hum = segment.table("sketch"), segment.table("cell_bounds"), first_pass.rounded(random_hum(rng, 12))
    scores = first_pass.cell_scores(table, bounds, hum)
    chain = table[1:].transpose(2, 0, 1).reshape(-1, sketch.ROWS).astype(int)
    signed = np.column_stack([chain[:, :-1], -chain[:, :-1], np.zeros(len(chain))])
    similarity = signed[:, hum.rows // table.shape[2]].sum(axis=2).T
    for first, end in zip(bounds[-12:-1], bounds[-11:] if tracks > 10 else bounds[1:], strict=True):
        if end > first:
            states = slice(CELL * first, CELL * end)
            expected = last_scores(similarity[:, states], chain[states, -1], hum.stay_costs, [np.inf] * 12)
            assert scores[first:end].tolist() == expected.reshape(-1, CELL).max(axis=1).tolist()


def test_the_first_pass_finds_a_planted_passage_however_the_tracks_are_grouped():
    rng = np.random.default_rng(0)
    tracks = {f"{number:03}": random_track(rng, 300) for number in range(200)}
    hum = random_hum(rng, 40)._replace(vectors=(tracks["077"][130:170, :-1] / VECTOR_SCALE).astype(np.float32))

    def leaders(*groups):
        corpus = MelodyCorpus([SegmentView(packed(*map(tracks.get, group)), group) for group in groups])
        return np.transpose(first_pass.leading_cells(corpus, hum, 20, ParallelMap(2))).tolist()

    names = list(tracks)
    found = leaders(names)
    assert found[0] == [77, pytest.approx(170, abs=16)] and len(found) == 20
    assert found == leaders(names[:50:-1], names[:50], names[50:51])
