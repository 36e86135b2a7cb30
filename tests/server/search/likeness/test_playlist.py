from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.server.search.likeness.playlist import build_playlist
from humdinger.shared.errors import RefusedError
from tests.server.search.likeness.music import index_of, tracks_at

SIZE = 300


class Track(NamedTuple):
    artist: str | None = None
    duration_s: float = 200.0


UNTAGGED = {str(row): Track() for row in range(SIZE)}


@pytest.fixture(scope="module")
def index():
    """Tracks along an arc, so that each is most like those numbered next to it."""
    places = np.arange(SIZE)[:, None]
    return index_of(tracks_at(np.exp(-(((places - np.arange(-20, SIZE + 20, 2)) / 12) ** 2))))


def playlist(index, seeds, tracks=UNTAGGED, count=None, duration_s=None, per_artist=2, to=None):
    seed_ids = [str(seed) for seed in seeds]
    limits = {"count": count, "duration_s": duration_s, "per_artist": per_artist}
    found = build_playlist(index, seed_ids, tracks, **limits, destination_id=to and str(to))
    return [int(one.track_id) for one in found]


def test_neighbours_flow(index):
    rows = playlist(index, [100], count=21)
    by_likeness = [100, *(int(one.track_id) for one in index.similar(["100"], 20))]
    assert sorted(rows) == sorted(by_likeness)
    assert np.abs(np.diff(rows)).sum() < 0.3 * np.abs(np.diff(by_likeness)).sum()


def test_seeds_share_the_list_and_it_visits_each_once(index):
    areas = [row // 100 for row in playlist(index, [150, 50, 250], count=30)]
    assert Counter(areas) == {0: 10, 1: 10, 2: 10}
    assert np.count_nonzero(np.diff(areas)) == 2


def test_an_artist_is_one_however_it_is_typed_and_the_untagged_are_not_one(index):
    spellings = ["Björk", "BJÖRK ", "bjo\u0308rk", None, ""]
    tracks = {str(row): Track(spellings[row % 5]) for row in range(SIZE)}
    rows = playlist(index, [100], tracks, count=20)
    assert (len(rows), sum(row % 5 < 3 for row in rows)) == (20, 2)


def test_the_cap_is_filled_from_as_far_as_it_takes(index):
    tracks = dict.fromkeys(UNTAGGED, Track("Bach")) | {"299": Track("Byrd")}
    assert playlist(index, [0], tracks, count=10, per_artist=1) == [0, 299]


def test_a_duration_is_reached_and_not_blown_by_a_long_track(index):
    rows = playlist(index, [100], UNTAGGED | {"101": Track(duration_s=3600)}, duration_s=1900)
    assert len(rows) == 10
    assert 101 not in rows


def test_without_limits_it_holds_every_track_that_was_offered(index):
    offered = {name: track for name, track in UNTAGGED.items() if name != "7"}
    assert sorted(playlist(index, [5], offered)) == sorted(map(int, offered))


@pytest.mark.parametrize("seeds", [[], [1, SIZE]])
def test_unusable_seeds_are_refused(index, seeds):
    with pytest.raises(RefusedError):
        playlist(index, seeds, count=1)


@settings(max_examples=40, deadline=None)
@given(st.lists(st.integers(0, SIZE - 1), min_size=1, max_size=5), st.integers(1, 130), st.integers(1, 4))
def test_seeds_count_and_cap_always_hold(index, seeds, count, per_artist):
    tracks = {str(row): Track(f"artist {row // 10}") for row in range(SIZE)}
    rows = playlist(index, seeds, tracks, count=count, per_artist=per_artist)
    seeded = Counter(row // 10 for row in set(seeds))
    allowed = Counter({artist: max(per_artist, seeded[artist]) for artist in range(SIZE // 10)})
    assert rows[0] == seeds[0]
    assert set(seeds) <= set(rows)
    assert len(rows) == len(set(rows)) == min(max(count, len(set(seeds))), allowed.total())
    assert Counter(row // 10 for row in rows) <= allowed


@pytest.mark.parametrize("limit", [{"count": 7}, {"duration_s": 1400}])
def test_a_destination_is_reached_in_small_steps(index, limit):
    rows = playlist(index, [100], to=118, **limit)
    assert (rows[0], rows[-1], len(rows)) == (100, 118, 7) and set(np.diff(rows)) <= set(range(1, 7))


@given(st.lists(st.integers(1, SIZE - 1), min_size=2, max_size=4, unique=True), st.integers(1, 20))
def test_a_journey_has_its_ends_and_its_length(index, stops, count):
    *seeds, destination = stops
    rows = playlist(index, seeds, count=count, to=destination)
    assert [*rows[: len(seeds)], rows[-1]] == stops and len(rows) == len(set(rows)) == max(count, len(stops))
