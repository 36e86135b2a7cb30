import time

from humdinger.server.personal.history import History
from humdinger.server.personal.schema import open_personal
from humdinger.shared.messages import Play, Track

TRACK = Track(id="a", path="/old.flac", title="A")


def play(started_at, position_s=0.0, agent="kitchen", ended=False):
    return Play(agent, TRACK, 0, 10, position_s, started_at, ended)


def test_pages_run_newest_first_and_follow_a_moved_track(tmp_path):
    history = History(open_personal(tmp_path))
    for number in range(5):
        history.record(play(number, agent=("kitchen", "hall")[number % 2], ended=True), None)
    first = history.page("kitchen", 2, None, lambda track: track)
    rest = history.page("kitchen", 2, first.next, lambda _: Track(id="a", path="/new.flac", title="A"))
    assert [(each.started_at, each.track.path) for each in first.plays + rest.plays] == [
        (4, "/old.flac"),
        (2, "/old.flac"),
        (0, "/new.flac"),
    ]
    assert rest.next is None
    assert (history.clear("hall"), history.clear(None)) == (2, 3)


def test_a_play_carries_on_the_last_unless_it_starts_over(tmp_path):
    history = History(open_personal(tmp_path))
    play_id = history.record(play(1000, 5), None)
    assert history.interrupted(play(1030, 35)) == (play_id, 1000, 5)
    assert history.interrupted(play(1200, 90)) == (play_id, 1000, 5)
    assert history.interrupted(play(1030, 0)) is None
    assert history.interrupted(play(1030, 35, "hall")) is None


def test_a_play_that_was_taken_for_a_repeat_of_its_opening_carries_on_and_is_corrected(tmp_path):
    history = History(open_personal(tmp_path))
    play_id = history.record(play(1000, 43.4), None)
    assert history.interrupted(play(1016, 18)) == (play_id, 1000, 2)
    assert history.interrupted(play(1040, 2)) is None


def test_a_play_that_pauses_early_during_a_break_carries_on(tmp_path):
    history = History(open_personal(tmp_path))
    play_id = history.record(play(1000, 0), None)
    assert history.interrupted(play(1100, 10)) == (play_id, 1000, 0)


def test_a_paused_or_ended_play_is_not_playing(tmp_path):
    history = History(open_personal(tmp_path))
    now = time.time()
    history.note_now_playing(play(now - 100, agent="paused"))
    history.note_now_playing(play(now))
    assert list(history.now_playing) == ["kitchen"]
    history.note_now_playing(play(now, ended=True))
    assert history.now_playing == {}
