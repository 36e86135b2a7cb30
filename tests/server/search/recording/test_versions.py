import numpy as np
import pytest
import soxr

from humdinger.server.search.recording.copies import copy_lag_s
from humdinger.server.search.recording.versions import VersionFinder
from tests.server.search.recording.music import analysed, cut, silence, track


def peaks(*sounds):
    return analysed(np.concatenate(sounds))["peaks"]


def faster(sound, speed):
    return soxr.resample(sound, speed, 1)


@pytest.fixture(scope="module")
def finder():
    return VersionFinder([peaks(track(seed)) for seed in range(3)])


@pytest.mark.parametrize("speed", [0.92, 0.97, 1, 1.012, 1.08])
def test_an_edit_is_a_version_at_any_speed_up_to_8_percent(finder, speed):
    edit = np.concatenate([cut(track(1), 0, 9), cut(track(1), 17.3, 30)])
    assert finder.versions_of(peaks(faster(edit, speed))) == [1]


@pytest.mark.parametrize(
    "sounds",
    [
        [track(9)],
        [cut(track(1), 0, 7), cut(track(9), 7, 30)],
        [track(7, 90), track(1), track(8, 90)],
        [silence(30)],
        [silence(0)],
    ],
    ids=["another track", "a shared intro", "a long set that has it", "silence", "empty"],
)
def test_these_are_no_versions(finder, sounds):
    assert finder.versions_of(peaks(*sounds)) == []


def test_a_part_that_is_added_for_a_few_seconds_makes_a_version_and_no_copy(finder):
    mix = track(1) + np.concatenate([silence(12), cut(track(9), 0, 5), silence(13)])
    assert finder.versions_of(peaks(mix)) == [1]
    assert copy_lag_s(peaks(mix), peaks(track(1))) is None


def test_a_copy_may_begin_with_any_silence():
    assert copy_lag_s(peaks(track(1)), peaks(silence(25), track(1))) == pytest.approx(25, abs=0.04)
