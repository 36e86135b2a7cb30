import numpy as np
import pytest

from humdinger.server.search.recording import SEARCH
from humdinger.server.search.recording.plays import LONGEST_PAUSE_S, PlayFollower
from humdinger.shared.features.framing import HOP_S
from tests.server.search.recording.music import cut, heard, library, silence, track, view

A, B, UNKNOWN = track(0), track(1), track(9)


def reports(peaks, index=None, batch=70):
    follower, news = PlayFollower(), []
    for start in range(0, len(peaks), batch):
        part = peaks[start : start + batch]
        news += follower.push(index or library(), part, part["frame"][-1] * HOP_S)
    return news + follower.finish()


def assert_plays(news, *expected):
    """Each is a track, a start, an end and a position."""
    last = {play.number: play for play in news}
    assert list(last.values()) == [play for play in news if play.ended]
    assert [play.track_id for play in last.values()] == [play[0] for play in expected]
    for play, (_, *times_s) in zip(last.values(), expected, strict=True):
        assert [play.start_s, play.end_s, play.position_s] == pytest.approx(times_s, abs=1.1)


def test_follows_changes_and_passes_over_unknown_music():
    news = reports(heard(A, cut(B, 15, 25), UNKNOWN, cut(A, 0, 10)))
    assert_plays(news, ("a", 0, 30, 0), ("b", 30, 40, 15), ("a", 70, 80, 0))
    assert news[0].end_s < 3
    assert np.diff([play.end_s for play in news if play.number == 1]).max() < 6


@pytest.mark.parametrize("noise", [0, 0.5], ids=["silent", "noisy"])
def test_paused_and_resumed_is_one_play(noise):
    assert_plays(reports(heard(cut(A, 0, 12), silence(50), cut(A, 12, 30), noise=noise)), ("a", 0, 80, 0))


def test_talk_that_drowns_the_music_does_not_split_it():
    talk = np.concatenate([silence(8), 30 * cut(UNKNOWN, 0, 12), silence(10)])
    assert_plays(reports(heard(A + talk)), ("a", 0, 30, 0))


def test_a_track_played_twice_is_two_plays():
    assert_plays(reports(heard(A, A)), ("a", 0, 30, 0), ("a", 30, 60, 0))
    assert_plays(reports(heard(cut(A, 0, 16), A)), ("a", 0, 16, 0), ("a", 16, 46, 0))


def test_a_track_that_repeats_itself_is_one_play():
    song = np.concatenate([cut(A, 0, 15), cut(B, 0, 5), cut(A, 0, 15), cut(A, 0, 15)])
    assert_plays(reports(heard(song), SEARCH.open_index([view(song=song)])), ("song", 0, 50, 0))


def test_the_size_of_the_batches_does_not_matter():
    peaks = heard(cut(A, 0, 10), B, silence(20), cut(A, 15, 22))
    assert reports(peaks, batch=len(peaks)) == reports(peaks)


def test_the_clock_alone_ends_a_long_pause():
    follower, peaks = PlayFollower(), heard(cut(A, 0, 10))
    follower.push(library(), peaks, 10)
    assert follower.push(library(), peaks[:0], 100) == []
    assert_plays(follower.push(library(), peaks[:0], 20 + LONGEST_PAUSE_S), ("a", 0, 10, 0))
    assert follower.finish() == []


def test_a_play_outlives_its_index_but_not_its_track():
    follower, news = PlayFollower(), []
    indexes = library(), SEARCH.open_index([view(b=B, a=A)]), SEARCH.open_index([view(b=B)])
    for index, part in zip(indexes, np.array_split(heard(A), 3), strict=True):
        news += follower.push(index, part, part["frame"][-1] * HOP_S)
    assert_plays(news, ("a", 0, 20, 0))


def test_works_late_in_a_long_stream():
    peaks = heard(cut(B, 15, 25))
    peaks["frame"] += 4_000_000_000
    assert_plays(reports(peaks), ("b", 4e9 * HOP_S, 4e9 * HOP_S + 10, 15))


def test_a_play_first_taken_for_a_repeat_of_its_opening_is_one_play():
    # In the library only the repeat has the first seconds, so it is found first.
    riff = cut(A, 0, 8)
    opening = np.concatenate([cut(UNKNOWN, 0, 3), cut(riff, 3, 8)])
    index = SEARCH.open_index([view(song=np.concatenate([opening, cut(B, 0, 12), riff, cut(A, 10, 20)]))])
    assert_plays(reports(heard(riff, cut(B, 0, 12)), index), ("song", 0, 20, 0))


def test_a_track_of_two_equal_halves_is_one_play_whichever_is_found_first():
    half = cut(A, 0, 20)
    song = np.concatenate([cut(UNKNOWN, 0, 4), cut(half, 4, 20), half])
    assert_plays(reports(heard(half, half), SEARCH.open_index([view(song=song)])), ("song", 0, 40, 0))
