"""Fixtures for the whole suite. All its music and hums are synthesised."""

import os
import shutil

import pytest
from filelock import FileLock
from hypothesis import settings

from humdinger.agent.demo import synthesis
from tests.product import LIBRARY, TUNE, User, arrangement, save

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


_WORKER = os.environ.get("PYTEST_XDIST_WORKER")


@pytest.fixture(scope="session", autouse=bool(_WORKER))
def kernels(tmp_path_factory):
    """Compiled before any test has a clock running. Two workers take a search each, and load the other's."""
    from humdinger.server.warm_up import warm_up

    shared = tmp_path_factory.getbasetemp().parent if _WORKER else tmp_path_factory.getbasetemp()
    for mode in ("room", "hum") if _WORKER == "gw0" else ("hum", "room"):
        with FileLock(shared / f"{mode}.lock"):
            warm_up(mode)


@pytest.fixture(scope="session")
def music(tmp_path_factory):
    """A folder of six tagged band arrangements. Leave it as it is."""
    folder = tmp_path_factory.mktemp("music")
    for title in LIBRARY:
        save(folder / f"{title}.flac", arrangement(title), title=title, artist=TUNE[title].artist)
    return folder


@pytest.fixture(scope="session")
def hums(tmp_path_factory):
    """A hum of each tune of the demo, by title."""
    folder = tmp_path_factory.mktemp("hums")
    return {
        title: save(folder / f"{number}.flac", synthesis.hum(tune, number))
        for number, (title, tune) in enumerate(TUNE.items())
    }


@pytest.fixture(scope="session")
def indexed_home(tmp_path_factory, music, kernels):
    user = User(tmp_path_factory.mktemp("indexed"))
    user.run("index", music)
    return user.home


@pytest.fixture(scope="session")
def server(tmp_path_factory, indexed_home, music):
    """A running server of `music`, shared by all tests; its `owner` needs no pairing."""
    home = shutil.copytree(indexed_home, tmp_path_factory.mktemp("server") / "home")
    with User(home).serving(music) as running:
        yield running


@pytest.fixture
def user(tmp_path):
    """A newcomer."""
    return User(tmp_path / "home")


@pytest.fixture
def indexed_user(tmp_path, indexed_home):
    """Someone who has indexed `music`."""
    return User(shutil.copytree(indexed_home, tmp_path / "indexed-home"))
