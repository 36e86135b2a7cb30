"""A server's state that follows its music folders in this process, and asking it as a client would."""

from contextlib import contextmanager
from functools import cache

import pytest
import soxr

from humdinger.agent.demo import synthesis
from humdinger.server.library import watcher
from humdinger.server.library.indexing import indexer
from humdinger.server.session.handlers import open_stream
from humdinger.server.session.requests import answer
from humdinger.server.session.state import AppState
from humdinger.shared import messages as m
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.stream import FeatureWriter
from humdinger.shared.settings import Settings
from tests.product import TUNE, wait_for
from tests.server.library.tools import InlineWorker


@contextmanager
def watched(data, *folders, rescan_s=0.05):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(indexer, "Worker", InlineWorker)
        patch.setattr(watcher, "Worker", InlineWorker)
        state = AppState(Settings(data=data, rescan_s=rescan_s), folders)
        threads = state.watch_library()
        try:
            yield state
        finally:
            state.stop.set()
            for thread in threads:
                thread.join()


def status(state):
    return answer(state, m.GetStatus())


def await_tracks(state, count):
    wait_for(lambda: status(state).tracks_indexed == status(state).tracks_total == count, f"{count} tracks")


@cache
def hum(title, seed=0):
    """The features of a synthetic hum of one of the demo's tunes."""
    sound = soxr.resample(synthesis.hum(TUNE[title], seed), synthesis.RATE_HZ, RATE_HZ).astype("float32")
    writer = FeatureWriter("hum")
    return writer.message(writer.push(sound))


def streamed(state, start, features):
    stream = open_stream(state, start)
    stream.push(features)
    return stream.finish()


def leader(state, features):
    """The result that is a match for this hum, or None."""
    ranking = streamed(state, m.StartQuery("hum"), features)
    return ranking.results[0] if ranking.verdict == "match" else None


def taught(state):
    return [each.track for each in answer(state, m.GetLessons()).lessons]


def played(state):
    return [each.track for each in answer(state, m.GetHistory()).plays]
