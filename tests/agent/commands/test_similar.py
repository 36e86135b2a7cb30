import click
import pytest

from humdinger.agent.commands.similar import similar
from tests.product import LIBRARY


def test_a_track_is_named_by_path_id_or_words(server, music):
    (by_words,) = server.owner.json("similar", "ode", "BEETHOVEN")
    assert sorted(result["title"] for result in by_words["results"]) == sorted(set(LIBRARY) - {"Ode to Joy"})
    assert server.owner.json("similar", "Ode to Joy.flac", cwd=music)[0]["results"] == by_words["results"]
    assert (
        server.owner.json("similar", f"/mounted/elsewhere/{music.name}/Ode to Joy.flac")[0]["results"]
        == by_words["results"]
    )
    nearest = by_words["results"][0]
    assert nearest["id"] not in [result["id"] for result in server.owner.json("similar", nearest["id"])[0]["results"]]


def test_ambiguous_words_list_the_choices_and_unknown_ones_say_so(server):
    lines = server.owner.run("similar", "traditional", status=1).stderr.splitlines()
    assert lines[0].startswith("3 tracks fit") and "Greensleeves" in lines[3]
    assert "No track fits" in server.owner.run("similar", "polka", status=1).stderr


def test_a_playlist_starts_at_its_seed_caps_artists_and_moves_the_paths(server, music, tmp_path):
    flags = ["--playlist", tmp_path / "mix.m3u8", "--per-artist", 1, "--prefix", music, "/mnt/music"]
    server.owner.run("similar", "greensleeves", "--and", "susanna", *flags)
    first, *rest = (line for line in (tmp_path / "mix.m3u8").read_text().splitlines() if not line.startswith("#"))
    assert first == "/mnt/music/Greensleeves.flac"
    assert sorted(rest) == [f"/mnt/music/{title}.flac" for title in ("Ode to Joy", "Oh! Susanna", "Silent Night")]
    assert (
        "Cannot write"
        in server.owner.run("similar", "susanna", "--playlist", tmp_path / "no/mix.m3u8", status=1).stderr
    )


def test_a_playlist_leads_to_a_track_and_leaves_out_others(server):
    (reply,) = server.owner.json("similar", "susanna", "--to", "joy", "--without", "traditional")
    assert [result["title"] for result in reply["results"]] == ["Oh! Susanna", "Silent Night", "Ode to Joy"]


def test_years_as_people_write_them():
    def years(text):
        return similar.make_context("similar", ["seed", "--years", text]).params["years"]

    written = ["1969", "1965-1975", "1965 \u2013 1975", "1990-", "-1959", "1980s"]
    assert list(map(years, written)) == [(1969, 1969), *[(1965, 1975)] * 2, (1990, None), (None, 1959), (1980, 1989)]
    for wrong in ("", "-", "80s", "1975-1965", "19651975", "1965-75"):
        with pytest.raises(click.BadParameter):
            years(wrong)
