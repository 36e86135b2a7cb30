"""The private server of `--library` and the demo: a child process on loopback."""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from humdinger.agent.extra import require_server_extra
from humdinger.shared.credentials import PrivateServer, PrivateServerConfig
from humdinger.shared.errors import AlreadyExplainedError, ServerError


@contextmanager
def private_server(config: PrivateServerConfig) -> Iterator[PrivateServer]:
    """Index the library and serve it. The child ends when its input closes, so also if we are killed."""
    require_server_extra()
    command = [sys.executable, "-P", "-m", "humdinger.agent", "private-server"]
    # In a group of its own, or the Ctrl-C that asks for the final ranking would stop the server too.
    own_group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=sys.stderr, start_new_session=True, creationflags=own_group
    ) as child:
        assert child.stdin and child.stdout
        pickle.dump(config, child.stdin)
        child.stdin.flush()
        if not (line := child.stdout.readline()):
            if child.wait() > 0:
                raise AlreadyExplainedError
            raise ServerError("The private server was killed while it started; check the free memory, and try again.")
        yield msgspec.json.decode(line, type=PrivateServer)
