"""`index --cluster`, with a real Dask scheduler and real workers, over TLS on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import Future
from contextlib import ExitStack, closing
from pathlib import Path
from shutil import which

import dask
import psutil
import pytest
from click.testing import CliRunner

from humdinger.agent.main import humdinger
from humdinger.server.commands import index as command
from humdinger.server.library.formats.identity import identify
from humdinger.server.library.indexing.cluster import Cluster
from humdinger.server.library.indexing.indexer import Indexer
from humdinger.server.search.registry import SEARCHES
from humdinger.shared.errors import LibraryError
from tests.product import finished, require, wait_for
from tests.server.library.tools import InlineWorker, Library, album

ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Dask:
    """A scheduler that has no Humdinger, and the workers started for it."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        (folder / "bare/humdinger").mkdir(parents=True)
        (folder / "bare/humdinger/__init__.py").write_text("raise ModuleNotFoundError('humdinger')")
        pem = str(folder / "dask.pem")
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=dask -keyout -"
        Path(pem).write_bytes(subprocess.run(make.split(), capture_output=True, check=True).stdout)
        names = "ca-file", *(f"{role}.{part}" for role in ("scheduler", "worker", "client") for part in ("cert", "key"))
        self.settings = {f"distributed.comm.tls.{name}": pem for name in names}
        self.environment = {"DASK_TEMPORARY_DIRECTORY": str(folder)} | {
            "DASK_" + name.upper().replace(".", "__").replace("-", "_"): pem for name in self.settings
        }
        self._file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", bare=True)

    @property
    def address(self):
        return json.loads(wait_for(lambda: self._file.exists() and self._file.read_text(), "the scheduler"))["address"]

    def worker(self, bare=False):
        return self._start("worker", "--nthreads", "1", "--no-nanny", bare=bare)

    def _start(self, role, *options, bare):
        environment = os.environ | self.environment | ({"PYTHONPATH": str(self.folder / "bare")} if bare else {})
        options = *options, *ON_LOOPBACK, "--protocol", "tls", "--scheduler-file", self._file
        process = psutil.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{role}", *options],
            env=environment,
            cwd=self.folder,
            stderr=subprocess.DEVNULL,
        )
        self._stack.callback(lambda: process.poll() is None and (process.kill(), process.wait()))
        return process


@pytest.fixture
def running(tmp_path_factory):
    """A scheduler with no workers yet."""
    require(which("openssl"), "needs openssl")
    with ExitStack() as stack:
        yield Dask(tmp_path_factory.mktemp("dask"), stack)


def connected(running, workers):
    with dask.config.set(running.settings):
        cluster = Cluster(running.address)
    wait_for(lambda: cluster.width() == workers, "the workers")
    return closing(cluster)


def analyses(library):
    return {
        (search.name, track_id, name): array.tobytes()
        for search in SEARCHES
        for view in library.store.views(search)
        for slot, track_id in enumerate(view.track_ids)
        for name, array in view.segment.track(slot).items()
    }


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_losing_a_worker_loses_nothing_and_blames_no_file(running, library, user, tmp_path):
    album(library.music, 6)
    (library.music / "bad.mp3").write_bytes(b"not music")
    doomed, survivor = running.worker(), running.worker()
    with connected(running, workers=2):
        pass
    arguments = library.music, "--data", tmp_path / "clustered", "--cluster", running.address
    process = user.start("index", *arguments, env=running.environment)
    (reader,) = wait_for(doomed.children, "a job to begin")
    wait_for(lambda: reader.nice() == min(19, os.nice(0) + 15), "its low priority")
    doomed.kill()
    library.index()
    result = finished(process)
    assert result.stdout == "6 tracks indexed, 1 file could not be read.\n"
    assert [line.split()[0] for line in result.stderr.splitlines()] == [str(library.music / "bad.mp3")]
    assert analyses(Library(tmp_path / "clustered", library.music)) == analyses(library)
    wait_for(lambda: all(map(has_ended, [reader, *survivor.children()])), "the readers to end")


def test_a_worker_must_see_the_same_file_with_the_same_humdinger(running, library, monkeypatch, caplog):
    # A relative path leads elsewhere for the worker, as it would on another machine.
    monkeypatch.chdir(library.music.parent)
    (ours,), folder = album(library.music, 1), Path(library.music.name)
    theirs = running.folder / folder / ours.name

    def index():
        indexer = Indexer(library.store, cluster=cluster)
        indexer.run(indexer.survey([folder], remember=True))

    def assert_refused(reason):
        with pytest.raises(LibraryError, match=reason):
            index()
        assert not library.listing().failures and not library.segments()

    def give_the_worker(content):
        theirs.parent.mkdir(exist_ok=True)
        theirs.write_bytes(content)
        os.utime(theirs, ns=(0, ours.stat().st_mtime_ns))

    InlineWorker.jobs.clear()
    running.worker()
    with connected(running, workers=1) as cluster:
        assert_refused(r"cannot read music/0.flac \(No such file.*same path")
        give_the_worker(ours.read_bytes()[:-1] + b"?")
        assert_refused("sees another file at music/0.flac")
        give_the_worker(ours.read_bytes())
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "_versions", "Humdinger 99")
            assert_refused(r"has Humdinger .* \(melody \d+.*install Humdinger 99")
        assert not InlineWorker.jobs

        # What fails only on the cluster is read here.
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "run", lambda files, *_: Cluster.run(cluster, files, identify, running.folder, []))
            index()
        assert library.listing().tracks_indexed == 1 and "was read here instead" in caplog.text


def test_a_cluster_that_cannot_work_says_why(running, library, monkeypatch):
    monkeypatch.setattr("humdinger.server.library.indexing.cluster._FAREWELL_S", 0.1)
    album(library.music, 1)
    bare = running.worker(bare=True)
    with connected(running, workers=1) as cluster:
        indexer = Indexer(library.store, cluster=cluster)
        jobs = indexer.survey([library.music], remember=True)
        with pytest.raises(LibraryError, match=r"cannot run Humdinger \(ModuleNotFoundError.*install Humdinger"):
            indexer.run(jobs)

        def lose_the_result(*_):
            cluster._moved_s -= 60
            return Future()

        with monkeypatch.context() as patch, pytest.raises(LibraryError, match="gives no results"):
            patch.setattr(cluster._executor, "submit", lose_the_result)
            indexer.run(jobs)
        bare.kill()
        wait_for(lambda: not cluster._client.nthreads(), "the scheduler to notice")
        with pytest.raises(LibraryError, match="has no workers; start some"):
            indexer.run(jobs)
        cluster._patience_s = 0.3
        for ending in (signal.SIGSTOP, signal.SIGKILL):
            running.scheduler.send_signal(ending)
            with pytest.raises(LibraryError, match="Lost the Dask scheduler"):
                indexer.run(jobs)
    assert not library.listing().failures


def test_no_cluster_is_one_line(library, tmp_path, monkeypatch):
    def index(address):
        arguments = ["index", str(library.music), "--data", str(library.data), "--cluster", address]
        result = CliRunner().invoke(humdinger, arguments, env={"XDG_CONFIG_HOME": str(tmp_path)})
        assert result.exit_code == 1 and len(result.output.splitlines()) == 1
        return result.output

    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"Cannot reach a Dask scheduler at {address} (" in index(address)
        assert "certificates" in index(f"tls://{address}")
        monkeypatch.setattr(command, "find_spec", lambda _: None)
        assert 'pip install ".[cluster]"' in index(address)
