"""The fits other than the networks, on tiny synthetic data."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.io import wavfile

from humdinger.server.search.likeness.embedding import VECTOR_NORM, Whitening
from humdinger.server.search.likeness.texture import PARTS, describe
from humdinger.server.search.melody import confidence as melody
from humdinger.server.search.recording import confidence as recording
from humdinger.server.search.weights import load_weights
from humdinger.server.training import recording_confidence
from humdinger.server.training.matcher.confidence import Trial, fit_confidence
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.gaussians import GaussianExtractor
from tests.server.melody.test_tracker import REED, noise, tone


def music(seed):
    return tone(np.random.default_rng(seed).integers(50, 80, 12), REED) / 8


def write(file, samples):
    file.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(file, RATE_HZ, samples)


@pytest.fixture
def train(tmp_path):
    threadpoolctl = pytest.importorskip("threadpoolctl")
    from humdinger.server.training.__main__ import main

    def run(name, *options):
        with threadpoolctl.threadpool_limits():  # Undoes the command's own limit.
            arguments = [name, tmp_path, "--work", tmp_path / "work", *options]
            assert CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
        return tmp_path / "work"

    return run


def test_the_whitening_depends_on_the_seed_alone(train, tmp_path):
    for seed, name in enumerate(["voices/voice/a", "voices/backing/a", "voices/voice/b", "voices/backing/b"]):
        write(tmp_path / f"{name}.wav", music(seed))
    for kind in ("rooms", "microphones", "noise"):
        write(tmp_path / f"acoustics/{kind}/one.wav", noise(2000) / 8)
    (tmp_path / "music").mkdir()
    for name, seed in (("first", 0), ("again", 0), ("other", 1)):
        (train("whitening", "--music", tmp_path / "music", "--seed", seed) / "whitening.npz").rename(tmp_path / name)
    first, again, other = (load_weights(tmp_path / name, PARTS) for name in ("first", "again", "other"))
    assert np.array_equal(first["nuisances"], again["nuisances"])
    assert not np.array_equal(first["nuisances"], other["nuisances"])
    vector = Whitening(**first).apply(describe(GaussianExtractor().push(music(9))))
    assert np.linalg.norm(vector.astype(float)) == pytest.approx(VECTOR_NORM, rel=0.05)


@pytest.mark.parametrize(("right", "chance_level"), [(True, 0.8), (False, 1.1)])
def test_the_chance_level_is_lowest_if_all_leaders_are_right_and_highest_if_none_is(right, chance_level):
    rows = np.zeros(1, recording_confidence.TRIAL)
    rows["seconds"], rows["z_score"], rows["right"] = 10, 4.2, right
    assert recording_confidence.fit(rows).chance_level == chance_level


def test_the_recording_confidence_keeps_what_it_does_not_fit(train, tmp_path):
    for seed in range(2):
        write(tmp_path / f"room/library/{seed}.wav", music(seed))
    (tmp_path / "room/queries.csv").write_text("query,track\nlibrary/0.wav,library/0.wav\n")
    written = load_weights(train("recording-confidence") / recording.WEIGHTS_FILE.name, recording.FEATURES)
    shipped = recording.shipped_calibration()
    assert recording.Calibration(**written)._replace(chance_level=shipped.chance_level) == shipped


def test_the_melody_confidence_finds_the_feature_that_tells_the_right_track():
    rng, trials = np.random.default_rng(0), []
    for number in range(200):
        evidence = rng.normal(size=(5, len(melody.FEATURES)))
        trials.append(Trial("", str(number), evidence, int(evidence[:, 3].argmax())))
    assert np.abs(fit_confidence(trials)).argmax() == 3
