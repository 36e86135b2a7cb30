"""The HTTP API, as another client would use it."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple

from websockets.sync.client import connect

from humdinger.server.personal.schema import personal_folder
from tests.product import PATIENCE_S, wait_for


def local_url(server):
    return wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+/", server.log.read_text()), "the page's address")[0]


def owner_token(server):
    return (personal_folder(server.owner.home / "data/humdinger") / "owner.token").read_text()


class Reply(NamedTuple):
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Http:
    """The server's owner, on its plain port."""

    def __init__(self, server):
        self.url = local_url(server)
        self.host = self.url.split("/")[2]
        self._bearer = {"Authorization": f"Bearer {owner_token(server)}"}

    def __call__(self, path, body=None, method=None, **headers):
        """GET, or POST a body. Underscores in the headers' names stand for hyphens."""
        headers = self._bearer | {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(HTTPConnection(self.host, timeout=PATIENCE_S)) as connection:
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method or ("GET" if body is None else "POST"), path, data, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def ask(self, kind, **fields):
        return self("/api", {"type": kind, **fields}).json

    def track_id(self, words):
        return self.ask("find_track", track=words)["results"][0]["id"]

    def socket(self, origin=None, paired=True):
        headers = self._bearer if paired else None
        return connect(
            f"ws://{self.host}/api/listen", origin=origin, additional_headers=headers, proxy=None, max_queue=None
        )

    def pairing_link(self):
        return f"{self.url}#pair={self.ask('invite')['code']}"
