"""What runs on a cluster's machines. Dask's own process loads nothing heavy: each job goes on to a `Worker`."""

import hashlib
import os
import pickle
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from humdinger.server.library.indexing.pool import Workers
from humdinger.server.library.indexing.worker import Heartbeat, WorkerClosedError, cause_of
from humdinger.shared.errors import HumdingerError, LibraryError
from humdinger.shared.text import path_text

ContentProbe = tuple[int, int, bytes]

_SAMPLES = 5
_SAMPLE_BYTES = 4096

_workers_by_run: dict[str, Workers] = {}
"""By the run of `index` that they work for."""


def versions() -> str:
    """Whatever must be the same on two machines for their analyses to be."""
    from humdinger.server.search.registry import SEARCHES

    return f"Humdinger {version('humdinger')} ({', '.join(f'{each.name} {each.version}' for each in SEARCHES)})"


def probe_content(path: Path) -> ContentProbe:
    """A file's size, modification time and a few of its bytes, which are alike through any mount."""
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        for number in range(_SAMPLES):
            file.seek(max(0, status.st_size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return status.st_size, status.st_mtime_ns // 10**9, digest.digest()


def run(run_id: str, wanted_versions: str, probes: Mapping[Path, ContentProbe], order: bytes) -> bytes | Exception:
    """The pickled result of a pickled job. A foreseen error is returned, which keeps it out of Dask's logs."""
    try:
        return _workers_by_run.setdefault(run_id, Workers()).run(_checked, wanted_versions, probes, order)
    except (HumdingerError, WorkerClosedError) as error:
        return error


def end(run_id: str) -> None:
    """Cut this run's jobs short, and refuse any that are still on their way."""
    _workers_by_run.setdefault(run_id, Workers()).close()


def _checked(wanted_versions: str, probes: Mapping[Path, ContentProbe], order: bytes, heartbeat: Heartbeat) -> bytes:
    remedy = f"install {wanted_versions} with the server extra on every worker"
    try:
        own_versions = versions()
        if own_versions != wanted_versions:
            raise _refusal(f"has {own_versions}; {remedy}")
        job, arguments = pickle.loads(order)
    except ImportError as error:
        raise _refusal(f"cannot analyse ({cause_of(error)}); {remedy}") from error
    _require_same_files(probes)
    result = job(*arguments, heartbeat)
    _require_same_files(probes)  # A share that drops out looks like the end of the file.
    return pickle.dumps(result)


def _require_same_files(probes: Mapping[Path, ContentProbe]) -> None:
    remedy = "mount the same music at the same path on every worker"
    for path, probe in probes.items():
        try:
            if probe_content(path) != probe:
                raise _refusal(f"sees another file at {path_text(path)}; {remedy}")
        except OSError as error:
            raise _refusal(f"cannot read {path_text(path)} ({error.strerror}); {remedy}") from error


def _refusal(what: str) -> LibraryError:
    return LibraryError(f"The Dask worker on {platform.node()} {what}.")
