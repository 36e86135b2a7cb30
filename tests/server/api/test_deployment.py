"""Whole processes: how they stop, where they can run, and how they are found."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from humdinger.server.kernels import compiled
from tests.benchmarks import network
from tests.product import COMMAND, finished, require, wait_for
from tests.server.library.tools import album

CONFIG = Path(__file__).parents[3] / "config"


def descendants(pid):
    require(Path("/proc/self/task").exists(), "needs Linux")
    children = [
        int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return [each for child in children for each in (child, *descendants(child))]


def have_ended(pids):
    states = [Path(f"/proc/{pid}/stat") for pid in pids]
    try:
        return all(not state.exists() or state.read_text().rpartition(")")[2].split()[0] == "Z" for state in states)
    except OSError:
        return False


def test_sigterm_stops_a_server_cleanly_while_it_indexes(user, tmp_path):
    album(tmp_path / "music", 8)
    with user.serving(tmp_path / "music", indexed=False) as server:
        wait_for(lambda: "clients invite" in server.log.read_text() and descendants(server.process.pid)[1:], "workers")
        workers = descendants(server.process.pid)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
    wait_for(lambda: have_ended(workers), "the workers to end")
    log = server.log.read_text()
    assert log.endswith("Stopped.\n") and not re.search(r"Traceback|WARNING|ERROR|\w{4}-\w{4}-\w{4}", log)


def test_a_private_server_ends_with_its_parent(indexed_user, music):
    with indexed_user.start("query", "-", "--library", music, stdin=subprocess.PIPE) as parent:

        def listening():
            sockets = (
                os.path.realpath(file) for pid in descendants(parent.pid) for file in Path(f"/proc/{pid}/fd").glob("*")
            )
            return sum("socket:" in name for name in sockets) >= 2

        wait_for(listening, "the private server")
        children = descendants(parent.pid)
        parent.kill()
        wait_for(lambda: have_ended(children), "the private server to end")


@pytest.mark.parametrize("has_home", [True, False])
def test_kernels_run_from_a_read_only_install(tmp_path, has_home):
    """A file in the place of each cache folder stops root too."""
    shutil.copy(compiled.__file__, tmp_path)
    (tmp_path / "__pycache__").touch()
    (tmp_path / "main.py").write_text("from compiled import kernel\n@kernel\ndef one(): return 1\nprint(one())")
    cache = tmp_path / ("home" if has_home else "__pycache__")
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": ""}
    assert subprocess.check_output([sys.executable, tmp_path / "main.py"], env=environment) == b"1\n"
    assert bool(list(tmp_path.rglob("*.kernel"))) == has_home


def test_the_units_are_valid(tmp_path):
    require(shutil.which("systemd-analyze"), "needs systemd")
    for unit in CONFIG.glob("*.service"):
        (tmp_path / unit.name).write_text(re.sub(r"ExecStart=\S+", f"ExecStart={COMMAND[0]}", unit.read_text()))
    units = list(tmp_path.glob("*.service"))
    process = subprocess.Popen(["systemd-analyze", "verify", *units], stderr=subprocess.PIPE, text=True)
    assert len(units) == 2 and "humdinger" not in finished(process).stderr


def test_two_machines_pair_once_and_meet_again_at_a_new_address(tmp_path):
    require(shutil.which("ip") and os.geteuid() == 0, "needs root and iproute2")
    assert len(network.run(tmp_path, restarts=1)[0]) == 1


def test_onnxruntime_is_told_not_to_report_usage(tmp_path):
    """Otherwise importing it leaves a device id and a queue of events in the home folder."""
    command = [sys.executable, "-c", "import humdinger.server.melody.tracker"]
    subprocess.run(command, env={"HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))
