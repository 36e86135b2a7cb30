import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from humdinger.server.search.melody.windows import LONGEST_REST_STEPS, WINDOW_STEPS, Windower, windows_of
from tests.server.search.melody.tunes import hummed, silence, tune

QUERY = np.concatenate([silence(30), hummed(tune(0), 0, 14), silence(25), hummed(tune(0), 0, 22), silence(3)])


@given(st.lists(st.integers(0, len(QUERY)), max_size=40))
def test_windows_do_not_depend_on_how_the_frames_arrive(cuts):
    windower, latest = Windower(), {}
    for frames in np.split(QUERY, sorted(cuts)):
        windower.push(frames)
        latest |= {window.number: window for window in windower.take()}
    whole = windows_of(QUERY)
    assert [window.is_complete for window in whole] == [True] * 3 + [False]
    for window, expected in zip(latest.values(), whole, strict=True):
        assert window.contour.is_same_as(expected.contour) and np.array_equal(window.steps, expected.steps)


def test_pauses_are_shortened_and_windows_overlap_by_half():
    first, second, *_ = windows_of(QUERY)
    assert abs(first.steps[0] * 0.064 - 30) < 0.2
    assert (first.contour.weights == 0).sum() <= LONGEST_REST_STEPS + 4 and np.diff(first.steps).max() > 350
    assert np.array_equal(first.steps[WINDOW_STEPS // 2 :], second.steps[: WINDOW_STEPS // 2])


def test_a_rest_is_kept_whole_and_a_pause_of_any_length_next_to_not_at_all():
    def steps(pause_s):
        return len(
            windows_of(np.concatenate([hummed(tune(0), 0, 4), silence(pause_s), hummed(tune(1), 0, 4)]))[0].steps
        )

    assert steps(1.024) - steps(0) == 16 and steps(4.096) == steps(40.96) <= steps(0) + 4


def test_silence_after_the_last_note_changes_nothing():
    (early,), (late,) = (windows_of(np.concatenate([hummed(tune(0)), silence(seconds)])) for seconds in (0.5, 40))
    assert early.contour.is_same_as(late.contour) and windows_of(silence(5)) == []
