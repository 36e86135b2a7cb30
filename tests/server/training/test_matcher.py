"""The matcher's training, for a few steps on synthetic tunes. The "real" hums are simulated too."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from humdinger.server.search.melody import embedding, verifier, viterbi  # noqa: E402
from humdinger.server.training.libraries import melody_view  # noqa: E402
from humdinger.server.training.matcher import confidence, encoder, simulation  # noqa: E402
from humdinger.server.training.matcher.material import Material, Mix, RealHum, Record  # noqa: E402
from humdinger.server.training.matcher.notes import notes_under, transcribed  # noqa: E402
from humdinger.server.training.matcher.pairs import Pairs  # noqa: E402
from humdinger.server.training.matcher.rivals import record_name, rival_records  # noqa: E402
from humdinger.server.training.matcher.verifier import fit_verifier, mined  # noqa: E402
from humdinger.server.training.networks.network import save_network  # noqa: E402
from tests.server.search.melody.tunes import tune  # noqa: E402


def notes_of(seed):
    return np.column_stack([tune(seed)[name] for name in ("start_s", "end_s", "midi")])


@pytest.fixture(scope="module")
def material():
    rng, tunes = np.random.default_rng(0), [notes_of(seed) for seed in range(40)]
    library = [(f"record {seed}", simulation.as_stored(notes_of(seed), 470, None, rng)) for seed in range(40, 70)]
    hums, mixes = [], []
    for number, notes in enumerate(tunes[:10]):
        song = f"{('hum-train', 'hum-anywhere')[number % 2]}/{10 + number}"
        for _ in range(2):
            contour, note_at = simulation.hummed(notes, 150, rng)
            hums.append(RealHum(song, contour, notes, note_at, 0.3))
        states = simulation.as_stored(notes, 470, library[0][1], rng)
        mixes.append(Mix(song * (number > 1), notes, states, simulation.hummed(notes, 470, rng)[0]))
    records = [Record(name, states, states, mixes[0].lead_line) for name, states in library[:3]]
    return Material(tunes, hums, [simulation.hummed(notes_of(99), 120, rng)[0]], library, records, mixes)


def test_a_hum_is_aligned_with_the_notes_that_it_was_made_from():
    contour, note_at = simulation.hummed(notes_of(1)[20:], 150, np.random.default_rng(3))
    found, error_semitones = notes_under(contour, notes_of(1))
    assert np.mean(np.abs(found - 20 - note_at) <= 1) >= 0.9 and error_semitones < 0.66


def test_a_clean_melody_is_transcribed_to_its_pitch_classes():
    notes, rng = notes_of(2), np.random.default_rng(0)
    found = transcribed(simulation.as_stored(notes, 400, None, rng), rng)
    written = notes[np.searchsorted(notes[:, 0], found[:, :2].mean(axis=1)) - 1, 2]
    assert len(found) > 30 and np.mean((found[:, 2] - written) % 12 == 0) > 0.95


def test_a_records_rivals_are_all_different_and_keep_its_name(material):
    rivals = dict(rival_records(material.library[:1], 16))
    assert len({states.tobytes() for states in rivals.values()}) == 16
    assert set(map(record_name, rivals)) == {material.library[0][0]}


def test_the_score_that_is_trained_is_the_one_that_the_search_computes():
    torch.manual_seed(0)
    hums, tracks = (torch.rand(encoder.BATCH, steps, embedding.JUMP_COST + 1) for steps in (9, 14))
    for output in (hums, tracks):
        output[..., : embedding.WEIGHT] -= 0.5
    steps = torch.randint(1, 10, (encoder.BATCH,))
    scores = encoder._scores(hums, steps, tracks, torch.arange(encoder.BATCH))
    group = (
        tracks[: viterbi.LANES][..., [*range(embedding.WEIGHT), embedding.COST]].permute(1, 2, 0).contiguous().numpy()
    )
    for place in range(viterbi.LANES):
        vectors, weights, *costs = np.split(hums[place, : steps[place]].numpy(), [32, 33, 34], axis=1)
        hum = embedding.HumEmbedding(vectors * weights, *(each[:, 0].copy() for each in costs))
        expected = viterbi.forward(hum, group, np.empty((9, 14, viterbi.LANES), np.float32))[place]
        assert scores[place, 0].item() == pytest.approx(expected, abs=1e-4)


def test_a_seed_repeats_the_encoders_training_and_the_product_runs_its_export(material, tmp_path, monkeypatch):
    first, second = (encoder.fit_encoder(Pairs(material, encoder.HUM_STEPS), 1, 0) for _ in range(2))
    assert all(map(torch.equal, first.parameters(), second.parameters()))
    features = embedding.interval_features(embedding.hum_rows(material.hums[0].contour[:64]))
    save_network(tmp_path / "new.onnx", embedding.FEATURES, "", first, torch.from_numpy(features[None]), ("rows",))
    monkeypatch.setattr(embedding, "NETWORK_PATH", tmp_path / "new.onnx")
    expected = first(torch.from_numpy(features[None]))[0, :2, embedding.COST].detach().numpy()
    assert embedding.embed_hum(material.hums[0].contour[:128]).stay_costs[:2] == pytest.approx(expected, abs=1e-3)


def test_the_verifier_learns_to_prefer_the_right_passage_among_mined_rivals(material):
    examples = list(
        mined(material, melody_view(dict(rival_records(material.library, 2))), 40, np.random.default_rng(0))
    )
    network = fit_verifier(examples, 60, 0)
    inputs = [verifier.padded(each.features / np.float32(24)) for each in examples if each.has_right]
    assert np.mean([network(torch.from_numpy(each[None]))[0].argmax() == 0 for each in inputs]) > 0.6


def test_each_held_out_hum_is_tried_with_its_tune_and_without(material, monkeypatch):
    monkeypatch.setattr(confidence, "_SIZES", (2, 11, 40))
    trials = [trial for trial in confidence.gather(material, np.random.default_rng(0)) if trial.kind.startswith("hum")]
    assert {trial.song for trial in trials} == {hum.song for hum in material.hums if hum.is_held_out} != set()
    assert {trial.right for trial in trials[1::2]} == {None} and np.mean(
        [each.right == 0 for each in trials[::2]]
    ) > 0.5
