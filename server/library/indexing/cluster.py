"""The user's Dask cluster as a `Pool`. See docs/cluster.md."""

import logging
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import dask
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker
from distributed.versions import VersionMismatchWarning

from humdinger.server.library.indexing import remote
from humdinger.server.library.indexing.worker import cause_of
from humdinger.shared.errors import LibraryError, UnreadableFileError

_FAREWELL_S = 2.0

_Result = TypeVar("_Result")


class Cluster:
    """A `Pool` that sends jobs to a Dask scheduler.

    Dask's own configuration holds the certificates, and how long to wait for a scheduler or a first worker.
    """

    def __init__(self, address: str) -> None:
        _silence_dask()
        self._address = address
        self._run_id = uuid.uuid4().hex
        self._versions = remote.versions()
        try:
            self._patience_s = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
            self._client = _DaskClient(address, name="humdinger", set_as_default=False)
        except Exception as error:  # Dask has no one kind for a bad address, a bad certificate and silence.
            remedy = "the certificates in Dask's distributed.comm.tls" if "tls:" in address else "that it runs"
            raise LibraryError(
                f"Cannot reach a Dask scheduler at {address} ({cause_of(_first_cause(error))}); "
                f"check the address, and {remedy}."
            ) from error
        self._executor: Executor = self._client.get_executor(pure=False)
        self._awaited: set[Future[Any]] = set()
        self._moved_s = time.monotonic()

    def width(self) -> int:
        """The workers' threads. Raises `LibraryError` once the cluster is lost, or has been stuck for too long."""
        client = self._client
        try:
            threads: int = sum(client.nthreads(callback_timeout=self._patience_s).values())
            tasks = client.sync(client.scheduler.processing, workers=None, callback_timeout=self._patience_s)
        except Exception as error:
            raise self._lost() from error
        if any(tasks.values()) or (threads and not self._awaited):
            self._moved_s = time.monotonic()
        # Dask waits for workers for ever, and never resolves a future whose result was lost on the way here.
        if time.monotonic() - self._moved_s > self._patience_s:
            what = (
                "is idle, but gives no results; see its logs"
                if threads
                else "has no workers; start some with `dask worker`"
            )
            raise LibraryError(f"The Dask cluster at {self._address} {what}, and index again.")
        return threads

    def run(self, files: Sequence[Path], job: Callable[..., _Result], *arguments: Any) -> _Result:
        """Run the job on any worker, which first checks that it sees the same `files` and has the same versions."""
        probes = {path: remote.probe_content(path) for path in files}
        call = _Call(remote.run, (self._run_id, self._versions, probes, pickle.dumps((job, arguments))))
        try:
            outcome = self._result_of(call)
        except KilledWorker as error:
            raise UnreadableFileError("was on one Dask worker after another when they died") from error
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise self._lost() from error
            raise LibraryError(
                f"A Dask worker cannot run Humdinger ({cause_of(error)}); "
                f"install {self._versions} with the server extra on every worker."
            ) from error
        if isinstance(outcome, bytes):
            return cast(_Result, pickle.loads(outcome))
        # If the file has changed here too, the worker is not at fault.
        if any(remote.probe_content(path) != probe for path, probe in probes.items()):
            raise UnreadableFileError("changed while it was read")
        raise outcome

    def close(self) -> None:
        """End the jobs that still run. Where this request does not arrive, the processes end once they are idle."""
        with suppress(Exception):
            farewell = pickle.dumps(_Call(remote.end, (self._run_id,)))
            self._client.run(pickle.loads, farewell, on_error="ignore", callback_timeout=_FAREWELL_S)
        with suppress(Exception):
            self._client.close(_FAREWELL_S)

    def _result_of(self, call: "_Call") -> bytes | Exception:
        future: Future[bytes | Exception] = self._executor.submit(pickle.loads, pickle.dumps(call))
        self._awaited.add(future)
        try:
            return future.result()
        finally:
            self._moved_s = time.monotonic()
            self._awaited.discard(future)

    def _lost(self) -> LibraryError:
        return LibraryError(
            f"Lost the Dask scheduler at {self._address}; once it is back, index again. What is indexed is safe."
        )


class _DaskClient(Client):  # type: ignore[misc]
    def __del__(self) -> None:
        """Dask's would hold up the exit for a minute after a connection has failed."""


@dataclass(frozen=True)
class _Call:
    """A call that is made by unpickling it.

    To Dask the task is then only bytes, so the scheduler needs no Humdinger, and a worker without it fails the
    task like any other.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ and str(error.__cause__) else error


def _silence_dask() -> None:
    """Each fault is told once, in a line of ours."""
    warnings.simplefilter("ignore", VersionMismatchWarning)
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in ("asyncio", "distributed", "tornado"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
