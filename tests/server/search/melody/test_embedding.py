from dataclasses import replace

import numpy as np
import pytest

from humdinger.server.search import melody
from humdinger.server.search.melody import embedding
from humdinger.server.search.melody.contour import trace
from tests.server.search.melody.tunes import hummed, tune


@pytest.mark.parametrize("semitones", [0.5, 3, -17])
def test_a_hums_embedding_is_the_same_in_every_key(semitones):
    contour = trace(hummed(tune(0)))
    moved = replace(contour, midi=contour.midi + semitones)
    for ours, theirs in zip(embedding.embed_hum(contour), embedding.embed_hum(moved), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_a_long_track_is_encoded_in_pieces_without_seams(monkeypatch):
    whole = melody.analyse_notes(tune(0, 200))
    monkeypatch.setattr(embedding, "_PIECE_ROWS", 256)
    assert np.abs(embedding.with_embedding(whole)["embedding"].astype(int) - whole["embedding"]).max() <= 1


@pytest.mark.parametrize("states", range(6))
def test_a_track_of_any_length_has_a_vector_for_each_four_states_begun(states):
    track = embedding.with_embedding({"states": melody.analyse_notes(tune(0))["states"][:states]})
    assert track["embedding"].shape == (-(-states // 4), embedding.DIMENSIONS + 1)
