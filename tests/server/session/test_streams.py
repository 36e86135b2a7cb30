"""A live monitor's stream, on a clock that the test sets."""

from types import SimpleNamespace

import numpy as np
import pytest

from humdinger.server.personal.history import History
from humdinger.server.personal.schema import open_personal
from humdinger.server.search.recording import SEARCH
from humdinger.server.session import streams
from humdinger.shared.features.framing import HOP_S
from humdinger.shared.messages import Features, StartMonitor, Track
from tests.server.search.recording.music import cut, heard, track, view

VERSE = cut(track(0), 0, 20)
PLAYED = np.concatenate([VERSE, cut(track(1), 0, 20)])
# In the library only the repeat has the verse's first seconds, so it is found first.
SONG = np.concatenate([cut(track(9), 0, 6), cut(PLAYED, 6, 40), VERSE])


@pytest.fixture
def state(tmp_path):
    snapshot = SimpleNamespace(
        recording=SEARCH.open_index([view(song=SONG)]),
        track=lambda track_id: Track(id=track_id, path=None, title=track_id),
        require_tracks=lambda: None,
    )
    return SimpleNamespace(snapshot=snapshot, history=History(open_personal(tmp_path)))


@pytest.fixture
def monitor(state, monkeypatch):
    def reports(start_s, end_s):
        """Of one connection, in that part of a play that began at 1000."""
        heard_s, plays, peaks = 0, [], heard(cut(PLAYED, start_s, end_s))
        monkeypatch.setattr(streams, "time", SimpleNamespace(time=lambda: 1000 + start_s + heard_s))
        stream = streams.MonitorStream(state, StartMonitor("kitchen"))
        for heard_s in range(1, end_s - start_s + 1):
            stream.push(Features(heard_s, peaks=peaks[peaks["frame"] * HOP_S // 1 == heard_s - 1].tobytes()))
            plays += news.plays if (news := stream.update()) else []
        return plays + stream.finish().plays

    return reports


@pytest.mark.parametrize("connections", [[(0, 35)], [(0, 5), (20, 35)]], ids=["unbroken", "restarted"])
def test_a_play_first_taken_for_a_repeat_is_one_play_from_the_top(state, monitor, connections):
    first, *_, last = (play for span in connections for play in monitor(*span))
    (kept,) = state.history.page(None, 10, None, state.snapshot.track).plays
    assert first.position_s == pytest.approx(40, abs=1)
    for play in (last, kept):
        assert [play.started_at, play.ended_at, play.position_s] == pytest.approx([1000, 1035, 0], abs=1.1)
