"""Signed URLs, the cookie of earlier versions, and what a revocation ends."""

import json
import socket
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

from humdinger.server.api import authentication, media
from tests.product import PATIENCE_S, wait_for
from tests.server.api.running import open_tracks, response_to


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def tracks(nas):
    return list(nas.state.snapshot.listing.tracks.values())


def test_a_signed_url_opens_one_path_until_it_expires_or_is_revoked(nas, tracks, monkeypatch):
    token, (track, other, *_) = nas.new_token(), tracks
    reply = json.loads(nas.http("POST", "/api/media-urls", json.dumps({"tracks": [track.id, "x"]}), bearer(token))[1])
    assert list(reply["urls"]) == [track.id] and token not in str(reply)
    audio, cover = (f"/{reply['urls'][track.id][part]}" for part in ("audio", "cover"))

    def statuses(*urls):
        return [nas.http("HEAD", url)[0] for url in urls]

    assert statuses(audio, cover) == [200, 204]
    altered = (
        audio.replace(track.id, other.id),
        cover.replace("/cover", "/audio"),
        audio.replace("expires=", "expires=9"),
        audio.replace("expires=", "expires=x"),
        audio.replace(nas.access.client_id(token), "owner"),
        f"{audio}%C3%A9",
        f"/api/now-playing?{audio.partition('?')[2]}",
    )
    assert set(statuses(*altered)) == {401}
    for later_s, expected in ((1, [200, 401]), (1 + track.duration_s, [401, 401])):
        with monkeypatch.context() as patch:
            now_s = time.time() + media.SIGNED_URL_S + later_s
            patch.setattr(authentication, "time", SimpleNamespace(time=lambda now_s=now_s: now_s))
            assert statuses(audio, cover) == expected
    nas.access.revoke("guest")
    assert statuses(audio, cover) == [401, 401]


def test_an_old_cookie_is_good_for_one_trade_and_nothing_else(nas):
    old_token = nas.new_token()
    client_id, name = nas.access.client_id(old_token), f"humdinger-{nas.access.fingerprint[:8]}"
    cookie = {"Cookie": f"{name}={old_token}"}
    assert nas.http("GET", "/session", headers=cookie)[0] == 401
    assert nas.http("POST", "/api", '{"type": "get_status"}', cookie)[0] == 401
    traded = json.loads(nas.http("PUT", "/session", headers=cookie)[1])
    assert traded["client"] == client_id == nas.access.client_id(traded["token"])
    assert nas.http("PUT", "/session", headers=cookie)[0] == 401
    assert nas.http("GET", "/session", headers=bearer(old_token))[0] == 401
    assert nas.http("PUT", "/session", headers={"Cookie": f"{name}={nas.access.owner_token}"})[0] == 401


def test_revoking_ends_audio_and_events_and_only_that_clients(nas, tracks, monkeypatch, caplog):
    monkeypatch.setattr("humdinger.server.api.events._KEEP_ALIVE_S", 10 * PATIENCE_S)
    token, path = nas.new_token(), f"/api/tracks/{tracks[0].id}/audio"
    with (
        response_to(nas, path, token) as audio,
        response_to(nas, path, nas.access.owner_token) as owners_audio,
        response_to(nas, "/api/events", token) as events,
    ):
        assert len(open_tracks()) == 2 and events.readline().startswith(b"data:")
        nas.access.revoke("guest")
        assert events.read() == b"\n"
        wait_for(lambda: len(open_tracks()) == 1, "the revoked client's file to be closed")
        received_bytes = 0
        with suppress(ConnectionError):
            while block := audio.read1():
                received_bytes += len(block)
        assert received_bytes < 2**18
        assert len(owners_audio.read()) > 2**22
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_an_upload_is_not_answered_if_its_client_is_revoked_meanwhile(nas, hums):
    recording = hums["Ode to Joy"].read_bytes()
    with socket.create_connection(("127.0.0.1", nas.listeners.local_port), PATIENCE_S) as link:
        headers = f"Authorization: Bearer {nas.new_token()}\r\nContent-Length: {len(recording)}\r\nExpect: 100-continue"
        link.sendall(f"POST /api/query HTTP/1.1\r\nHost: x\r\n{headers}\r\n\r\n".encode())
        assert b" 100 " in link.recv(100)
        nas.access.revoke("guest")
        link.sendall(recording)
        assert b" 401 " in link.recv(100)
