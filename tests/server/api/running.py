"""A real server on loopback, but in this process: it starts at once, and a test can reach into it."""

import asyncio
import http.client
import shutil
import socket
import threading
from contextlib import closing, contextmanager

import psutil
import pytest

from humdinger.agent.network.client import Address, Connection
from humdinger.server.api.listeners import LOOPBACK, Listeners
from humdinger.server.session.state import AppState
from humdinger.shared.settings import Settings
from tests.product import PATIENCE_S


class Running:
    def __init__(self, state):
        self.state, self.access = state, state.access
        self.listeners = Listeners(state, LOOPBACK, 0, 0)
        self.address = Address(LOOPBACK, self.listeners.port)

    def connect(self):
        return closing(Connection(self.address))

    @contextmanager
    def greeted(self, token=None):
        with self.connect() as connection:
            connection.greet(token or self.access.owner_token)
            yield connection

    def new_token(self, name="guest"):
        return self.access.pair_by_code(self.access.invite().code, name, "elsewhere")

    def http(self, method, path, body=None, headers=None):
        """The status and the body, from the plain port."""
        with closing(http.client.HTTPConnection(LOOPBACK, self.listeners.local_port, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()


@contextmanager
def running(data, **settings):
    server = Running(AppState(Settings(data=data, name="nas", **settings), ()))
    thread = threading.Thread(target=asyncio.run, args=[server.listeners.serve()])
    thread.start()
    try:
        yield server
    finally:
        server.state.stop.set()
        thread.join()


def copy_of_index(indexed_home, data):
    shutil.copytree(indexed_home / "data/humdinger/index", data / "index")
    return data


@pytest.fixture
def nas(tmp_path, indexed_home):
    """It serves `music`."""
    with running(copy_of_index(indexed_home, tmp_path / "nas")) as server:
        yield server


@contextmanager
def response_to(nas, path, token):
    """A response whose body has not been read. Little of it fits in the client's socket."""
    with closing(http.client.HTTPConnection("127.0.0.1", nas.listeners.local_port, timeout=PATIENCE_S)) as connection:
        connection.connect()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        with connection.getresponse() as response:
            assert response.status == 200
            yield response


def open_tracks():
    """The audio files that this process has open."""
    return [file for file in psutil.Process().open_files() if file.path.endswith(".flac")]
