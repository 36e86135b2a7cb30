"""Clear notes in common are no match, and the demo's sine waves are the salient there are."""

from functools import cache

import pytest
import soxr

from humdinger.agent.demo import synthesis
from humdinger.agent.demo.tunes import TUNES
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.recording import SEARCH
from humdinger.server.session.verdict import MATCH
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import RATE_HZ
from tests.server.search.recording.music import cut, heard, ranking, view
from tests.server.search.recording.test_plays import reports

NUMBERS = range(len(TUNES))


def resampled(sound):
    return soxr.resample(sound, synthesis.RATE_HZ, RATE_HZ)


@cache
def arrangements():
    return {tune.title: cut(resampled(synthesis.arrange(tune, seed)), 0, 20) for seed, tune in enumerate(TUNES)}


@cache
def segment():
    return view(**arrangements()).segment


def library(without=None):
    return SEARCH.open_index(
        [SegmentView(segment(), [None if title == without else title for title in arrangements()])]
    )


@pytest.mark.parametrize("number", NUMBERS)
def test_a_hum_is_at_no_moment_a_recording(number):
    for seed in (1, number + 20):
        query, peaks = library().query(), heard(resampled(synthesis.hum(TUNES[number], seed)), noise=0)
        for start in range(0, len(peaks), 50):
            query.push(FeatureBatch(peaks=peaks[start : start + 50]))
            assert all(candidate.confidence < MATCH for candidate in query.rank(1))


@pytest.mark.parametrize("number", NUMBERS)
def test_the_same_band_playing_another_tune_is_no_match(number):
    title = TUNES[number].title
    assert ranking(library(without=title), heard(cut(arrangements()[title], 3, 13), noise=0))[0].confidence < MATCH


@pytest.mark.parametrize("number", NUMBERS)
def test_the_recording_itself_matches_at_once_however_clear(number):
    title = TUNES[number].title
    leader = ranking(library(), heard(cut(arrangements()[title], 3.01, 5), noise=0))[0]
    assert leader.track_id == title
    assert leader.confidence > 0.99


def test_humming_beside_the_monitor_is_no_play():
    assert reports(heard(*(resampled(synthesis.hum(tune, 1)) for tune in TUNES), noise=0), library()) == []
