import json
import mimetypes
import re
import socket
import stat
import time
from contextlib import closing
from pathlib import PurePath
from typing import get_args

import pytest
from starlette.routing import WebSocketRoute

from humdinger.server.api.app import build_app
from humdinger.server.personal import access
from humdinger.shared import messages as m
from humdinger.shared import pairing, protocol
from humdinger.shared.errors import RefusedError, UnpairedError
from tests.benchmarks.fuzz import EXAMPLES, Fuzzer, Socket
from tests.server.api.running import response_to

STATIC = {"/", "/{name}.{suffix}"}
PAIRING = {("POST", "/api/pair"), ("POST", "/session")}


def test_every_route_is_refused_without_a_token(nas):
    track_id = next(iter(nas.state.snapshot.listing.tracks))
    revoked = nas.new_token()
    nas.access.revoke("guest")
    for route in build_app(nas.state).routes:
        path = re.sub(r"{.*?}", track_id, route.path)
        if isinstance(route, WebSocketRoute):
            for first in (m.GetStatus(), m.Hello(protocol.VERSION), '{"type": "listen"}'):
                with closing(Socket(nas.listeners.local_port, path=path)) as link:
                    link.send(first)
                    assert isinstance(link.receive(), m.Error) and link.receive() == 1008
        elif route.path not in {*STATIC, "/health"}:
            for method in {(method, path) for method in route.methods} - PAIRING:
                for token in ("", "guess", revoked):
                    headers = {"Authorization": f"Bearer {token}", "X-Forwarded-For": "127.0.0.1"}
                    assert nas.http(*method, b'{"type": "get_status"}', headers)[0] == 401, method


def test_what_is_open_to_all_gives_nothing_away(nas):
    assert nas.http("GET", "/health") == (200, b'{"status":"ok"}')
    for method in PAIRING:
        assert nas.http(*method, json.dumps({"code": pairing.new_code(), "name": "x"}))[0] == 401
    for path in ("/../app.py", "/..%2fapp.py", "/%2e%2e%5capp.py"):
        assert nas.http("GET", path)[0] == 404


def test_every_message_type_is_refused_without_a_token(nas):
    assert {type(example) for example in EXAMPLES} == set(get_args(m.FromClient))
    for example in EXAMPLES:
        with closing(Socket(nas.listeners.local_port)) as link:
            link.send(example, m.GetStatus())
            assert link.receive().code == "unpaired" and link.receive() == 1008


def test_the_network_port_speaks_only_tls(nas):
    with socket.create_connection((nas.address.host, nas.address.port)) as plain:
        plain.sendall(b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n")
        assert b"HTTP" not in plain.recv(100)


def test_a_code_works_once_and_not_for_long(nas, monkeypatch):
    code = nas.access.invite().code
    token = nas.access.pair_by_code(code.lower().replace("-", " "), "phone", "here")
    assert [client.id for client in nas.access.clients()] == [nas.access.client_id(token)]
    oldest = nas.access.invite().code
    monkeypatch.setattr(access, "MOST_INVITATIONS", 1)
    expiring = nas.access.invite().code
    for spent, later_s in ((code, 0), (oldest, 0), (expiring, access.INVITATION_S)):
        monkeypatch.setattr(access.time, "time", lambda now=time.time() + later_s: now)  # noqa: B008
        with pytest.raises(UnpairedError, match="wrong, used or expired"):
            nas.access.pair_by_code(spent, "again", "here")


def test_guesses_are_throttled_by_address_and_in_all(nas, monkeypatch):
    def guess(address, proof=bytes(32)):
        with pytest.raises(UnpairedError) as refusal:
            nas.access.pair_by_proof(proof, "x", address)
        return "Too many" in str(refusal.value)

    right = pairing.proof(pairing.pairing_key(nas.access.invite().code, nas.access.fingerprint), "client")
    assert [guess("a") for _ in range(6)] == [False] * 5 + [True] and guess("a", right)
    assert nas.new_token()
    assert [guess(f"b{number}") for number in range(96)] == [False] * 95 + [True]
    monkeypatch.setattr(access, "_GUESS_WINDOW_S", 0)
    assert nas.access.pair_by_proof(right, "x", "a")


def test_revoking_ends_a_live_connection_and_its_way_back(nas):
    token = nas.new_token()
    with nas.greeted(token) as connection, nas.greeted() as owner:
        spare = connection.ask(m.Invite(), m.Invitation).code
        connection.send(m.StartMonitor("kitchen"))
        assert owner.ask(m.Revoke("guest"), m.Done).count == 1
        with pytest.raises(UnpairedError):
            connection.receive(m.Plays)
        with pytest.raises(RefusedError, match="No client"):
            owner.ask(m.Revoke("guest"), m.Done)
    with pytest.raises(UnpairedError):
        nas.access.pair_by_code(spare, "guest", "here")


def test_secrets_are_for_the_owner_and_never_logged(nas, caplog):
    caplog.set_level("INFO")
    code = nas.access.invite().code
    token = json.loads(nas.http("POST", "/api/pair", json.dumps({"code": code, "name": "x"}))[1])["token"]
    with nas.greeted(token):
        pass
    personal = nas.access.identity_file.parent
    files = [file for file in personal.iterdir() if file.stat().st_size]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    assert stat.S_IMODE(personal.stat().st_mode) == 0o700
    kept = caplog.text.encode() + b"".join(file.read_bytes() for file in files)
    assert not any(secret.encode() in kept for secret in (token, code, pairing.clean_code(code)))


def test_malformed_messages_are_each_refused_clearly(nas, caplog):
    fuzzer = Fuzzer(nas.listeners.local_port, nas.access.owner_token)
    for _ in range(300):
        fuzzer.send_one()
    assert fuzzer.counts.keys() >= {"refused: protocol", "refused: unpaired", "refused: refused"}
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_the_pages_files_have_fixed_types_whatever_the_system_says(nas, monkeypatch):
    mimetypes.init()
    for path, expected in {"/": "html", "/main.js": "javascript", "/base.css": "css", "/icon.svg": "svg"}.items():
        monkeypatch.setitem(mimetypes.types_map, PurePath(path).suffix or ".html", "text/plain")
        with response_to(nas, path, "") as response:
            assert expected in response.headers["Content-Type"]
