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


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """Two for the whole suite, and none for a part of it."""
    is_whole = config.args_source == pytest.Config.ArgsSource.TESTPATHS and not config.option.keyword
    return 2 if is_whole else 0


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """A function that gives the named folder, which the first worker to ask has filled."""
    shared = tmp_path_factory.getbasetemp().parent if _WORKER else tmp_path_factory.getbasetemp()

    def folder(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (done := shared / f"{name}.done").exists():
                fill(shared / name)
                done.touch()
        return shared / name

    return folder


@pytest.fixture(scope="session")
def music(built_once):
    """A folder of six tagged band arrangements. Leave it as it is."""

    def fill(folder):
        for title in LIBRARY:
            save(folder / f"{title}.flac", arrangement(title), title=title, artist=TUNE[title].artist)

    return built_once("music", fill)


@pytest.fixture(scope="session")
def hums(tmp_path_factory):
    """A hum of each tune of the demo, by title."""
    folder = tmp_path_factory.mktemp("hums")
    return {
        title: save(folder / f"{number}.flac", synthesis.hum(tune, number))
        for number, (title, tune) in enumerate(TUNE.items())
    }


@pytest.fixture(scope="session", autouse=bool(_WORKER))
def indexed_home(built_once, music):
    """With it the searches are compiled, before any test has a clock running. Two workers start from either end."""
    from humdinger.server.library.warm_up import warm_up

    jobs = {
        "hum": lambda _: warm_up("hum"),
        "indexed": lambda home: User(home).run("index", music),
        "room": lambda _: warm_up("room"),
    }
    return {name: built_once(name, jobs[name]) for name in sorted(jobs, reverse=_WORKER == "gw1")}["indexed"]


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
