"""Whether the `server` extra is installed."""

from importlib.util import find_spec

from humdinger.shared.errors import HumdingerError


def require_server_extra() -> None:
    """Raise an error that says how to install the `server` extra, if it is missing."""
    if not all(map(find_spec, ("numba", "uvicorn", "tinytag"))):
        raise HumdingerError('This needs the server extra; in Humdinger\'s folder, run: pip install ".[server]"')
