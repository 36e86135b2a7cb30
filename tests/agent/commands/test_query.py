import json
import subprocess

import av
import numpy as np
import pytest

from humdinger.agent.demo import synthesis
from tests.product import LIBRARY, TUNE, arrangement, save

RATE_HZ = synthesis.RATE_HZ


def ask(server, *arguments, **options):
    return server.owner.json("query", *arguments, "--server", server.address, **options)


def encode(file, channels, codec, rate_hz=RATE_HZ):
    with av.open(str(file), "w") as container:
        layout = "mono" if len(channels) == 1 else "stereo"
        stream = container.add_stream(codec, rate_hz, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.array(channels, np.float32), "fltp", layout)
        frame.rate = RATE_HZ
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file


def test_each_hum_finds_its_tune_in_the_documented_form(server, hums, music):
    answers = ask(server, *(hums[title] for title in LIBRARY), "--top", 3)
    assert [answer["results"][0]["title"] for answer in answers] == list(LIBRARY)
    answer = answers[2]
    leader, *others = answer.pop("results")
    assert answer == {
        "query": str(hums["Greensleeves"]),
        "final": True,
        "heard_s": pytest.approx(10, abs=0.02),
        "mode": "hum",
        "verdict": "match",
        "tracks_indexed": 6,
        "tracks_total": 6,
    }
    assert list(leader) == [
        *("id", "path", "title", "artist", "album", "album_artist", "track_number", "disc_number", "year", "genre"),
        *("musicbrainz_recording_id", "musicbrainz_release_id", "musicbrainz_artist_ids", "duration_s"),
        *("confidence", "position_s", "passage_s", "copies", "versions"),
    ]
    assert (leader["path"], leader["artist"], leader["album"]) == (
        str(music / "Greensleeves.flac"),
        "Traditional",
        None,
    )
    assert len(others) == 2


def test_a_hum_from_the_middle_is_placed_there(server, tmp_path):
    tune = TUNE["Silent Night"]
    (answer,) = ask(server, save(tmp_path / "middle.flac", synthesis.hum(tune, 5, first_note=8)))
    verse_s = len(arrangement("Silent Night")) / RATE_HZ / 2
    expected_s = tune.notes()[8][0] * 60 / tune.beats_per_minute - 0.3
    assert answer["results"][0]["title"] == "Silent Night"
    assert answer["results"][0]["position_s"] % verse_s == pytest.approx(expected_s, abs=0.5)


def test_quiet_one_sided_cancelling_and_whistled_hums_work_like_any_other(server, tmp_path):
    hum = synthesis.hum(TUNE["Ode to Joy"], 3)
    files = [
        encode(tmp_path / "quiet.wav", [hum * 3e-4], "pcm_f32le"),
        encode(tmp_path / "right.wav", [0 * hum, hum], "pcm_s16le", 48_000),
        encode(tmp_path / "cancelling.wav", [hum, -hum], "pcm_s16le"),
        encode(tmp_path / "memo.m4a", [hum], "aac", 44_100),
        encode(tmp_path / "low.wav", [synthesis.hum(TUNE["Ode to Joy"], 3, octave=-2)], "pcm_s16le", 8_000),
        encode(tmp_path / "high.wav", [synthesis.hum(TUNE["Ode to Joy"], 3, octave=2)], "pcm_s16le"),
    ]
    assert [(answer["verdict"], answer["results"][0]["title"]) for answer in ask(server, *files)] == [
        ("match", "Ode to Joy")
    ] * 6


@pytest.mark.parametrize(("name", "codec"), [("hum.wav", "pcm_s16le"), ("memo.m4a", "aac")])
def test_standard_input_may_be_a_pipe(server, tmp_path, name, codec):
    file = encode(tmp_path / name, [synthesis.hum(TUNE["Ode to Joy"], 3)], codec)
    with subprocess.Popen(["cat", file], stdout=subprocess.PIPE) as pipe:
        (answer,) = ask(server, "-", stdin=pipe.stdout)
    assert (answer["query"], answer["results"][0]["title"]) == ("-", "Ode to Joy")


@pytest.mark.parametrize("mode", ["auto", "hum", "room"])
def test_silence_noise_a_tone_and_an_unknown_tune_name_no_song(server, tmp_path, hums, mode):
    rng, time_s = np.random.default_rng(0), np.arange(8 * RATE_HZ) / RATE_HZ
    sounds = [0 * time_s, 0.1 * rng.standard_normal(len(time_s)), 0.3 * np.sin(2 * np.pi * 220 * time_s)]
    files = [save(tmp_path / f"{number}.flac", sound) for number, sound in enumerate(sounds)]
    silence, noise, tone, unknown = ask(server, *files, hums["Für Elise"], "--mode", mode)
    assert [answer["verdict"] for answer in (silence, noise, tone, unknown)] == ["none"] * 4
    assert silence["results"] == []
    assert noise["results"] and unknown["results"]


