import shutil

import numpy as np

from humdinger.agent.demo import synthesis
from tests.product import TUNE, save


def test_taught_hums_are_found_listed_and_forgotten_and_outlive_the_index(indexed_user, music, hums, tmp_path):
    user = indexed_user
    takes = [save(tmp_path / f"{seed}.flac", synthesis.hum(TUNE["Jingle Bells"], seed)) for seed in (21, 22, 23)]
    silence = save(tmp_path / "silence.flac", np.zeros(50_000))
    with user.serving():
        taught = user.run("teach", "--title", "Gran's lullaby", takes[0], silence, *takes[1:], status=1)
        assert "Learnt Gran's lullaby: 3 takes" in taught.stdout and "No tune was heard" in taught.stderr
        user.run("teach", "grace amazing", hums["Für Elise"])
        assert "Auld Lang Syne" in user.run("teach", "traditional", takes[0], status=1).stderr

    shutil.rmtree(user.home / "data/humdinger/index")
    (moved := tmp_path / "moved").mkdir()
    for name in ("Amazing Grace", "Ode to Joy"):
        shutil.copy(music / f"{name}.flac", moved / f"{name[0]}.flac")
    elise = save(tmp_path / "elise.flac", synthesis.hum(TUNE["Für Elise"], 30))
    with user.serving(moved):
        bells, grace = user.json("query", hums["Jingle Bells"], elise)
        assert (bells["verdict"], bells["results"][0]["title"], bells["results"][0]["path"]) == (
            "match",
            "Gran's lullaby",
            None,
        )
        assert (grace["verdict"], grace["results"][0]["path"]) == ("match", str(moved / "A.flac"))
        assert [(each["title"], each["takes"]) for each in user.json("teach", "--list")] == [
            ("Amazing Grace", 1),
            ("Gran's lullaby", 3),
        ]
        assert "Nothing has been taught" in user.run("teach", "--forget", "gran", status=1).stderr
        assert "Forgot Gran's lullaby" in user.run("teach", "--forget", "grans").stdout
        assert user.json("query", hums["Jingle Bells"])[0]["verdict"] == "none"


def test_a_take_can_come_from_the_microphone(server, microphone, tmp_path):
    over_and_over = np.tile(synthesis.hum(TUNE["Für Elise"], 0, seconds=4)[synthesis.RATE_HZ // 3 :], 30)
    with microphone.playing(save(tmp_path / "hum.flac", over_and_over)):
        taught = server.owner.run("teach", "--title", "Doorbell", "--seconds", 4, env=microphone.environment)
    assert "Hum Doorbell" in taught.stderr and "Learnt Doorbell: 1 take" in taught.stdout
    server.owner.run("teach", "--forget", "--title", "Doorbell")


def test_a_track_may_be_several_words_and_a_stray_word_teaches_nothing(indexed_user, hums):
    user, take = indexed_user, hums["Für Elise"]
    with user.serving():
        taught = user.run("teach", "ode", "to", "joy", "missing.m4a", take, status=1)
        assert "Learnt Ode to Joy" in taught.stdout and taught.stderr.startswith("missing.m4a cannot be opened")
        assert len(taught.stderr.splitlines()) == 1
        assert 'No track fits "silent movie"' in user.run("teach", "silent", "movie", take, status=1).stderr
        assert "put that in quotes" in user.run("teach", "--title", "Gran's", "lullaby", take, status=2).stderr
        assert [each["title"] for each in user.json("teach", "--list")] == ["Ode to Joy"]
