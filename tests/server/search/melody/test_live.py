import threading
from concurrent.futures import CancelledError
from contextlib import contextmanager

import numpy as np
import pytest

from humdinger.server.kernels.parallel import CORES, ParallelMap
from humdinger.server.search.melody import MelodyIndex, live
from humdinger.server.session.verdict import MATCH
from humdinger.shared.features.batch import FeatureBatch
from tests.product import wait_for
from tests.server.search.melody.tunes import hummed, ranked, silence, tune, view


@pytest.fixture(scope="module")
def index():
    """Ten times as many passages as the first pass hands on."""
    return MelodyIndex([view(range(first, first + 300)) for first in (0, 300)])


@contextmanager
def background_busy():
    free = threading.Event()
    for _ in range(CORES):
        live._background.submit(free.wait)
    try:
        yield
    finally:
        free.set()


def hum_live(query, frames):
    rankings = []
    for batch in np.array_split(frames, len(frames) // 4):
        query.push(FeatureBatch(pitch=batch))
        rankings.append(query.rank(5, interim=True))
    return rankings


@pytest.mark.parametrize("seed", [5, 299, 300, 599])
def test_the_final_ranking_does_not_depend_on_the_interim_ones(index, seed):
    frames, query = hummed(tune(seed), 4, 16, 2.5, 1.2), index.query()
    hum_live(query, frames)
    assert query.rank(5) == ranked(index, frames)
    assert query.rank(1)[0].track_id == str(seed)


def test_interim_rankings_catch_up_in_a_rest(index):
    frames, query = np.concatenate([hummed(tune(77), 3), silence(1)]), index.query()
    hum_live(query, frames)
    wait_for(lambda: query.rank(5, interim=True) == ranked(index, frames), "the search in the background")


def test_a_busy_server_follows_its_leaders_but_is_not_sure_without_a_search(index):
    frames, query = hummed(tune(123), 6), index.query()
    with background_busy():
        query.push(FeatureBatch(pitch=frames[:120]))
        early = query.rank(40, interim=True)
        assert "123" in [each.track_id for each in early] and early[0].confidence < MATCH
        leader = hum_live(query, frames[120:])[-1][0]
        assert (leader.track_id, leader.position_s) == ("123", pytest.approx(6, abs=0.3))
        assert 0.5 < leader.confidence < MATCH
        assert query.rank(1)[0].confidence > MATCH


def test_a_parallel_map_does_each_job_once_and_stops_when_cancelled():
    assert sorted(job for jobs in ParallelMap(2).run(list, range(1000)) for job in jobs) == list(range(1000))
    parallel, done = ParallelMap(1), []

    def work(jobs):
        for job in jobs:
            done.append(job)
            parallel.cancel()

    with pytest.raises(CancelledError):
        parallel.run(work, range(5))
    assert done == [0]
