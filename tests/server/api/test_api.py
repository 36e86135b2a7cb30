import base64
import io
import json
import wave

import numpy as np
import pytest
import segno
import soxr
from websockets.exceptions import InvalidStatus

from humdinger.agent.demo import synthesis
from tests.product import TUNE


def rankings(socket):
    for frame in socket:
        if (reply := json.loads(frame))["type"] != "welcome":
            yield reply
        if reply.get("final"):
            return


@pytest.mark.parametrize(
    "path",
    ["/session", "/api/tracks/x/audio", "/api/tracks/x/cover", "/api/playlist.m3u8", "/api/events", "/api/now-playing"],
)
def test_a_stranger_gets_nothing(http, path):
    assert http(path, Authorization="").status == 401


@pytest.mark.parametrize("path", ["/api", "/api/query", "/api/teach", "/api/melody", "/api/invite"])
def test_a_stranger_changes_nothing(http, path):
    assert http(path, {}, Authorization="").status == 401


def test_a_stranger_is_not_listened_to(http):
    with http.socket(paired=False) as socket:
        socket.send('{"type": "listen"}')
        assert json.loads(socket.recv())["code"] == "unpaired"


def test_a_code_becomes_a_token_once_and_no_cookie(http):
    form = {"code": http.ask("invite")["code"], "name": "Phone"}
    paired = http("/session", form, Authorization="")
    assert "Set-Cookie" not in paired.headers
    behind_a_login = {"Authorization": "Basic cHJveHk6", "Humdinger_Token": paired.json["token"]}
    assert http("/session", **behind_a_login).json == {"client": paired.json["client"]}
    assert http("/session", form, Authorization="").status == 401
    http.ask("revoke", client=paired.json["client"])
    assert http("/session", **behind_a_login).status == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_other_sites_may_only_link_to_the_page(http, headers):
    assert http("/api", {"type": "get_status"}, **headers).status == 403
    assert http(f"/api/tracks/{http.track_id('Ode')}/audio", **headers).status == 403
    assert "default-src 'none'" in http("/", **headers).headers["Content-Security-Policy"]


def test_other_sites_get_no_socket(http):
    with pytest.raises(InvalidStatus, match="403"), http.socket("https://elsewhere.test"):
        pass


def test_files_are_served_by_track_id_only(http, music):
    for name in ("Ode%20to%20Joy.flac", "Ode", str(music / "Greensleeves.flac").replace("/", "%2F")):
        assert http(f"/api/tracks/{name}/audio").status == http(f"/api/tracks/{name}/cover").status == 404
    assert http("/app.py").status == http("/..%2Fapp.py").status == 404


def test_a_link_for_another_device_is_not_to_loopback(http, own_server):
    proxied = http("/api/invite", {"page_url": "https://home.test/music/"}).json
    assert proxied["link"] == f"https://home.test/music/#pair={proxied['code']}"
    assert [bytearray(map(int, row)) for row in proxied["qr"]] == list(segno.make_qr(proxied["link"]).matrix)
    assert http("/api/invite", {"page_url": http.url}).json["link"].startswith(f"https://{own_server.address}/#")


def test_an_upload_gets_the_answer_of_the_query_command(http, own_server, hums):
    [expected] = own_server.owner.json("query", hums["Ode to Joy"], "--server", own_server.address, "--top", 3)
    reply = http("/api/query?top=3", hums["Ode to Joy"].read_bytes()).json
    assert reply["results"][0]["title"] == "Ode to Joy"
    assert [(each["id"], each["confidence"]) for each in reply["results"]] == [
        (each["id"], each["confidence"]) for each in expected["results"]
    ]


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/api/query", b"not audio", 422),
        ("/api/query", b"", 422),
        ("/api/query?top=0", b"", 400),
        ("/api/teach", {"track": "Ode", "take": "AAAA"}, 400),
        ("/api/teach", {"track": "Ode", "take": ""}, 422),
        ("/api/teach", {"take": ""}, 400),
        ("/api/melody", {"take": ""}, 422),
        ("/api/playlist.m3u8", None, 400),
    ],
)
def test_a_wrong_request_is_explained(http, path, body, status):
    reply = http(path, body)
    assert (reply.status, reply.json["type"]) == (status, "error")


