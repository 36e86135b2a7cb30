from tests.product import save
from tests.server.library.tools import clip


def test_words_are_listed_a_page_at_a_time(server):
    first = server.owner.run("search", "traditional", "--top", 2)
    assert len(first.stdout.splitlines()) == 2 and "--page 2" in first.stderr
    (second,) = server.owner.json("search", "traditional", "--top", 2, "--page", 2)
    (last,) = second["results"]
    assert second["next_page"] is None and last["title"] not in first.stdout and last["duration_s"] > 10
    assert "No track has" in server.owner.run("search", "polka").stderr


def test_with_no_server_the_stored_library_answers_and_tags_cannot_steer_the_terminal(user, tmp_path):
    save(tmp_path / "music/a.flac", clip(0), title="Song", album="Red\x1b[31m", date="1969", lyrics="hello darkness")
    (tmp_path / "music/b.xm").touch()
    user.run("index", tmp_path / "music")
    assert user.run("search", "hello", "darkness").stdout.endswith("0:04  Song  [Red [31m, 1969]\n")
    assert user.run("status").stdout.endswith(": 1 .xm\n")
