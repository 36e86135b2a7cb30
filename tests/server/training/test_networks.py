import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.server.melody import salience
from humdinger.server.melody.salience import CHANNELS, LOWEST_MIDI, PITCHES, harmonic_features
from humdinger.server.melody.tracker import NETWORK_PATH, NETWORK_RADIUS_FRAMES, MelodyTracker
from humdinger.server.search.melody import lead_line
from humdinger.server.training import corpora
from humdinger.server.training.networks.arranger import Note, arrange
from humdinger.server.training.networks.mixer import MIX_FRAMES, Mixer
from humdinger.server.training.networks.singers import resung
from humdinger.server.training.networks.stems import LABEL_SAMPLES, Stem, Stems
from humdinger.shared.features.framing import HOP_SAMPLES, RATE_HZ, midi_to_hz
from tests.server.melody.test_tracker import NOTE_FRAMES, REED, TUNE, drums, noise, posterior, tone


@pytest.fixture(scope="module")
def mixer():
    notes = np.tile(55 + TUNE, 3)
    lead = tone(notes, REED)
    midi = notes[np.arange(0, len(lead), LABEL_SAMPLES) // (NOTE_FRAMES * HOP_SAMPLES)].astype(np.float32)
    backing, nothing = drums(len(lead)), np.zeros(0, np.float32)
    accompanied, alone = [Stem(lead, backing, midi)], [Stem(nothing, backing, nothing)]
    return Mixer(Stems(accompanied, accompanied, alone, alone, [backing[:800]], [noise(RATE_HZ)]))


@pytest.fixture
def torch():
    pytest.importorskip("onnx")
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    return torch


def test_what_the_benchmarks_use_is_left_out(tmp_path):
    for folder in ("hum-midi/library", "voices"):
        (tmp_path / folder).mkdir(parents=True)
    for number in (1, 48, 49):
        (tmp_path / f"hum-midi/library/{number:05}.mid").touch()
    (tmp_path / "voices/same_song.csv").write_text("take_a,take_b\na_1,b_2\na_1,c_3\n")
    assert [path.stem for path in corpora.training_tunes(tmp_path)] == ["00049"]
    assert corpora.held_out_takes(tmp_path) == {"a_1", "b_2", "c_3"}


@given(st.integers(0, 2**32), st.lists(st.integers(60, 80), min_size=1, max_size=20))
@settings(deadline=None, max_examples=40, derandomize=True)
def test_arrangements_are_playable(seed, pitches):
    tune = [Note(beat, beat + 1, midi) for beat, midi in enumerate(pitches)]
    lead, backing = arrange(tune, 10, np.random.default_rng(seed))
    assert lead[0].notes
    assert backing[0].notes
    for part in lead + backing:
        assert all(0 <= note.start < note.end <= 10 and 0 <= note.midi < 128 for note in part.notes)
    assert all(note.end <= later.start for note, later in zip(lead[0].notes, lead[0].notes[1:], strict=False))


@pytest.mark.parametrize("shift", [-5, 3.5, 7])
def test_a_resung_voice_has_the_new_period(shift):
    voice = tone([50] * 5, REED)
    midi = np.full(len(voice) // LABEL_SAMPLES, 50, np.float32)
    sound = resung(voice, midi, midi + shift, 1.1)[2000:6000]
    period = RATE_HZ / midi_to_hz(50 + shift)
    lags = np.arange(round(0.6 * period), round(1.5 * period))
    assert lags[np.argmax([sound[:-lag] @ sound[lag:] for lag in lags])] == pytest.approx(period, abs=1)


def test_labels_follow_the_sound_through_every_treatment(mixer):
    shares = []
    for seed in range(60):
        mix = mixer.mix(np.random.default_rng(seed))
        assert mix.samples.shape == (MIX_FRAMES * HOP_SAMPLES,)
        assert not (mix.voiced * mix.rests).any()
        if (voiced := mix.voiced > 0).any():
            assert 0 <= mix.steps[voiced].min() <= mix.steps.max() <= PITCHES - 1
            error = posterior(mix.samples)[:, :PITCHES].argmax(axis=1) - mix.steps
            shares.append(np.mean(np.abs((error[voiced] + 12) % 24 - 12) <= 1))
    assert np.mean(shares) > 0.85
    assert min(shares) > 0.4


def test_resumed_training_gives_the_same_weights(torch, mixer, tmp_path, monkeypatch):
    from humdinger.server.training.networks import fitting

    monkeypatch.setattr(fitting, "_MIXES_PER_STEP", 1)
    monkeypatch.setattr(fitting, "_STEPS_PER_CHECKPOINT", 2)
    draw_batch, drawn = fitting.draw_batch, []

    def draw_and_keep_a_checkpoint(mixer, seed, step):
        if drawn == [1, 2]:
            shutil.copy(tmp_path / "whole.pt", tmp_path / "stopped.pt")
        drawn.append(step)
        return draw_batch(mixer, seed, step)

    monkeypatch.setattr(fitting, "draw_batch", draw_and_keep_a_checkpoint)
    whole, resumed = (fitting.fit(mixer, 4, 0, tmp_path / name) for name in ("whole.pt", "stopped.pt"))
    assert drawn == [1, 2, 3, 4, 3, 4]
    assert all(map(torch.equal, whole.state_dict().values(), resumed.state_dict().values()))


def test_the_tracker_computes_what_was_trained(torch, tmp_path):
    from humdinger.server.training.networks.network import MelodyNetwork, export

    torch.manual_seed(0)
    network, samples = MelodyNetwork().eval(), tone(LOWEST_MIDI + 20 + TUNE, REED)[:-1]
    export(network, tmp_path / "network.onnx", salience.FEATURES)
    follower = MelodyTracker(tmp_path / "network.onnx")
    follower.push(samples)
    expected = network(torch.from_numpy(harmonic_features(samples))[None])[0].softmax(-1)
    np.testing.assert_allclose(follower.finish(), expected.detach(), rtol=1e-3)


def broadcast_additions(file, channels):
    """The `Add` nodes whose operands differ in shape, which OpenCV cannot run."""
    import onnx
    import onnxruntime

    model = onnx.load(file)
    additions = [node for node in model.graph.node if node.op_type == "Add"]
    operands = sorted({name for node in additions for name in node.input})
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in operands)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    values = session.run(operands, {"features": np.zeros((1, 8, PITCHES, channels), np.float32)})
    shapes = {name: value.shape for name, value in zip(operands, values, strict=True)}
    return [node.name for node in additions if shapes[node.input[0]] != shapes[node.input[1]]]


def test_networks_ship_and_export_with_their_metadata_and_no_broadcast_addition(torch, tmp_path):
    import onnx

    from humdinger.server.training.networks.lead_line import LeadLineNetwork
    from humdinger.server.training.networks.network import MelodyNetwork, export

    pytest.importorskip("onnxruntime")
    for network, shipped, features in (
        (MelodyNetwork(), NETWORK_PATH, salience.FEATURES),
        (LeadLineNetwork(), lead_line.NETWORK_PATH, lead_line.FEATURES),
    ):
        export(network, tmp_path / shipped.name, features)
        for file in (shipped, tmp_path / shipped.name):
            assert not broadcast_additions(file, len(features))
            metadata = {entry.key: entry.value for entry in onnx.load(file).metadata_props}
            assert metadata["features"] == ", ".join(features) and "MIR-1K" in metadata["fitted_on"]


def test_the_tracker_knows_how_far_the_network_sees(torch):
    from humdinger.server.training.networks.network import MelodyNetwork

    torch.manual_seed(0)
    features = torch.rand(1, 256, PITCHES, CHANNELS, requires_grad=True)
    MelodyNetwork().eval()(features)[0, 128:132].sum().backward()
    (seen,) = np.nonzero(features.grad[0].abs().sum(dim=(1, 2)).numpy())
    assert max(128 - seen.min(), seen.max() - 131) <= NETWORK_RADIUS_FRAMES
