import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.server.melody import salience, tracker
from humdinger.server.melody.tracker import LOWEST_MIDI, NETWORK_PATH, PITCHES, MelodyTracker
from humdinger.shared.features.framing import HOP_SAMPLES, RATE_HZ, midi_to_hz

NOTE_FRAMES = 12
TUNE = np.array([0, 4, 7, 5, 2, 9, 7, 0])
WHISTLE, HUM, REED = [1], [1, 0.3, 0.1, 0.03], [1, 0.8, 0.7, 0.5, 0.5, 0.3, 0.3, 0.2]


def tone(notes, partials, vibrato_semitones=0.0):
    midi = np.repeat(notes, NOTE_FRAMES * HOP_SAMPLES).astype(float)
    midi += vibrato_semitones * np.sin(2 * np.pi * 5.5 * np.arange(len(midi)) / RATE_HZ)
    phase = 2 * np.pi * midi_to_hz(midi).cumsum() / RATE_HZ
    return sum(level * np.sin(number * phase) for number, level in enumerate(partials, 1)).astype(np.float32)


def noise(samples):
    return np.random.default_rng(0).standard_normal(samples, np.float32)


def drums(samples):
    time_s = np.arange(samples) / RATE_HZ
    kick = np.sin(2 * np.pi * 9 * (1 - np.exp(-15 * (time_s % 0.5)))) * np.exp(-20 * (time_s % 0.5))
    return (kick + 0.4 * noise(samples) * np.exp(-30 * (time_s % 0.25))).astype(np.float32)


def posterior(*blocks):
    follower = MelodyTracker()
    return np.concatenate([*map(follower.push, blocks), follower.finish()])


def notes_heard(samples):
    """For each note, the likeliest pitch and the probability of "no melody"."""
    by_note = posterior(samples).reshape(-1, NOTE_FRAMES, PITCHES + 1).mean(axis=1)
    return LOWEST_MIDI + by_note[:, :PITCHES].argmax(axis=1) / 2, by_note[:, PITCHES]


@pytest.mark.parametrize(
    ("root", "partials"), [(41, REED), (48, HUM), (57.5, HUM), (67, REED), (76, WHISTLE), (88, WHISTLE)]
)
def test_follows_a_lone_line(root, partials):
    midi, no_melody = notes_heard(tone(root + TUNE, partials))
    np.testing.assert_array_equal(midi[:-1], root + TUNE[:-1])  # For the last note, see the next test.
    assert no_melody[:-1].mean() < 0.5


@pytest.mark.xfail(strict=True, reason="a steady, dull tone after a fall is taken for backing")
@pytest.mark.parametrize(("root", "partials"), [(48, HUM), (76, WHISTLE)])
def test_follows_a_lone_line_down_its_closing_fifth(root, partials):
    midi, no_melody = notes_heard(tone(root + TUNE, partials))
    assert midi[-1] == root
    assert no_melody[-1] < 0.5


def test_follows_the_lead_over_a_louder_band():
    lead = tone(64 + TUNE, REED, vibrato_semitones=0.2)
    band = sum(tone(np.full(len(TUNE), note), REED) for note in (40, 52, 56, 59)) + 4 * drums(len(lead))
    midi, no_melody = notes_heard(lead / lead.std() + 1.4 * band / band.std())
    np.testing.assert_array_equal(midi, 64 + TUNE)
    assert no_melody.max() < 0.5


def test_rows_are_on_the_shared_clock():
    best = posterior(tone(60 + TUNE, REED))[:-NOTE_FRAMES].argmax(axis=1)
    frames = np.arange(len(best))
    inside = frames % NOTE_FRAMES != 0  # The others are centred on a change of note.
    np.testing.assert_array_equal(LOWEST_MIDI + best[inside] / 2, 60 + TUNE[frames[inside] // NOTE_FRAMES])


@pytest.mark.parametrize("sound", [np.zeros, noise, drums])
def test_hears_no_melody_in(sound):
    assert posterior(sound(4 * RATE_HZ))[:, PITCHES].mean() > 0.9


@pytest.mark.parametrize("gain", [1e-4, 1e4])
def test_loudness_changes_nothing(gain):
    samples = tone(60 + TUNE, HUM)
    samples += drums(len(samples))
    np.testing.assert_allclose(posterior(gain * samples), posterior(samples), atol=1e-3)


@given(st.integers(0, 5 * HOP_SAMPLES))
@settings(deadline=None, max_examples=25, derandomize=True)
def test_gives_one_distribution_for_each_hop_begun(length):
    rows = posterior(noise(length))
    assert rows.shape == (-(-length // HOP_SAMPLES), PITCHES + 1)
    assert rows.dtype == np.float32
    np.testing.assert_allclose(rows.sum(axis=1), 1, atol=1e-5)


@pytest.fixture(scope="module")
def long_piece():
    rng = np.random.default_rng(1)
    samples = sum(tone(rng.integers(50, 80, 140), REED) for _ in range(3))
    return samples, posterior(samples)


@given(st.lists(st.floats(0, 1), max_size=8))
@settings(deadline=None, max_examples=5, derandomize=True)
def test_cutting_into_blocks_changes_nothing(long_piece, cuts):
    samples, whole = long_piece
    blocks = np.split(samples, sorted(int(cut * len(samples)) for cut in cuts))
    np.testing.assert_array_equal(posterior(*blocks), whole)


def test_chunks_join_without_a_seam(long_piece, monkeypatch):
    samples, chunked = long_piece
    monkeypatch.setattr(tracker, "_CHUNK_FRAMES", len(chunked))
    np.testing.assert_allclose(posterior(samples), chunked, atol=1e-4)


def test_answers_before_the_end_and_starts_afresh_after_it(long_piece):
    samples, whole = long_piece
    follower = MelodyTracker()
    assert len(follower.push(samples)) > len(whole) / 2
    follower.finish()
    np.testing.assert_array_equal(np.concatenate([follower.push(samples), follower.finish()]), whole)


@given(st.floats(1, 2.0**100, width=32))
def test_the_salience_takes_true_logarithms(value):
    assert salience._log(np.float32(value)) == pytest.approx(np.log(value), rel=3e-7, abs=1e-7)


def test_the_network_is_small_enough_to_ship():
    assert NETWORK_PATH.stat().st_size < 1_000_000
