import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.gaussians import (
    BAND_EDGES_HZ,
    BAND_REGIONS,
    BANDS,
    GAUSSIAN,
    REGIONS,
    GaussianExtractor,
    expand,
    factors,
    means,
)

TIME_S = np.arange(4 * RATE_HZ) / RATE_HZ
NOISE = np.random.default_rng(0).normal(0, 0.1, len(TIME_S))


def extract(sound):
    return GaussianExtractor().push(sound.astype(np.float32))


def covariances(records):
    factor = factors(records["covariance"])
    return factor @ factor.mT


def test_a_small_record_comes_at_the_end_of_each_second():
    extractor = GaussianExtractor()
    batches = [extractor.push(np.zeros(size, np.float32)) for size in (0, RATE_HZ - 1, 1, 2 * RATE_HZ + 5)]
    assert [len(batch) for batch in batches] == [0, 0, 1, 2]
    assert {batch.dtype for batch in batches} == {GAUSSIAN}
    assert GAUSSIAN.itemsize <= 900


@settings(max_examples=25, deadline=None)
@given(st.lists(st.integers(0, len(NOISE)), max_size=12))
def test_blocks_change_nothing(cuts):
    blocks = np.split(NOISE.astype(np.float32), sorted(cuts))
    assert np.concatenate(list(map(GaussianExtractor().push, blocks))).tobytes() == extract(NOISE).tobytes()


@pytest.mark.parametrize("band", [1, 9, 18])
def test_a_tone_is_loudest_peakiest_and_steadiest_where_it_lies(band):
    tone = np.sin(2 * np.pi * BAND_EDGES_HZ[band + 1] * TIME_S)
    levels, crest, flux = np.split(means(extract(tone + NOISE / 10)).mean(axis=0), [BANDS, BANDS + REGIONS])
    assert levels.argmax() == band
    assert crest.argmax() == flux.argmin() == BAND_REGIONS[band]


def test_gain_moves_the_levels_and_nothing_else():
    loud, quiet = extract(NOISE), extract(NOISE / 100)
    shift = means(loud) - means(quiet)
    assert shift[:, :BANDS] == pytest.approx(np.log(100), abs=0.01)
    assert shift[:, BANDS:] == pytest.approx(0, abs=0.01)
    assert covariances(quiet) == pytest.approx(covariances(loud), abs=0.01)


@pytest.mark.parametrize(("rate_hz", "row"), [(1, 0), (3, 2), (6, 3), (10, 4)])
def test_a_tremolo_shows_as_covariance_and_at_its_rate(rate_hz, row):
    records = extract(NOISE * np.exp(np.cos(2 * np.pi * rate_hz * TIME_S)))
    assert covariances(records)[:, 14, 19].mean() == pytest.approx(0.5, abs=0.12)
    assert expand(records["modulation"])[:, :, :REGIONS].mean(axis=(0, 2)).argmax() == row


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sound", [NOISE * 0, NOISE * 1e-30, np.sign(NOISE) * 1e5, (TIME_S % 1 == 0.5) * 1e5])
def test_extreme_sounds_keep_their_level(sound):
    levels = means(extract(sound))[:, :BANDS]
    assert (np.abs(levels) < 24).all()
    assert (levels < -20).all() == (sound.std() < 1e-10)
