import shutil

import pytest

from tests.product import User, require
from tests.server.api.browser import CHROMIUM, open_browser
from tests.server.api.client import Http
from tests.server.api.running import nas

__all__ = ["nas"]


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    require(CHROMIUM, "needs chromium")
    with open_browser(tmp_path_factory.mktemp("browser")) as opened:
        yield opened


@pytest.fixture(scope="package")
def own_server(tmp_path_factory, indexed_home, music):
    """As `server`, but these tests may teach it, pair with it and leave a history in it."""
    with User(shutil.copytree(indexed_home, tmp_path_factory.mktemp("web") / "home")).serving(music) as running:
        yield running


@pytest.fixture
def http(own_server):
    return Http(own_server)
