import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.server.search.recording.fingerprint import ROW_FRAMES, ROW_PEAKS
from humdinger.server.search.recording.landmarks import (
    InvertedIndex,
    build_tables,
    query_landmarks,
    strongest_landmarks,
)
from humdinger.server.search.recording.votes import most_voted, votes_of
from humdinger.server.search.segment import Segment


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(2, 3000))
def test_the_table_gives_exactly_the_frames_of_a_key(row_count):
    rng = np.random.default_rng(row_count)
    rows = rng.integers(2**15, size=(row_count, ROW_PEAKS), dtype=np.uint16)
    segment = Segment.pack([{"peaks": rows}], build_tables)
    table = InvertedIndex.of(segment)
    keys, frames = np.divmod(strongest_landmarks(segment.column("peaks"), 32), 2**32)
    asked = np.concatenate([rng.choice(keys, 20), rng.integers(2**20, size=20), [0, 2**20 - 1]]).astype(np.int32)
    for key in asked:
        votes = votes_of(table, np.array([[key, 7, 3]], np.int32), 1000)
        assert list(votes) == [(frame + 7) << 8 | 3 for frame in sorted(frames[keys == key])]


def test_a_budget_leaves_out_the_commonest_keys():
    rows = np.zeros((500, ROW_PEAKS), np.uint16)
    rows[:400, :2] = 100, 1024 + 110
    rows[400:410, :2] = 900, 20 * 1024 + 910
    table = InvertedIndex.of(Segment.pack([{"peaks": rows}], build_tables))
    landmarks = np.array([[key, 0, 1] for key in np.unique(strongest_landmarks(rows, 32) >> 32)], np.int32)
    assert len(votes_of(table, landmarks, 1000)) > 400
    assert 10 <= len(few := votes_of(table, landmarks, 100)) < 100
    assert (few >> 8).min() >= 399 * ROW_FRAMES


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.integers(1, 300))
def test_the_heaviest_frames_of_the_tracks_in_use_win(seed, count):
    rng, bounds, in_use = np.random.default_rng(seed), np.array([0, 900, 900, 2000, 5000]), np.array([1, 1, 0, 1], bool)
    frames, weights = 3 * rng.choice(2000 * ROW_FRAMES, 200, replace=False), rng.permutation(200) + 1
    allowed = (frames < 900 * ROW_FRAMES) | ((frames >= 2000 * ROW_FRAMES) & (frames < 5000 * ROW_FRAMES))
    won = most_voted(np.tile(frames << 8 | weights, 2), bounds, in_use, count)
    assert sorted(won) == sorted(frames[allowed][np.argsort(-weights[allowed])][:count])


def test_a_lower_rank_limit_keeps_only_the_heavier_pairs():
    rng = np.random.default_rng(0)
    peaks = np.sort(rng.integers(56, size=250))[::-1].copy(), rng.integers(300, size=250), rng.integers(256, size=250)
    few, all_pairs = (query_landmarks(*peaks, rank_limit, 1.0) for rank_limit in (100, 500))
    assert set(map(tuple, few)) < set(map(tuple, all_pairs))
    assert few[:, 2].min() > np.median(all_pairs[:, 2])
