"""Whether the `server` extra is installed."""

from importlib.util import find_spec

from humdinger.shared.errors import HumdingerError


def require_server_extra() -> None:
    if not all(map(find_spec, ("numba", "uvicorn", "tinytag"))):
        raise HumdingerError('This needs the server extra; in Humdinger\'s folder, run: pip install ".[server]"')