@pytest.mark.parametrize("rate_hz", [8000, 48_000])
def test_the_socket_hears_sound_at_any_rate(http, rate_hz):
    sound = soxr.resample(synthesis.hum(TUNE["Oh! Susanna"], 2), synthesis.RATE_HZ, rate_hz)
    with http.socket(http.url.rstrip("/")) as socket:
        socket.send(json.dumps({"type": "listen", "rate_hz": rate_hz}))
        for block in np.array_split(sound, 40):
            socket.send(block.astype("<f4").tobytes())
        socket.send('{"type": "end"}')
        replies = list(rankings(socket))
    assert replies[-1]["results"][0]["title"] == "Oh! Susanna"
    assert replies[-1]["heard_s"] == pytest.approx(10, abs=0.15)
    assert 4 * sum(len(reply["pitch"]) for reply in replies) == len(base64.b64decode(replies[-1]["take"]))


@pytest.mark.parametrize(
    "frames",
    [
        [bytes(8)],
        ['{"type": "listen", "rate_hz": 1}'],
        ['{"type": "listen"}', bytes(3)],
        ['{"type": "listen"}'] * 2,
        ["["],
    ],
)
def test_a_wrong_frame_is_explained(http, frames):
    with http.socket() as socket:
        for frame in frames:
            socket.send(frame)
        assert next(reply for reply in rankings(socket) if reply["type"] == "error")["code"] == "protocol"


def test_only_the_right_melody_lies_under_the_hum(http, hums):
    heard = http("/api/query", hums["Auld Lang Syne"].read_bytes()).json

    def share_covered(words):
        notes = http("/api/melody", {"track": http.track_id(words), "take": heard["take"]}).json["notes"]
        voiced = [(0.032 * frame, midi) for frame, midi in enumerate(heard["pitch"]) if midi]
        return np.mean([any(a <= s <= b and abs(note - midi) < 0.7 for a, b, note in notes) for s, midi in voiced])

    assert share_covered("Auld") > max(0.75, share_covered("Greensleeves") + 0.1)


def test_a_hum_becomes_a_tune_with_a_melody_and_no_sound(http, hums):
    take = http("/api/query", hums["Jingle Bells"].read_bytes()).json["take"]
    [lesson] = http("/api/teach", {"title": "Sleigh song", "take": take}).json["lessons"]
    tune = lesson["track"]["id"]
    assert http("/api/query", hums["Jingle Bells"].read_bytes()).json["results"][0]["id"] == tune
    assert len(http("/api/melody", {"track": tune, "take": take}).json["notes"]) > 5
    assert http(f"/api/tracks/{tune}/audio").status == 404
    http.ask("forget", track=tune)


def test_audio_is_served_in_ranges(http):
    path = f"/api/tracks/{http.track_id('Ode')}/audio"
    whole = http(path).body
    with wave.open(io.BytesIO(whole)) as file:
        assert 44 + 4 * file.getnframes() == len(whole)
    part = http(path, Range="bytes=0-1")
    assert (part.status, part.headers["Content-Range"], part.body) == (206, f"bytes 0-1/{len(whole)}", b"RI")
    assert http(path, Range="bytes=41-5000").body == whole[41:5001]
    assert len(http(path, Range="bytes=-7").body) == len(http(path, Range=f"bytes={len(whole) - 7}-").body) == 7
    assert http(path, Range=f"bytes={len(whole)}-").status == 416


def test_a_playlist_can_point_elsewhere(http, music):
    text = http(f"/api/playlist.m3u8?tracks={http.track_id('Ode')},gone&old={music}&new=smb://nas").body.decode()
    assert text.splitlines()[2:] == ["smb://nas/Ode%20to%20Joy.flac"]
