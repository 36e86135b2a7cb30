import numpy as np
import pytest

from humdinger.agent.capture.conversion import BlockConverter
from humdinger.agent.capture.microphone import BLOCK_S, Block, block_samples
from humdinger.shared.features.framing import RATE_HZ


def converted(hz, rate_hz, channels, blocks):
    """A sine, block by block."""
    sound = np.sin(2 * np.pi * hz * np.arange(blocks * block_samples(rate_hz)) / rate_hz).astype(np.float32)
    converter = BlockConverter()
    return [
        converter.push([Block(np.repeat(part, channels).tobytes(), channels, rate_hz)])
        for part in np.split(sound, blocks)
    ]


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("rate_hz", [8000, 16_000, 22_050, 44_100, 48_000, 96_000])
def test_no_block_waits_for_the_next(rate_hz, channels):
    heard = np.cumsum(list(map(len, converted(440, rate_hz, channels, 100))))
    assert (heard >= np.arange(1, 101) * round(BLOCK_S * RATE_HZ)).all()
    assert heard[-1] / RATE_HZ == pytest.approx(100 * BLOCK_S, abs=0.01)


@pytest.mark.parametrize("rate_hz", [44_100, 48_000])
def test_what_the_features_read_passes_cleanly_and_nothing_folds_onto_it(rate_hz):
    def spectrum_db(hz):
        sound = np.concatenate(converted(hz, rate_hz, 2, 20))[-RATE_HZ:]
        return 20 * np.log10(2 * np.abs(np.fft.rfft(sound)) / RATE_HZ + 1e-9)

    for hz in (100, 1000, 5000):
        assert spectrum_db(hz)[hz] == pytest.approx(0, abs=0.1) and np.delete(spectrum_db(hz), hz).max() < -45
    for hz in (10_000, 15_000):
        assert spectrum_db(hz).max() < -80
