"""What runs on a cluster's machines. Dask's own process loads nothing heavy: each job goes on to a `Worker`."""

import hashlib
import os
import pickle
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from humdinger.server.library.indexing.pool import LocalPool
from humdinger.server.library.indexing.worker import Heartbeat, WorkerClosedError, cause_of
from humdinger.shared.errors import HumdingerError, LibraryError
from humdinger.shared.text import path_text

ContentProbe = tuple[int, int, bytes]
"""A file's size in bytes, its modification time in whole seconds, and a hash of a few samples of its content."""

_MOST_JOBS = 512  # It is the threads of the Dask worker that set the real limit.
_SAMPLES = 5
_SAMPLE_BYTES = 4096

_pools_by_run: dict[str, LocalPool] = {}
"""By the run of `index` that they work for."""


def versions() -> str:
    """The versions of Humdinger and of its analyses, which must be the same on all machines."""
    from humdinger.server.search.registry import SEARCHES

    return f"Humdinger {version('humdinger')} ({', '.join(f'{each.name} {each.version}' for each in SEARCHES)})"


def probe_content(path: Path) -> ContentProbe:
    """A cheap check that two machines see the same file. Unlike a stat key, it is the same through any mount."""
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        for number in range(_SAMPLES):
            file.seek(max(0, status.st_size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return status.st_size, status.st_mtime_ns // 10**9, digest.digest()


def run(run_id: str, wanted_versions: str, probes: Mapping[Path, ContentProbe], order: bytes) -> bytes | Exception:
    """Run a pickled job, and pickle its result. A foreseen error is returned, which keeps it out of Dask's logs."""
    try:
        return _pool(run_id).run([], _checked, wanted_versions, probes, order)
    except (HumdingerError, WorkerClosedError) as error:
        return error


def end(run_id: str) -> None:
    """Cut this run's jobs short, and refuse any that are still on their way."""
    _pool(run_id).close()


def _pool(run_id: str) -> LocalPool:
    return _pools_by_run.setdefault(run_id, LocalPool(width=_MOST_JOBS))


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
