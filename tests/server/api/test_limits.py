import gc
import socket
import ssl
import threading
import time
from contextlib import ExitStack, closing

import pytest

from humdinger.server.api import connection_limiter, websocket
from humdinger.server.api.listeners import Listeners
from humdinger.server.api.rate_limiter import RateLimiter
from humdinger.server.personal.certificate import new_identity_pem
from humdinger.server.session import conversation, handlers
from humdinger.shared import messages as m
from humdinger.shared import pairing, protocol
from humdinger.shared.errors import ProtocolError, ServerError
from tests.benchmarks.fuzz import Socket
from tests.product import wait_for
from tests.server.api.running import open_tracks, response_to, running


def tcp(port, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", port), 60, (source, 0))


def test_message_size_and_query_length(nas):
    for messages, limit in (
        ([m.Features(1, bytes(protocol.MAX_MESSAGE_BYTES))], "131072 bytes"),
        ([m.StartQuery(), m.Features(protocol.MAX_QUERY_S + 1)], "3600 s"),
        ([m.StartTake(title="x"), m.Features(protocol.MAX_TAKE_S + 1)], "60 s"),
        ([m.StartMonitor("x"), m.Features(protocol.MAX_MONITOR_S + 1)], "86400 s"),
    ):
        with nas.greeted() as connection, pytest.raises(ProtocolError, match=limit):
            list(map(connection.send, messages))
            connection.receive(m.Ranking)
    status, body = nas.http("POST", "/api/pair", bytes(protocol.MAX_MESSAGE_BYTES + 1))
    assert status == 400 and b"at most" in body


def test_a_rate_limiter_lets_a_burst_through_and_spreads_the_rest():
    rate_limiter = RateLimiter(4)
    assert [rate_limiter.delay_s(100) for _ in range(7)] == [0, 0, 0, 0, 0.25, 0.5, 0.75]
    assert [rate_limiter.delay_s(200) for _ in range(5)] == [0, 0, 0, 0, 0.25]


def test_a_flood_is_held_back_and_still_answered(nas, monkeypatch):
    delays_s = []
    delay_s = RateLimiter.delay_s
    monkeypatch.setattr(
        RateLimiter, "delay_s", lambda rate_limiter, _: delays_s.append(delay_s(rate_limiter, 100)) or 0
    )
    monkeypatch.setattr(RateLimiter, "is_used", lambda _: True)  # By the real clock, a sweep would find it long unused.
    monkeypatch.setattr(websocket, "MESSAGES_PER_S", 4)
    monkeypatch.setattr(connection_limiter, "REQUESTS_PER_S", 2)
    with nas.greeted() as connection:
        for _ in range(7):
            connection.send(m.GetClients())
        assert [connection.receive(m.Clients).clients for _ in range(7)] == [[]] * 7
    assert delays_s == [0, 0, 0, 0, 0, 0, 0.25, 0.5, 0.75, 1]  # The connection, its request, and eight messages.
    assert nas.http("GET", "/health")[0] == 200 and delays_s[-2:] == [0.5, 1]


def test_a_long_file_stays_just_ahead_of_the_server_so_that_pings_get_through(nas, monkeypatch):
    sent, leads, rounds_s = [], [], []

    def handle(talk, messages, breach, handle=conversation.Conversation.handle):
        if heard_s := [message.heard_s for message in messages if isinstance(message, m.Features)]:
            time.sleep(0.02)
            leads.append(len(sent) - sent.index(heard_s[0]))
            rounds_s.append(heard_s[-1] - heard_s[0])
        return handle(talk, [message for message in messages if not isinstance(message, m.Features)], breach)

    monkeypatch.setattr(conversation.Conversation, "handle", handle)
    monkeypatch.setattr(websocket, "_QUEUE_BYTES", 100_000)
    with nas.greeted() as connection:
        for heard_s in range(0, 1000, 10):
            sent.append(heard_s)
            connection.send(m.Features(heard_s, bytes(10_000)))
        connection.ask(m.GetStatus(), m.Status)
    assert max(leads) <= 25 and max(rounds_s) <= 30


def test_connections_are_limited_even_before_their_handshake(nas, monkeypatch):
    monkeypatch.setattr(connection_limiter, "CONNECTIONS", connection_limiter.CONNECTIONS_PER_ADDRESS + 2)
    with ExitStack() as stack:
        for _ in range(connection_limiter.CONNECTIONS_PER_ADDRESS):
            stack.enter_context(tcp(nas.address.port, "127.0.0.2"))
        assert stack.enter_context(tcp(nas.address.port, "127.0.0.2")).recv(1) == b""
        with nas.greeted(), nas.greeted(), pytest.raises(ServerError):
            nas.connect()

    def is_admitted():
        with ExitStack() as stack:
            try:
                return stack.enter_context(closing(Socket(nas.listeners.local_port, "127.0.0.2")))
            except ConnectionError:
                return False

    wait_for(is_admitted, "the places to be given back")


def test_those_who_say_nothing_are_sent_away(nas, monkeypatch):
    opened, open_stream = [], handlers.open_stream
    monkeypatch.setattr(handlers, "open_stream", lambda *start: opened.append(open_stream(*start)) or opened[0])
    with nas.greeted() as idle, nas.greeted() as monitor, nas.connect() as mute:
        monitor.send(m.StartMonitor("kitchen"))
        wait_for(lambda: opened, "the monitor to be known as one")
        with tcp(nas.listeners.local_port) as dawdling:
            dawdling.sendall(b"GET /health HT")
            for module, name in ((connection_limiter, "GREETING_S"), (websocket, "GREETING_S"), (websocket, "IDLE_S")):
                monkeypatch.setattr(module, name, 0.5)
            with tcp(nas.address.port) as before_tls:
                assert before_tls.recv(1) == dawdling.recv(1) == b""
        for connection, reason in ((mute, "No greeting"), (idle, "Nothing was sent")):
            with pytest.raises(ProtocolError, match=reason):
                connection.receive(m.Welcome)
        assert monitor.ask(m.End(), m.Plays).final


def test_a_client_that_pings_and_never_reads_is_cut_off(nas, monkeypatch):
    monkeypatch.setattr(connection_limiter, "UNREAD_BYTES", 1000)
    monkeypatch.setattr(websocket, "GREETING_S", 600)
    with closing(Socket(nas.listeners.local_port)) as link, pytest.raises(ConnectionError):
        link.tcp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1000)
        for _ in range(1000):
            link.tcp.sendall((b"\x89\xfd" + bytes(4 + 125)) * 1000)