def test_auto_mode_names_a_recording_and_offers_sound_alikes_or_the_tune_for_other_music(server, tmp_path):
    passage = slice(7 * RATE_HZ, 17 * RATE_HZ)
    noise = 0.03 * np.random.default_rng(0).standard_normal(10 * RATE_HZ)
    sounds = [
        arrangement("Oh! Susanna")[passage] + noise,
        arrangement("Für Elise")[passage],
        synthesis.arrange(TUNE["Greensleeves"], 21)[passage],
    ]
    record, other, cover = ask(
        server, *(save(tmp_path / f"{number}.flac", sound) for number, sound in enumerate(sounds))
    )
    assert (record["mode"], record["verdict"], record["results"][0]["title"]) == (
        "room",
        "match",
        "Oh! Susanna",
    )
    assert record["results"][0]["position_s"] % (len(arrangement("Oh! Susanna")) / RATE_HZ / 2) == pytest.approx(
        7, abs=0.1
    )
    assert (other["mode"], other["verdict"]) == ("similar", "unsure")
    assert (cover["mode"], cover["verdict"], cover["results"][0]["title"]) == (
        "hum",
        "match",
        "Greensleeves",
    )


def test_updates_lead_to_the_same_final_ranking(server, hums):
    *earlier, final = ask(server, hums["Amazing Grace"], "--updates", "--seconds", 6)
    assert [answer["heard_s"] for answer in earlier] == [step / 4 for step in range(1, 25)]
    assert not any(answer["final"] for answer in earlier)
    (alone,) = ask(server, hums["Amazing Grace"], "--seconds", 6)
    assert (final["final"], final["heard_s"]) == (True, 6)
    assert final == alone


def test_an_unreadable_file_is_reported_and_the_rest_go_on(server, hums, tmp_path):
    (text := tmp_path / "notes.wav").write_text("not sound")
    (empty := tmp_path / "empty.mp3").touch()
    *failures, answer = ask(server, text, empty, tmp_path / "absent.wav", tmp_path, hums["Ode to Joy"], status=1)
    assert [list(failure) for failure in failures] == [["query", "error"]] * 4
    assert "not audio" in failures[0]["error"] and "No such file" in failures[2]["error"]
    assert answer["verdict"] == "match"


@pytest.mark.parametrize(
    "flags",
    [
        ["--top", "0"],
        ["--seconds", "nan"],
        ["--mode", "loud"],
        ["--server", "a:b:["],
        ["--server", "a", "--library", "b"],
    ],
)
def test_wrong_usage_exits_with_2(user, hums, flags):
    user.run("query", hums["Ode to Joy"], *flags, status=2)


def test_library_searches_only_there_and_leaves_other_folders_alone(indexed_user, hums, music, tmp_path):
    title = "\x1b[31m[bold]Bells"
    save(tmp_path / "other" / "bells.flac", arrangement("Jingle Bells"), title=title)
    shown = indexed_user.run("query", hums["Jingle Bells"], hums["Ode to Joy"], "--library", tmp_path / "other").stdout
    assert "[31m[bold]Bells" in shown and "\x1b" not in shown and "Ode to Joy" not in shown
    (status,) = indexed_user.json("status")
    assert status["folders"] == [{"path": str(music), "tracks": 6, "tracks_offline": 0}]


def test_what_is_missing_is_named_in_one_line(user, hums, tmp_path):
    (tmp_path / "empty").mkdir()
    for flags, cause in [
        (["--server", "127.0.0.1:1"], "No Humdinger server answers at 127.0.0.1:1"),
        (["--library", tmp_path / "empty"], "holds no music"),
        (["--library", tmp_path / "absent"], "is not a folder"),
    ]:
        failed = user.run("query", hums["Ode to Joy"], "--json", *flags, status=1)
        assert failed.stdout == "" and cause in failed.stderr and failed.stderr.count("\n") == 1
    with user.serving(tmp_path / "empty") as empty:
        assert "library is empty" in user.run("query", hums["Ode to Joy"], "--server", empty.address, status=1).stderr
        assert "library is empty" in user.run("monitor", hums["Ode to Joy"], status=1).stderr


def test_several_agents_query_at_once(server, hums):
    running = [server.owner.start("query", hums[title], "--json", "--updates") for title in LIBRARY[:3]]
    finals = [json.loads(process.communicate()[0].splitlines()[-1]) for process in running]
    assert [answer["results"][0]["title"] for answer in finals] == list(LIBRARY[:3])
