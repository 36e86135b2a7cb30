import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from humdinger.shared.errors import ProtocolError
from humdinger.shared.features.framing import RATE_HZ, midi_to_hz
from humdinger.shared.features.harmonic_sum import LOWEST_MIDI, HarmonicSumExtractor
from humdinger.shared.features.pitch import VOICED, PitchExtractor, energy_db
from humdinger.shared.features.stream import FeatureReader, FeatureWriter
from humdinger.shared.messages import Features


def tone(midi, partials=(1, 0.6, 0.4, 0.2), seconds=0.5):
    phase = 2 * np.pi * midi_to_hz(midi) * np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    wave = sum(
        level * np.sin(number * phase) for number, level in enumerate(partials, 1) if number * midi_to_hz(midi) < 7000
    )
    return (wave + 0.01 * np.random.default_rng(0).standard_normal(len(phase))).astype(np.float32)


HUMS = st.tuples(st.floats(38, 84), st.just((1, 0.6, 0.4, 0.2)))
PURE_TONES = st.tuples(st.floats(45, 103), st.just((1,)))


@given(HUMS | PURE_TONES, st.floats(-90, 0))
def test_pitch_is_right_from_a_low_hum_to_a_high_whistle_at_any_level(note, gain_db):
    midi, partials = note
    frames = PitchExtractor().push(tone(midi, partials) * np.float32(10 ** (gain_db / 20)))[6:]
    assert frames["cents"] / 100 == pytest.approx(midi, abs=0.3)
    assert frames["voicing"].min() > 255 * VOICED
    assert energy_db(frames) == pytest.approx(gain_db + 10 * np.log10(np.square(partials).sum() / 2), abs=2)


def test_a_missing_fundamental_is_heard_and_noise_is_not_a_note():
    assert PitchExtractor().push(tone(45, (0, 1, 1, 0.8, 0.6)))[6:]["cents"] / 100 == pytest.approx(45, abs=0.2)
    noise = np.random.default_rng(0).standard_normal(RATE_HZ).astype(np.float32)
    assert PitchExtractor().push(noise)["voicing"].max() < 255 * VOICED


@given(st.integers(55, 88))
def test_the_harmonic_sum_peaks_at_the_louder_of_two_notes(midi):
    salience = HarmonicSumExtractor().push(tone(midi) + 0.2 * tone(midi - 4))["salience"][2:]
    assert set(salience.argmax(axis=1)) == {2 * (midi - LOWEST_MIDI)}


@given(st.lists(st.integers(0, 3 * RATE_HZ), max_size=12))
def test_features_cross_the_wire_the_same_however_the_sound_is_cut(cuts):
    sound = np.concatenate([tone(midi) for midi in (50, 57, 62, 55, 70, 64)])
    whole, writer, reader = FeatureWriter().push(sound), FeatureWriter(), FeatureReader(60)
    batches = [reader.read(writer.message(writer.push(block))) for block in np.split(sound, sorted(cuts))]
    assert reader.heard_s == 3
    for name, fields in (("pitch", ("cents", "voicing", "energy")), ("harmonic_sums", ("salience",))):
        joined = np.concatenate([getattr(batch, name) for batch in batches])
        for field in fields:  # Rounding may fall either way.
            assert np.abs(joined[field].astype(int) - getattr(whole, name)[field]).max() <= 1


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (Features(4), "backwards"),
        (Features(61), "60 s at most"),
        (Features(6, pitch=b"abc"), "whole records"),
        (Features(6, pitch=bytes(4000)), "Too many"),
    ],
)
def test_a_stream_that_sound_could_not_make_is_refused(message, cause):
    reader = FeatureReader(60)
    reader.read(Features(5))
    with pytest.raises(ProtocolError, match=cause):
        reader.read(message)