def test_a_client_with_many_slow_requests_holds_up_no_other(nas, monkeypatch):
    release, under_way, answer = threading.Event(), [], handlers.answer

    def slowly(state, request):
        if isinstance(request, m.GetLessons):
            under_way.append(request)
            release.wait()
        return answer(state, request)

    monkeypatch.setattr(handlers, "answer", slowly)
    token = nas.new_token()
    with ExitStack() as stack:
        greedy = [stack.enter_context(nas.greeted(token)) for _ in range(10)]
        stack.callback(release.set)
        for connection in greedy:
            connection.send(m.GetLessons())
        wait_for(lambda: len(under_way) >= 2, "the slow requests")
        with nas.greeted() as other:
            assert other.ask(m.GetStatus(), m.Status).tracks_indexed == 6
        assert len(under_way) == 2


def test_no_client_holds_up_a_stop(nas):
    """One is closing, one never finishes its upload, and one has not begun its handshake."""
    with nas.greeted() as closing_one, tcp(nas.listeners.local_port) as uploading, tcp(nas.address.port):
        uploading.sendall(b"POST /api/pair HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n")
        assert nas.http("GET", "/health")[0] == 200
        closing_one.close()
        nas.state.stop.set()
        assert uploading.recv(1) == b""


def test_the_handshake_ends_with_no_ticket_for_an_agents_threads_to_trip_over(nas):
    with nas.greeted() as connection:
        assert not connection._socket.socket.session.has_ticket


def test_browsers_may_get_another_certificate_than_agents(tmp_path):
    (own := tmp_path / "own.pem").write_bytes(new_identity_pem())
    with running(tmp_path / "data", certificate=own) as server, server.connect() as agent:
        for_browsers = ssl.get_server_certificate((server.address.host, server.address.port))
        assert own.read_text().startswith(for_browsers)
        assert (
            agent.fingerprint
            == server.access.fingerprint
            != pairing.fingerprint(ssl.PEM_cert_to_DER_cert(for_browsers))
        )
        with pytest.raises(ServerError, match="choose another --port"):
            Listeners(server.state, "127.0.0.1", server.address.port, 0)


def test_abandoned_audio_is_closed_without_the_garbage_collector(nas):
    path = f"/api/tracks/{next(iter(nas.state.snapshot.listing.tracks))}/audio"
    gc.disable()
    try:
        for _ in range(10):
            with response_to(nas, path, nas.access.owner_token):
                assert open_tracks()
        wait_for(lambda: not open_tracks(), "the files to be closed")
    finally:
        gc.enable()


def test_the_plain_port_stays_the_same_so_that_a_local_browser_stays_paired(tmp_path):
    with running(tmp_path) as first, running(tmp_path) as beside_it:
        assert beside_it.listeners.local_port != first.listeners.local_port
    with running(tmp_path) as restarted:
        assert restarted.listeners.local_port == first.listeners.local_port
