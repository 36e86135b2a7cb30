"""A live monitor's stream, on clocks that the test sets."""

from types import SimpleNamespace

import numpy as np
import pytest

from humdinger.server.library.problems import Problems
from humdinger.server.personal import history
from humdinger.server.personal.schema import open_personal
from humdinger.server.search.recording import SEARCH
from humdinger.server.session import monitor
from humdinger.shared.features.framing import HOP_S
from humdinger.shared.messages import Features, StartMonitor, Track
from tests.server.search.recording.music import cut, heard, track, view

VERSE = cut(track(0), 0, 20)
PLAYED = np.concatenate([VERSE, cut(track(1), 0, 20)])
# In the library only the repeat has the verse's first seconds, so it is found first.
SONG = np.concatenate([cut(track(9), 0, 6), cut(PLAYED, 6, 40), VERSE])


@pytest.fixture
def state(tmp_path):
    index = SEARCH.open_index([view(song=SONG)])
    snapshot = SimpleNamespace(
        index=lambda _: index,
        track=lambda track_id: Track(id=track_id, path=None, title=track_id),
        copies_of=lambda _: [],
        as_it_is_now=lambda track: track,
        require_tracks=lambda: None,
    )
    return SimpleNamespace(
        snapshot=snapshot,
        history=history.History(open_personal(tmp_path)),
        problems=Problems(),
        relinker=SimpleNamespace(sign=lambda _: None),
    )


@pytest.fixture
def reports(state, monkeypatch):
    def of_one_connection(start_s, end_s, time_of_day=lambda steady_s: 1000 + steady_s):
        """In that part of a play that began when the steady clock read zero."""
        heard_s, plays, peaks = 0, [], heard(cut(PLAYED, start_s, end_s))
        for module in (monitor, history):
            monkeypatch.setattr(module, "steady_s", lambda: start_s + heard_s)
            monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time_of_day(start_s + heard_s)))
        stream = monitor.MonitorStream(state, StartMonitor("kitchen"))
        for heard_s in range(1, end_s - start_s + 1):
            plays += news.plays if (news := stream.update()) else []  # The server also looks between messages.
            stream.push(Features(heard_s, peaks=peaks[peaks["frame"] * HOP_S // 1 == heard_s - 1].tobytes()))
            plays += news.plays if (news := stream.update()) else []
            assert not plays or list(state.history.now_playing) == ["kitchen"]
        return plays + stream.finish().plays

    return of_one_connection


def kept(state):
    return state.history.page(None, 10, None, lambda track: track).plays


@pytest.mark.parametrize("connections", [[(0, 35)], [(0, 5), (20, 35)]], ids=["unbroken", "restarted"])
def test_a_play_first_taken_for_a_repeat_is_one_play_from_the_top(state, reports, connections):
    first, *_, last = (play for span in connections for play in reports(*span))
    assert first.position_s == pytest.approx(40, abs=1) and len(kept(state)) == 1
    for play in (last, *kept(state)):
        assert [play.started_at, play.ended_at, play.position_s] == pytest.approx([1000, 1035, 0], abs=1.1)


@pytest.mark.parametrize("step_s", [3600, -3600])
def test_setting_the_clock_leaves_one_play_and_dates_it_by_the_new_time(state, reports, step_s):
    plays = reports(0, 35, lambda steady_s: 10_000 + steady_s + step_s * (steady_s > 15))
    assert [play.ended for play in plays].count(True) == 1
    (play,) = kept(state)
    assert [play.started_at - step_s, play.ended_at - step_s] == pytest.approx([10_000, 10_035], abs=1.1)


def test_a_history_that_cannot_be_written_is_a_problem_and_the_monitor_is_still_answered(state, reports):
    state.history._rows("PRAGMA query_only = ON")
    assert reports(0, 10)[-1].ended and "check free space" in state.problems.first()
