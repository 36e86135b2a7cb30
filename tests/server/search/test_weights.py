import numpy as np
import pytest

from humdinger.server.search.weights import load_weights
from humdinger.server.training.saving import save_weights
from humdinger.shared.errors import HumdingerError


@pytest.fixture(params=["weights.json", "weights.npz"])
def file(request, tmp_path):
    save_weights(tmp_path / request.param, ("pitch", "level"), "nothing", {"layer": np.eye(2) / 3, "bias": 0.1})
    return tmp_path / request.param


def test_weights_come_back_exactly(file):
    loaded = load_weights(file, ("pitch", "level"))
    assert {name: array.tolist() for name, array in loaded.items()} == {"layer": [[1 / 3, 0], [0, 1 / 3]], "bias": 0.1}


@pytest.mark.parametrize("features", [("level", "pitch"), ("pitch",), ("pitch", "level", "tempo")])
def test_weights_for_other_features_are_refused(file, features):
    with pytest.raises(HumdingerError, match="other features"):
        load_weights(file, features)
