import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.shared.features.framing import HOP_S, RATE_HZ
from humdinger.shared.features.peaks import FREQUENCIES, MOST_PER_FRAME, PEAK, STEP_HZ, PeakExtractor

NOISE = np.random.default_rng(0).normal(0, 0.1, 4 * RATE_HZ).astype(np.float32)


def peaks_of(samples):
    return PeakExtractor().push(samples.astype(np.float32))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, len(NOISE)), max_size=40))
def test_the_cutting_into_blocks_does_not_matter(cuts):
    extractor = PeakExtractor()
    parts = [extractor.push(block) for block in np.split(NOISE, sorted(cuts))]
    assert all(part.dtype == PEAK for part in parts)
    assert np.concatenate(parts).tobytes() == peaks_of(NOISE).tobytes()


def test_loudness_does_not_matter():
    for gain in (2.0**-16, 2.0**16):
        assert peaks_of(NOISE * gain).tobytes() == peaks_of(NOISE).tobytes()


def test_digital_silence_has_no_peaks():
    silence = np.zeros(30 * RATE_HZ)
    assert not len(peaks_of(silence))
    times_s = peaks_of(np.concatenate([silence, NOISE, silence]))["frame"] * HOP_S
    assert 29.9 < times_s.min() < times_s.max() < 34.1


def test_a_blip_is_the_strongest_peak_and_is_placed_well():
    sound = NOISE / 10
    blip = np.hanning(1600) * np.sin(2 * np.pi * 1004 * np.arange(1600) / RATE_HZ)
    sound[2 * RATE_HZ - 800 : 2 * RATE_HZ + 800] += blip
    peaks = peaks_of(sound)
    strongest = peaks[peaks["strength"].argmax()]
    assert abs(strongest["frame"] * HOP_S - 2) <= HOP_S
    assert abs(strongest["frequency"] * STEP_HZ - 1004) <= STEP_HZ / 2


def test_noise_and_clicks_stay_within_the_limits():
    clicks = np.zeros_like(NOISE)
    clicks[::5000] = 1
    for sound in (NOISE, clicks + NOISE / 1000, np.ones_like(NOISE)):
        peaks = peaks_of(sound)
        assert peaks.nbytes / 4 < 1150
        assert np.bincount(peaks["frame"], minlength=1).max() <= MOST_PER_FRAME
        assert (peaks["frequency"] < FREQUENCIES).all()
        assert (np.diff(peaks["frame"].astype(int)) >= 0).all()
