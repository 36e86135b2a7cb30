import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.recording import SEARCH, tracking
from humdinger.server.search.recording.confidence import confidence
from humdinger.server.search.recording.plays import PlayFollower
from humdinger.server.search.recording.vote_budget import vote_budget
from humdinger.server.search.segment import Segment
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import HOP_S, RATE_HZ
from humdinger.shared.features.peaks import PEAK
from tests.server.search.recording.music import cut, heard, library, ranking, silence, track, view


@pytest.mark.parametrize("speed", [1.0, 0.96, 0.987, 1.04])
def test_names_the_track_and_the_position(speed):
    leader = ranking(library(), heard(soxr.resample(cut(track(1), 11.3, 17), RATE_HZ * speed, RATE_HZ)))[0]
    assert leader.track_id == "b"
    assert leader.confidence > 0.99
    assert leader.position_s == pytest.approx(11.3, abs=0.1)


@pytest.mark.parametrize("sound", [track(9), silence(20)], ids=["other music", "noise"])
def test_lists_unlikely_candidates_for_what_it_does_not_know(sound):
    candidates = ranking(library(), heard(sound))
    assert candidates
    assert sum(candidate.confidence for candidate in candidates) < 0.5


def test_evidence_adds_up_beyond_the_window():
    query, runs = library().query(), []
    for part in np.array_split(heard(track(0)), 3):
        query.push(FeatureBatch(peaks=part))
        runs.append(query.track_scores()[0][1].z_score)
    assert runs[2] > 1.1 * runs[1] > 1.3 * runs[0]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 1200), max_size=30), st.booleans())
def test_batches_and_earlier_rankings_do_not_matter(cuts, is_clear_sound):
    peaks = heard(cut(track(2), 3, 6), silence(20), cut(track(2), 26, 30), noise=0)
    query, whole = library().query(is_clear_sound), library().query(is_clear_sound)
    whole.push(FeatureBatch(peaks=peaks))
    for batch in np.split(peaks, sorted(cuts)):
        query.push(FeatureBatch(peaks=batch))
        query.rank(3)
    assert query.rank(5) == whole.rank(5)


@pytest.mark.parametrize("hours", [1, 150, 1300])
@pytest.mark.parametrize(("speed", "is_clear_sound"), [(1.0, False), (1.0, True), (1.02, False)])
def test_the_vote_budget_of_any_size_of_library_finds_a_track(monkeypatch, hours, speed, is_clear_sound):
    monkeypatch.setattr(tracking, "vote_budget", lambda _, is_clear: vote_budget(hours * 3600 / HOP_S, is_clear))
    query = library().query(is_clear_sound)
    query.push(FeatureBatch(peaks=heard(soxr.resample(cut(track(1), 11, 17), RATE_HZ * speed, RATE_HZ))))
    (leader,) = query.rank(1)
    assert (leader.track_id, leader.confidence > 0.99) == ("b", True)


def test_a_query_rests_until_it_is_ranked_or_much_is_waiting():
    index, peaks = SEARCH.open_index([view(a=track(0))]), heard(track(0), track(1), track(9))
    query = index.query()
    query.push(FeatureBatch(peaks=peaks[:2000]))
    assert "segments" not in vars(index.library)
    query.push(FeatureBatch(peaks=peaks[2000:]))
    assert "segments" in vars(index.library)
    assert query.rank(1) == ranking(index, peaks)[:1]


def test_a_shared_passage_has_one_sure_leader_whatever_the_order():
    peaks = heard(cut(track(0), 2, 8))
    for sounds in (
        {"album": track(0), "edit": cut(track(0), 0, 15)},
        {"edit": cut(track(0), 0, 15), "album": track(0)},
    ):
        first, second = ranking(SEARCH.open_index([view(**sounds)]), peaks)
        assert first.track_id == "album"
        assert first.confidence > 0.99 > 0.01 > second.confidence


def test_a_stored_segment_answers_and_passes_over_unused_slots(tmp_path):
    view(a=track(0), empty=silence(0), b=track(1)).segment.save(tmp_path / "segment")
    index = SEARCH.open_index([SegmentView(Segment.open(tmp_path / "segment"), [None, "empty", "b"])])
    assert ranking(index, heard(cut(track(1), 0, 4)))[0].confidence > 0.99
    assert "a" not in {candidate.track_id for candidate in ranking(index, heard(cut(track(0), 0, 4)))}


def test_nothing_heard_or_nothing_indexed_gives_no_candidates():
    query = library().query()
    query.push(FeatureBatch())
    assert query.rank(5) == []
    assert ranking(SEARCH.open_index([]), heard(track(0))) == []
    assert ranking(SEARCH.open_index([view(empty=silence(0))]), heard(track(0))) == []


def test_the_same_evidence_is_worth_less_in_a_larger_library_or_a_longer_search():
    assert confidence(5, 10**5, 5) > confidence(5, 10**8, 5) > confidence(5, 10**8, 500)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**32 - 1), st.sampled_from([1, 40, 3000, 2**32]), st.sampled_from([1, 1024, 2**16]), st.booleans()
)
def test_any_bytes_are_safe(seed, frames, frequencies, in_order):
    rng = np.random.default_rng(seed)
    peaks = np.frombuffer(rng.bytes(rng.integers(600) * PEAK.itemsize), PEAK).copy()
    peaks["frame"] = (seed + rng.integers(frames, size=len(peaks))) % 2**32
    peaks["frequency"] = (1023 + rng.integers(frequencies, size=len(peaks))) % max(frequencies, 1024)
    if in_order:
        peaks.sort(order="frame")
    assert all(0 <= candidate.confidence < 0.9 for candidate in ranking(library(), peaks))
    assert PlayFollower().push(library(), peaks, 10.0) == []
