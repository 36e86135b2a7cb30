import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.server.search.likeness.texture import TEXTURE_SIZE, AudibleSeconds, describe
from humdinger.shared.features.gaussians import GAUSSIAN, GaussianExtractor
from tests.server.search.likeness.music import filtered, piece


def flat(sound, **options):
    return np.concatenate(describe(GaussianExtractor().push(sound), **options).parts)


@settings(max_examples=20, deadline=None)
@given(st.lists(st.integers(0, 3000), max_size=8))
def test_long_sounds_are_sampled_evenly_whatever_the_batches(cuts):
    records = np.zeros(3000, GAUSSIAN)
    records["mean"][:, -1] = np.arange(len(records))
    seconds = AudibleSeconds()
    for batch in np.split(records, sorted(cuts)):
        seconds.push(batch)
    assert seconds.records["mean"][:, -1].tolist() == list(range(0, 3000, 8))


def test_missing_treble_is_noticed_and_left_out():
    sound = piece("drums-0")
    narrow = filtered(sound, lambda hz: hz < 3980)
    assert [describe(GaussianExtractor().push(one)).narrow for one in (sound, narrow)] == [False, True]
    error = np.linalg.norm(flat(narrow) - flat(sound, narrow=True))
    assert error < 0.05 * np.linalg.norm(flat(narrow) - flat(sound))
    assert len(flat(narrow)) == TEXTURE_SIZE


def test_a_cut_to_silence_matters_less_than_another_piece_of_the_style():
    sound = piece("organ-0")
    cut = np.concatenate([sound[:-4000], np.zeros(4000, np.float32)])
    assert np.linalg.norm(flat(cut) - flat(sound)) < np.linalg.norm(flat(piece("organ-1")) - flat(sound))
