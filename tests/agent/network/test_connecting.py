import secrets
import socket
import threading
from contextlib import contextmanager

import pytest

from humdinger.agent.network import connecting as finding
from humdinger.agent.network import discovery
from humdinger.agent.network.client import Address, Connection
from humdinger.agent.network.connecting import connected
from humdinger.server.api.advertising import advertise
from humdinger.server.session.conversation import Conversation
from humdinger.shared import protocol
from humdinger.shared.credentials import Credential, load_credentials, save_credential
from humdinger.shared.errors import ProtocolError, ServerError, SettingsError, UnpairedError
from humdinger.shared.messages import Welcome
from humdinger.shared.settings import Settings
from tests.server.api.running import running

ON_LOOPBACK = Settings(interfaces=("127.0.0.1",))


@pytest.fixture(autouse=True)
def newcomer(tmp_path, monkeypatch):
    """With a service type of its own, a test hears of no server but those that it starts."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    monkeypatch.setenv("HUMDINGER_INTERFACES", "127.0.0.1")
    service_type = f"_h{secrets.token_hex(5)}._tcp.local."
    for module in (protocol, discovery):
        monkeypatch.setattr(module, "SERVICE_TYPE", service_type)


@contextmanager
def advertised(data, claimed_fingerprint=None):
    with running(data) as server:
        fingerprint, stop = claimed_fingerprint or server.access.fingerprint, server.state.stop
        thread = threading.Thread(
            target=advertise, args=["nas", fingerprint, "127.0.0.1", server.address.port, (), stop]
        )
        thread.start()
        yield server
    thread.join()


def remember(server, port=None):
    credential = Credential(
        server.access.fingerprint, server.access.owner_token, "nas", "127.0.0.1", port or server.address.port
    )
    save_credential(credential)


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize(
    ("text", "host", "port"),
    [
        ("nas", "nas", 8440),
        ("nas:1", "nas", 1),
        ("https://nas:1/", "nas", 1),
        ("::1", "::1", 8440),
        ("[::1]:1", "::1", 1),
    ],
)
def test_addresses(text, host, port):
    assert Address.parse(text) == Address(host, port) == Address.parse(str(Address(host, port)))


@pytest.mark.parametrize("text", [":1", "nas:x", "nas:99999", "[::1"])
def test_what_is_no_address(text):
    with pytest.raises(SettingsError, match="HOST:PORT"):
        Address.parse(text)


def test_a_server_that_has_moved_is_discovered_and_remembered(tmp_path, closed_port, monkeypatch):
    monkeypatch.setattr(finding, "SEARCH_S", 60)
    with advertised(tmp_path / "data") as server:
        remember(server, closed_port)
        with connected(ON_LOOPBACK) as connection:
            assert connection.address == server.address
    assert load_credentials()[server.access.fingerprint].port == server.address.port


def test_a_server_that_is_slow_to_shake_hands_is_waited_for(tmp_path, monkeypatch):
    search_is_over = threading.Event()

    @contextmanager
    def browsing(*_):
        yield
        search_is_over.set()

    monkeypatch.setattr(discovery, "browsing", browsing)
    monkeypatch.setattr(finding, "SEARCH_S", 0)
    monkeypatch.setattr(finding, "Connection", lambda address: search_is_over.wait() and Connection(address))
    with running(tmp_path / "data") as server:
        remember(server)
        with connected(ON_LOOPBACK) as connection:
            assert connection.address == server.address


def test_a_look_alike_is_sent_nothing(tmp_path, monkeypatch):
    heard = []
    monkeypatch.setattr(finding, "SEARCH_S", 1)
    monkeypatch.setattr(Conversation, "handle", lambda _, messages, breach: heard.extend(messages) or [])
    with running(tmp_path / "real") as real, advertised(tmp_path / "fake", real.access.fingerprint) as fake:
        remember(real, fake.address.port)
        for settings in (ON_LOOPBACK, Settings(server=str(fake.address))):
            with pytest.raises(UnpairedError, match="clients invite"), connected(settings):
                pass
    assert heard == []


def test_a_further_connection_sends_nothing_to_another_server_at_that_address(tmp_path, monkeypatch):
    with running(tmp_path / "real") as real, running(tmp_path / "fake") as fake, real.greeted() as connection:
        connection.another().close()
        connection.address = fake.address
        monkeypatch.setattr(Connection, "send", lambda *_: pytest.fail("the token was sent"))
        with pytest.raises(ServerError, match="Lost the server"):
            connection.another()


def test_of_two_servers_the_last_paired_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(finding, "_HEAD_START_S", 60)
    with running(tmp_path / "a") as first, running(tmp_path / "b") as second:
        for server in (first, second, first):
            remember(server)
            with connected(ON_LOOPBACK) as connection:
                assert connection.address == server.address


def test_no_server_says_what_to_do(tmp_path, closed_port, monkeypatch):
    monkeypatch.setattr(finding, "SEARCH_S", 0.1)
    (damaged := tmp_path / "config/humdinger/servers").mkdir(parents=True)
    (damaged / "a.json").write_bytes(b'{"name": "\xff')
    for settings in (ON_LOOPBACK, Settings(server=f"127.0.0.1:{closed_port}")):
        with pytest.raises(ServerError, match="humdinger serve"), connected(settings):
            pass


def test_a_server_that_welcomes_in_another_version_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(Conversation, "_greet", lambda *_: Welcome(protocol.VERSION + 1, "nas"))
    with running(tmp_path / "data") as server:
        remember(server)
        with pytest.raises(ProtocolError, match="upgrade Humdinger on the client"), connected(ON_LOOPBACK):
            pass
