import pytest

from humdinger.server.search import likeness
from humdinger.server.session.requests import answer
from humdinger.server.session.state import AppState
from humdinger.shared import messages as m
from humdinger.shared.errors import RefusedError
from humdinger.shared.settings import Settings
from tests.product import save
from tests.server.library.tools import clip
from tests.server.watching import await_tracks, hum, streamed, taught, watched


@pytest.fixture
def state(tmp_path):
    return AppState(Settings(data=tmp_path), ())


def teach(state, title):
    return streamed(state, m.StartTake(title=title), hum("Greensleeves")).lessons[0]


@pytest.mark.parametrize("is_title", [True, False])
@pytest.mark.parametrize(
    "titles", [("Prelude in C", "Prelude in C#"), ("かき", "かぎ"), ("दिल", "दाल"), ("In B", "In B♭"), ("!!!", "???")]
)
def test_titles_that_differ_by_one_sign_are_two_tunes(state, titles, is_title):
    for kept, forgotten in (titles, titles[::-1]):
        assert [teach(state, title).takes for title in titles] == [1, 1]
        answer(state, m.Forget(forgotten, is_title))
        with pytest.raises(RefusedError):
            answer(state, m.Forget(forgotten, is_title))
        assert [track.title for track in taught(state)] == [kept]
        answer(state, m.Forget(kept, is_title))


def test_of_titles_that_fold_alike_the_exact_one_is_meant(state):
    for title in ("Sí", "Si", "Si!"):
        teach(state, title)
    assert [state.snapshot.resolve(words).title for words in ("sí", "SI", "si!")] == ["Sí", "Si", "Si!"]


def test_case_spacing_and_unicode_form_make_no_new_tune(state):
    titles = ["Gran's Café in F#", " gran\u2019s  CAFE\u0301 in f\u266f"]
    assert [teach(state, title).takes for title in titles] == [1, 2]


def test_teaching_leaves_the_listing_and_the_indexes_as_they_are(state):
    before = state.snapshot
    tune = teach(state, "Mine").track
    assert list(state.snapshot.names.search("mine")) == [tune]
    assert state.snapshot.listing is before.listing
    assert state.snapshot.index(likeness.SEARCH) is before.index(likeness.SEARCH)


def test_forgetting_a_track_that_was_never_taught_spares_one_with_a_longer_title(tmp_path):
    for seed, title in enumerate(("Blue", "Blue in Green")):
        save(tmp_path / f"music/{title}.flac", clip(seed))
    with watched(tmp_path / "data", tmp_path / "music") as state:
        await_tracks(state, 2)
        streamed(state, m.StartTake("blue in green"), hum("Greensleeves"))
        with pytest.raises(RefusedError, match='Nothing has been taught for "blue"'):
            answer(state, m.Forget("blue"))
        assert answer(state, m.Forget("green")).lessons[0].track.title == "Blue in Green"
