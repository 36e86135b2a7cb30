"""Searching by words, and naming a track by them."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from humdinger.server.library.storage import word_index
from humdinger.server.session.requests import answer
from humdinger.shared import messages as m
from humdinger.shared.errors import ChoiceError, RefusedError
from humdinger.shared.messages import Tags
from tests.server.library.made_up import MadeUpFile, made_up_state

FILES = [
    *(MadeUpFile(Tags(f"Remember Me {number}", "A Remnant")) for number in range(230)),
    MadeUpFile(Tags("Losing My Religion", "R.E.M.", "Out of Time", year=1991, genre="Alternative Rock")),
    MadeUpFile(Tags("Angie", "The Rolling Stones")),
    MadeUpFile(Tags("Onerous", "Abe")),
    MadeUpFile(Tags("One Tree Hill", "U2", "The Joshua Tree")),
    MadeUpFile(Tags("One", "U2", "Achtung Baby")),
    MadeUpFile(Tags("Heart of Hearts", "!!!")),
    MadeUpFile(Tags("Perfect", "Ed Sheeran", "÷")),
    MadeUpFile(Tags("Photograph", "Ed Sheeran", "x")),
    MadeUpFile(Tags("Thunderstruck", "AC/DC")),
    MadeUpFile(Tags("Eple", "Røyksopp")),
    MadeUpFile(Tags("America", "Simon & Garfunkel"), "Let us be lovers\nwe'll marry our fortunes together"),
    MadeUpFile(Tags("Lovers", "Together"), "be it us, or let it be"),
    MadeUpFile(Tags("Misirlou", "Dick Dale", "Pulp Fiction", album_artist="Original Soundtrack")),
    MadeUpFile(Tags("Группа крови", "Кино")),
    MadeUpFile(Tags("春の小川", "谷の楽団"), "さらさら行くよ"),
    MadeUpFile(Tags("Prelude in C#")),
    MadeUpFile(Tags("Prelude in C")),
    MadeUpFile(Tags("Help!", "The Beatles")),
    MadeUpFile(Tags("Don't Stop", "Fleetwood Mac")),
    MadeUpFile(Tags("Zebra", "Band", "First Album", track_number=1, disc_number=2)),
    MadeUpFile(Tags("Hit", "Band", "First Album", track_number=10, disc_number=1), track_id="hit"),
    MadeUpFile(Tags("Opener", "Band", "First Album", track_number=2, disc_number=1)),
    MadeUpFile(Tags("Hit (Remastered)", "Band", "Best Of"), track_id="hit"),
]


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return made_up_state(tmp_path_factory.mktemp("words"), FILES)


def titles(state, words):
    return [each.title for each in answer(state, m.SearchTracks(words)).results]


@pytest.mark.parametrize(
    ("typings", "expected"),
    [
        (["R.E.M.", "r.e.m", "R E M losing", "rem 1991", "alternative"], ["Losing My Religion"]),
        (["one"], ["One", "One Tree Hill", "Onerous", "Angie"]),
        (["u2 one", "One - U2"], ["One", "One Tree Hill"]),
        (["!!!"], ["Heart of Hearts"]),
        (["÷", "sheeran ÷"], ["Perfect"]),
        (["acdc", "AC/DC", "ac dc", "ac-dc", "struck"], ["Thunderstruck"]),
        (["royksopp", "Röyksopp", "RØYK"], ["Eple"]),
        (["simon and garfunkel", "garfunkel & simon", "simon garfunkel", "simon, garf"], ["America"]),
        (["original soundtrack"], ["Misirlou"]),
        (["кино", "kino", "gruppa krovi", "кров"], ["Группа крови"]),
        (["小川", "楽団 春", "xiaochuan", "行くよ"], ["春の小川"]),
        (["prelude in c"], ["Prelude in C", "Prelude in C#"]),
        (["prelude c#", "prelude in C\u266f"], ["Prelude in C#"]),
        (["help", "help !"], ["Help!"]),
        (["dont stop", "Don\u2019t"], ["Don't Stop"]),
        (["we'll marry our fortunes", "fortunes garfunkel"], ["America"]),
        (["let us be"], ["America"]),
        (["be us let", "be us let !"], ["America", "Lovers"]),
        (["lovers"], ["Lovers", "America"]),
        (["first album"], ["Opener", "Hit", "Zebra"]),
        (["best of", "remastered"], ["Hit (Remastered)"]),
        (["", "  ", "polka", "川小", '"', "title:polka OR one", "NEAR(one u2)", "*"], []),
    ],
)
def test_what_is_found_and_in_which_order(state, typings, expected):
    assert {typed: titles(state, typed) for typed in typings} == dict.fromkeys(typings, expected)


def test_pages_give_each_track_once_with_the_exact_name_first(state):
    found, offset = [], 0
    while offset is not None:
        page = answer(state, m.SearchTracks("rem", 100, offset))
        found, offset = found + page.results, page.next
    assert found[0].artist == "R.E.M." and len(found) == len({each.id for each in found}) == 232


def test_a_recording_is_listed_once_as_the_copy_that_was_asked_for(state):
    assert titles(state, "band").count("Hit") + titles(state, "band").count("Hit (Remastered)") == 1
    original, leader = map(state.snapshot.resolve, ("hit first album", "hit best of"))
    assert (original.album, original.track_number, original.copies) == ("First Album", 10, (leader.path,))
    assert original.id == leader.id and state.snapshot.resolve(leader.id) == leader
    assert state.snapshot.resolve(original.copy_id) == state.snapshot.resolve(original.path) == original


def test_a_track_is_named_by_the_best_kind_of_fit(state):
    named = [state.snapshot.resolve(words).title for words in ("one", "rem", "u2 one", "stones", "marry our fortunes")]
    assert named == ["One", "Losing My Religion", "One", "Angie", "America"]
    with pytest.raises(ChoiceError, match="2 tracks fit"):
        state.snapshot.resolve("sheeran")
    with pytest.raises(RefusedError, match="more than 50 words"):
        state.snapshot.resolve("la " * 51)


@given(st.text(max_size=20), st.text(st.sampled_from("a é\"'*^:()=#&-+{}\0ß春ー\u0301"), max_size=8))
def test_any_name_finds_itself_and_is_never_taken_for_syntax(title, artist):
    rows = word_index.in_memory([Tags(title, artist)])
    for name in (title, artist, unicodedata.normalize("NFD", title)):
        if query := word_index.WordQuery(name):
            keys = [[key for match in level for key in match.keys(rows)] for level in query.levels()]
            assert 0 in keys[0]
