import pytest

from humdinger.agent.evaluation.labels import read_labels
from humdinger.shared.errors import UnreadableFileError


def test_figures_count_hits_misses_absent_tunes_and_unreadable_files(server, hums, music, tmp_path):
    rows = [
        (hums["Ode to Joy"], music / "Ode to Joy.flac"),
        (hums["Greensleeves"], f"nothing.flac|{music.name}/Greensleeves.flac"),
        (hums["Oh! Susanna"], "mislabelled.flac"),
        ("absent.wav", music / "Ode to Joy.flac"),
        (hums["Für Elise"], ""),
    ]
    (file := tmp_path / "queries.csv").write_text(
        "query,track\n" + "".join(f"{query},{track}\n" for query, track in rows)
    )
    (figures,) = server.owner.json("evaluate", file, status=1)
    assert [figures[name] for name in ("queries", "unreadable", "not_in_library")] == [5, 1, 1]
    assert [figures[name] for name in ("top_1", "top_10", "mean_reciprocal_rank")] == [50, 50, 0.5]
    assert figures["verdicts"]["match"] == {"given": 3, "leader_right": 2}
    assert figures["by_seconds"][0]["right_match"] == 0
    assert figures["by_seconds"][-1] == {"seconds": 10, "top_1": 50, "top_10": 50, "right_match": 50, "wrong_match": 20}
    assert "mean reciprocal rank" in server.owner.run("evaluate", file, "--seconds", 1, status=1).stdout


@pytest.mark.parametrize(
    "text",
    [
        "query,track\nhums/é.wav,a.mp3|b.mp3\n",
        "\ufeffQuery; Track ;note\r\nhums\\é.wav; a.mp3 | b.mp3;\r\n;;\r\n",
        'My hums\n\ntrack\tquery\n"a.mp3|b.mp3"\t"hums/é.wav"',
        "sep=;\nquery;track\nhums/é.wav;a.mp3|b.mp3\n",
    ],
)
def test_labels_read_the_same_however_they_were_saved(tmp_path, text):
    (file := tmp_path / "queries.csv").write_bytes(text.encode())
    assert [(label.query, label.tracks) for label in read_labels(file)] == [
        (tmp_path / "hums/é.wav", ("a.mp3", "b.mp3"))
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a.wav,b.mp3\n", "no header"),
        (b"query,track\n", "no rows"),
        (b"query,track\na.wav,Hello, world.mp3\n", "Line 2"),
        (b"query,track\na.wav\n", "Line 2"),
        ("query,track\né.wav,b.mp3\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_labels_that_cannot_be_trusted_are_refused(tmp_path, content, cause):
    (file := tmp_path / "queries.csv").write_bytes(content)
    with pytest.raises(UnreadableFileError, match=cause):
        read_labels(file)
