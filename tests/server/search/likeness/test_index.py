import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.server.search.interface import SegmentView
from humdinger.server.search.likeness import SEARCH
from humdinger.server.search.segment import Segment
from humdinger.shared.errors import RefusedError
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.gaussians import GAUSSIAN, GaussianExtractor
from tests.server.search.likeness.music import (
    IDS,
    STYLES,
    analysed,
    filtered,
    index_of,
    library,
    piece,
    rank,
    style_of,
    tracks_at,
    view,
)

SILENCE = np.zeros(3 * RATE_HZ, np.float32)
DITHER = np.random.default_rng(0).integers(-1, 2, 3 * RATE_HZ).astype(np.float32) / 32768


def narrowed(sound):
    return filtered(sound, lambda hz: hz < 3900)


def echoing(sound):
    return sound + np.roll(sound, 173) / 2 - np.roll(sound, 611) / 3


@pytest.fixture(scope="module")
def index():
    return index_of(library())


@pytest.fixture(scope="module")
def many():
    """More tracks than the reference sample has, or rows on a page."""
    return tracks_at(np.random.default_rng(1).normal(size=(700, 24)))


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("change", [np.asarray, narrowed, echoing, lambda sound: narrowed(sound[: 5 * RATE_HZ])])
def test_a_new_piece_finds_its_style(index, style, change):
    assert {style_of(found) for found in rank(index, change(piece(f"{style}-9")))} == {style}


@pytest.mark.parametrize(
    "change",
    [
        lambda sound: sound / 50,
        lambda sound: filtered(sound, lambda hz: 10 ** (-hz / 8000)),
        lambda sound: np.concatenate([SILENCE, sound, *[DITHER] * 300]),
        lambda sound: np.concatenate([sound, *[DITHER * 10] * 20]),
    ],
    ids=["quiet", "dull", "amid silence", "then hiss"],
)
def test_loudness_colour_and_silence_change_little(index, change):
    (plain,), (changed,) = (rank(index, sound, 1) for sound in (piece("organ-2"), change(piece("organ-2"))))
    assert plain.track_id == changed.track_id == "organ-2"
    assert changed.confidence == pytest.approx(plain.confidence, abs=0.03)


def test_narrow_tracks_group_by_style_and_not_by_bandwidth():
    index = index_of(library() | {f"{style}-7": analysed(narrowed(piece(f"{style}-7"))) for style in STYLES})
    for style in STYLES:
        assert {style_of(found) for found in index.similar([f"{style}-7"], 5)} == {style}


@pytest.mark.parametrize("sound", [SILENCE, DITHER, SILENCE + 0.2, piece("drums-0")[:9000], SILENCE[:0]])
def test_what_has_no_second_of_sound_is_neither_query_nor_seed_nor_answer(sound):
    index = index_of({"nothing": analysed(sound)} | library())
    assert rank(index, sound) == []
    assert {found.track_id for found in rank(index, piece("drums-0"), 99)} == set(IDS)
    with pytest.raises(RefusedError, match="nothing is silent"):
        index.similar(["drums-0", "nothing"], 5)


@pytest.mark.parametrize("seed_ids", [[], ["unknown"], ["zzz"]])
def test_missing_seeds_are_refused(index, seed_ids):
    with pytest.raises(RefusedError):
        index.similar(seed_ids, 5)


def test_libraries_of_none_and_of_one(tmp_path):
    assert rank(SEARCH.open_index([]), piece("organ-0")) == []
    view({"silent": analysed(SILENCE)}).segment.save(tmp_path / "silent")
    view({"only": library()["organ-0"]}).segment.save(tmp_path / "only")
    index = SEARCH.open_index([SegmentView(Segment.open(tmp_path / name), [name]) for name in ("silent", "only")])
    (same,), (other,) = rank(index, piece("organ-0")), rank(index, piece("drums-0"))
    assert same.confidence > 0.99
    assert other.confidence < 0.7
    assert index.similar(["only"], 5) == []


def test_similar_leaves_out_its_seeds_and_hears_them_all(index):
    found = index.similar(["drums-0", "organ-0"], 8)
    assert {one.track_id for one in found} == {f"{style}-{n}" for style in STYLES[:2] for n in range(1, 5)}


@settings(max_examples=10, deadline=None)
@given(st.randoms(use_true_random=True), st.integers(1, 20))
def test_how_tracks_are_segmented_changes_nothing(many, random, segments):
    names = random.sample(list(many), len(many))
    views = [view({name: many[name] for name in names[start::segments]}) for start in range(segments)]
    views.append(SegmentView(view(library()).segment, [None] * len(IDS)))
    assert SEARCH.open_index(views).similar(["5"], 300) == index_of(many).similar(["5"], 300)


def test_a_long_ranking_falls_holds_each_track_once_and_ignores_earlier_ones(many):
    index = index_of(many)
    few = index.similar(["3"], 10)
    index.similar(["4"], 400)
    found = index.similar(["3"], 1000)
    confidences = [one.confidence for one in found]
    assert found[:10] == few
    assert found == index_of(many).similar(["3"], 1000)
    assert sorted(one.track_id for one in found) == sorted(many.keys() - {"3"})
    assert confidences == sorted(confidences, reverse=True)
    assert 0 < confidences[-1] < confidences[0] <= 1


def test_a_track_near_everything_does_not_top_every_ranking():
    points = np.random.default_rng(2).normal(size=(120, 60)) + 0.6
    points[0] = points.mean(axis=0) + points[0] * 0.6
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    plainly = np.sum((points @ points.T - np.eye(120)).argmax(axis=1) == 0)
    index = index_of(tracks_at(points))
    assert sum(index.similar([str(row)], 1)[0].track_id == "0" for row in range(120)) < 0.6 * plainly


def test_ranking_follows_the_query_whatever_the_batches(index):
    sound = np.concatenate([piece("drums-8")[: 2 * RATE_HZ], piece("organ-8"), piece("organ-9")])
    records, query, leaders = GaussianExtractor().push(sound), index.query(), []
    for second in np.split(records, len(records)):
        query.push(FeatureBatch(gaussians=second))
        query.push(FeatureBatch())
        leaders.append(style_of(query.rank(5)[0]))
    assert (leaders[0], leaders[-1]) == ("drums", "organ")
    assert query.rank(5) == rank(index, sound)


@pytest.mark.filterwarnings("error")
@settings(deadline=None)
@given(st.lists(st.binary(min_size=1, max_size=40), min_size=1, max_size=4))
def test_any_bytes_give_a_sound_ranking(index, patterns):
    data = b"".join((pattern * GAUSSIAN.itemsize)[: GAUSSIAN.itemsize] for pattern in patterns)
    query = index.query()
    query.push(FeatureBatch(gaussians=np.frombuffer(data, GAUSSIAN)))
    assert all(0 < found.confidence <= 1 for found in query.rank(20))
