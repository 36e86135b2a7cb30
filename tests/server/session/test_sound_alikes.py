"""Filters, and a playlist's destination."""

import pytest

from humdinger.server.session.requests import answer
from humdinger.shared import messages as m
from humdinger.shared.errors import RefusedError
from tests.product import save
from tests.server.library.tools import clip
from tests.server.watching import await_tracks, watched

FILES = [
    (0, {"title": "Seed"}),
    (1, {"title": "Loud", "artist": "Stones", "genre": "Hard Rock", "date": "1971", "album": "Studio"}),
    (1, {"title": "Loud", "artist": "Stones", "genre": "Pop", "date": "2002", "album": "Best Of" + " " * 20_000}),
    (2, {"title": "One", "genre": "Hip-Hop; Pop", "date": "1995"}),
    (3, {"title": "Swing", "genre": "Rockabilly", "date": "1956"}),
    (4, {"title": "Bare"}),
]


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    root = tmp_path_factory.mktemp("filters")
    for number, (sound, tags) in enumerate(FILES):
        save(root / f"music/{number}.flac", clip(sound), **tags)
    with watched(root / "data", root / "music") as state:
        await_tracks(state, len(FILES))
    return state


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"genres": ("rock",)}, {("Loud", 1971)}),
        ({"genres": ("hiphop", "ROCKABILLY")}, {("One", 1995), ("Swing", 1956)}),
        ({"last_year": 1971}, {("Loud", 1971), ("Swing", 1956)}),
        ({"genres": ("pop",), "first_year": 2000}, {("Loud", 2002)}),
        ({"without": ("one", "rockabilly", "5.flac")}, {("Loud", 2002)}),
        ({"genres": ("pop",), "without": ("studio",)}, {("One", 1995)}),
    ],
)
def test_a_track_passes_as_the_copy_that_fits_and_a_seed_always(state, filters, expected):
    ranking, playlist = (answer(state, kind(["seed"], **filters)).results for kind in (m.GetSimilar, m.GetPlaylist))
    assert {(each.title, each.year) for each in ranking} == expected
    assert playlist[0].title == "Seed" and {(each.title, each.year) for each in playlist[1:]} == expected


def test_both_ends_are_the_copies_that_were_named(state):
    first, *between, last = answer(state, m.GetPlaylist(["swing"], count=4, to="loud studio")).results
    assert (first.title, len(between), last.album) == ("Swing", 2, "Studio")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"genres": ("polka",)}, "commonest are .*Rockabilly"),
        ({"genres": ("rock",), "first_year": 2000}, "of that genre is tagged with any of those years"),
        ({"without": ("stone",)}, "none to leave out"),
        ({"to": "seed"}, "starts with"),
    ],
)
def test_what_can_only_be_a_mistake_is_refused(state, fields, message):
    with pytest.raises(RefusedError, match=message):
        answer(state, m.GetPlaylist(["seed"], **fields))
