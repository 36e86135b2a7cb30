import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from humdinger.server.search import melody
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody import MelodyIndex, teaching
from humdinger.server.search.segment import Segment
from humdinger.server.session.verdict import MATCH, UNSURE
from humdinger.shared.features.pitch import PITCH
from tests.server.search.melody.tunes import hummed, ranked, silence, tune, view


@pytest.fixture(scope="module")
def index():
    return MelodyIndex([view(range(60))])


@given(st.integers(0, 59), st.floats(0, 12), st.floats(-14, 20), st.floats(0.55, 2))
def test_a_hum_is_found_from_any_point_in_any_key_and_tempo(index, seed, start_s, semitones, tempo):
    leader = ranked(index, hummed(tune(seed), start_s, 9, semitones, tempo))[0]
    assert leader.track_id == str(seed)
    assert leader.position_s == pytest.approx(start_s, abs=0.6)


@given(st.lists(st.integers(0, 900), max_size=8), st.integers(0, 59))
def test_the_ranking_depends_neither_on_the_batches_nor_on_the_segments(index, cuts, seed):
    frames = np.concatenate([silence(5), hummed(tune(seed), 1, 14), silence(3), hummed(tune(seed), 20, 5)])
    regrouped = MelodyIndex([view(range(59, 30, -1)), view(range(31))])
    assert ranked(regrouped, *np.split(frames, sorted(cuts))) == ranked(index, frames)


def test_a_false_start_a_long_pause_and_a_drifting_key_do_not_lose_the_tune(index):
    frames = np.concatenate(
        [hummed(tune(7), 0, 2), silence(0.6), hummed(tune(7), 0, 7), silence(20), hummed(tune(7), 15, 8)]
    )
    frames["cents"] += np.linspace(0, 500, len(frames)).astype(np.uint16)
    leader = ranked(index, frames)[0]
    assert leader.track_id == "7" and leader.confidence > MATCH


def test_bars_that_are_left_out_and_talk_before_the_hum_do_not_lose_the_tune(index):
    spaced = tune(70)
    for edge in ("start_s", "end_s"):
        spaced[edge] += 3 * (np.arange(len(spaced)) // 7)
    segment = Segment.pack([melody.analyse_notes(spaced)], melody.SEARCH.build_tables)
    talk = hummed(tune(0), 0, 25)
    talk["cents"] = 5000 + 400 * np.sin(np.random.default_rng(0).uniform(0.1, 0.9, len(talk)).cumsum())
    frames = np.concatenate([talk, silence(1), hummed(tune(70)[14:], tune(70)[14]["start_s"], 9)])
    leader = ranked(MelodyIndex([SegmentView(segment, ["spaced"]), view(range(30))]), frames)[0]
    assert leader.track_id == "spaced" and leader.confidence > MATCH
    assert leader.passage_s == pytest.approx(spaced[14]["start_s"], abs=1)


def test_the_position_counts_the_silence_before_the_hum_and_the_passage_does_not(index):
    leader = ranked(index, silence(6), hummed(tune(9), 15))[0]
    assert [leader.position_s, leader.passage_s] == pytest.approx([9, 15], abs=0.5)


def test_a_long_perfect_hum_of_quick_notes_does_not_overflow():
    quick = tune(1, 400)
    quick["start_s"] /= 2
    quick["end_s"] /= 2
    segment = Segment.pack([melody.analyse_notes(quick)], melody.SEARCH.build_tables)
    leader = ranked(MelodyIndex([SegmentView(segment, ["quick"]), view(range(2, 20))]), hummed(quick, 3, 60))[0]
    assert (leader.track_id, leader.position_s) == ("quick", pytest.approx(3, abs=0.3))


def test_a_held_note_and_tunes_that_are_not_there_name_nothing(index):
    held = hummed(tune(0))
    held["cents"] = 5700
    assert ranked(index, held)[0].confidence < UNSURE
    assert all(ranked(index, hummed(tune(seed)))[0].confidence < MATCH for seed in range(100, 120))
    assert ranked(index, silence(8)) == []


@given(st.integers(1, 6), st.floats(2, 20), st.integers(0, 700))
def test_one_or_two_steady_tones_name_nothing_even_among_a_few_tracks(tracks, seconds, step_cents):
    tones = hummed(tune(0), seconds=seconds)
    tones["voicing"], tones["energy"] = 200, 200
    tones["cents"] = 5700 + step_cents * (np.arange(len(tones)) > len(tones) / 2)
    assert ranked(MelodyIndex([view(range(tracks))]), tones)[0].confidence < UNSURE


def test_a_slot_that_is_passed_over_is_never_ranked():
    segment = view([0, 1, 2]).segment
    assert {
        candidate.track_id
        for candidate in ranked(MelodyIndex([SegmentView(segment, ["0", None, "2"])]), hummed(tune(1)))
    } == {"0", "2"}


@given(st.binary(min_size=0, max_size=1200))
def test_any_frames_give_a_sound_ranking(index, data):
    ranking = ranked(index, np.frombuffer(data[: len(data) // 4 * 4] * 3, PITCH))
    assert all(candidate.position_s >= 0 for candidate in ranking)
    assert 0 <= sum(candidate.confidence for candidate in ranking) <= 1 + 1e-9


@pytest.mark.parametrize("pool", sorted({False, teaching.CAN_POOL}))
def test_each_take_has_a_model_and_those_of_one_passage_are_pooled_too(index, pool):
    takes = [hummed(tune(500), 0, 8, semitones, tempo) for semitones, tempo in ((0, 1), (3.5, 0.9), (-7, 0.95))]
    models = teaching.train([*takes, hummed(tune(500), 20)], pool)
    assert len(models) == 4 + pool
    taught = index.with_taught([("new", model) for model in models])
    assert [ranked(taught, hummed(tune(500), start_s, 6, 2))[0].track_id for start_s in (1, 21)] == ["new", "new"]


def test_a_taught_hum_of_a_track_keeps_the_position_in_the_track(index):
    take = hummed(tune(3), 10)
    leader = ranked(index.with_taught([("3", model) for model in teaching.train([take])]), take)[0]
    assert (leader.track_id, leader.position_s) == ("3", pytest.approx(10, abs=0.3))


def test_a_tiny_library_can_match_but_not_by_a_poor_fit_that_leads_poorer_ones():
    assert ranked(MelodyIndex([view([4])]), hummed(tune(4)))[0].confidence > MATCH
    for seed in range(100, 110):
        quick = hummed(tune(seed, 160), tempo=2.5)
        assert ranked(MelodyIndex([view(range(6))]), quick)[0].confidence < MATCH
