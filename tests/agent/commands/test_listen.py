import json
import os
import signal
from functools import partial

from tests.product import await_line, finished


def listening(user, microphone, *arguments, **options):
    process = user.start(*arguments, env=microphone.environment, **options)
    assert await_line(process.stderr).startswith('Listening on the microphone "pulse"')
    return process


def test_a_hum_reaches_a_discovered_server_and_listening_stops_once_sure(server, microphone, hums, user):
    # The owner's pairing, with an address at which the server no longer is.
    (pairing,) = (server.owner.home / "config/humdinger/servers").iterdir()
    (folder := user.home / "config/humdinger/servers").mkdir(parents=True)
    (folder / pairing.name).write_text(json.dumps(json.loads(pairing.read_text()) | {"port": 1}))
    process = listening(user, microphone, "listen", "--json", "--updates")
    first = json.loads(await_line(process.stdout))
    with microphone.playing(hums["Greensleeves"]):
        *earlier, final = map(json.loads, finished(process).stdout.splitlines())
    assert (final["final"], final["verdict"], final["results"][0]["title"]) == (True, "match", "Greensleeves")
    assert first["verdict"] == "none" and not any(ranking["final"] for ranking in (first, *earlier))


def test_seconds_bounds_what_is_heard_and_ctrl_c_gives_the_ranking_so_far(server, microphone, music, hums):
    (ranking,) = server.owner.json("listen", "--seconds", 0.5, env=microphone.environment)
    assert (ranking["heard_s"], ranking["verdict"], ranking["results"]) == (0.5, "none", [])
    flags = ["--json", "--updates", "--library", music]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job inherits an ignored Ctrl-C.
    process = listening(server.owner, microphone, "listen", *flags, start_new_session=True, preexec_fn=heed)
    with microphone.playing(hums["Für Elise"]):
        await_line(process.stdout)
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
    assert json.loads(finished(process).stdout.splitlines()[-1])["final"]


def test_an_unplugged_microphone_is_named(server, microphone):
    process = listening(server.owner, microphone, "listen", "--json", "--updates")
    await_line(process.stdout)
    microphone.unplug()
    assert finished(process, status=1).stderr.splitlines() == [
        "The microphone stopped delivering sound; plug it in again, or choose another with --microphone."
    ]


def test_a_server_that_vanishes_is_named(indexed_user, microphone):
    with indexed_user.serving() as server:
        process = listening(indexed_user, microphone, "listen", "--json", "--updates")
        await_line(process.stdout)
        server.process.kill()
        (line,) = finished(process, status=1).stderr.splitlines()
    assert line.startswith(f"Lost the server at {server.address}")


def test_microphones_are_listed_and_chosen_by_number_or_name(user, microphone):
    lines = user.run("microphones", "--microphone", "PULS", env=microphone.environment).stdout.splitlines()
    (chosen,) = (line for line in lines if line.startswith("*"))
    assert "pulse" in chosen
    assert chosen in user.run("microphones", "--microphone", chosen.split()[1], env=microphone.environment).stdout
    assert (
        "No microphone fits" in user.run("listen", "--microphone", "tuba", env=microphone.environment, status=1).stderr
    )


def test_without_portaudio_the_remedy_is_named(user, tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    assert "install libportaudio2" in user.run("listen", env={"PYTHONPATH": str(tmp_path)}, status=1).stderr


def test_the_demo_hums_for_those_without_a_microphone(user):
    shown = user.run("demo", "--microphone", "none that exists")
    title = shown.stderr.partition('synthesised hum of "')[2].partition('"')[0]
    assert title and f"That tune is {title}" in shown.stdout
    assert "Twinkle, Twinkle, Little Star" in shown.stdout and shown.stdout.count(" s ") > 3
    assert not (user.home / "data/humdinger/index").exists()
