"""Discovery, pairing and a query between two network namespaces; then the server restarts on new addresses.

It needs root and iproute2. The namespaces are joined only to each other.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from humdinger.agent.demo import synthesis
from tests.product import COMMAND, TUNE, User, arrangement, finished, save, wait_for

_TITLES = ("Greensleeves", "Ode to Joy")
# From before the agent's own imports, until the server has welcomed it.
_TIMED_FINDING = """
import time
began_s = time.monotonic()
from humdinger.agent.network.connecting import connected
from humdinger.shared.settings import Settings
with connected(Settings()) as connection:
    print(connection.address.host, time.monotonic() - began_s)
"""


class Host:
    def __init__(self, name, home):
        self.name = f"humdinger-{name}-{os.getpid()}"
        self._environment = User(home).environment
        del self._environment["HUMDINGER_INTERFACES"]  # The defaults are under test.

    def ip(self, *arguments):
        subprocess.run(["ip", "-n", self.name, *arguments], check=True)

    def move_to(self, address):
        self.ip("address", "flush", "dev", "lan")
        self.ip("address", "add", f"{address}/24", "dev", "lan")

    def start(self, *command, output=subprocess.PIPE):
        command = ["ip", "netns", "exec", self.name, *map(str, command)]
        return subprocess.Popen(command, env=self._environment, stdout=output, stderr=output, text=True)

    def run(self, *arguments, status=0):
        return finished(self.start(*COMMAND, *arguments), status)

    @contextmanager
    def serving(self, music, log):
        with log.open("w") as file, self.start(*COMMAND, "serve", music, output=file) as process:
            try:
                wait_for(lambda: process.poll() is not None or ": 2 tracks" in log.read_text(), "the server")
                yield
            finally:
                process.terminate()
        assert process.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()


@contextmanager
def home_network(scratch):
    nas, laptop = hosts = [Host(name, scratch / name) for name in ("nas", "laptop")]
    with ExitStack() as stack:
        for host in hosts:
            subprocess.run(["ip", "netns", "add", host.name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", host.name], check=True)
        nas.ip("link", "add", "lan", "type", "veth", "peer", "name", "lan", "netns", laptop.name)
        for number, host in enumerate(hosts, 1):
            host.move_to(f"192.168.77.{number}")
            for device in ("lo", "lan"):
                host.ip("link", "set", device, "up")
        yield nas, laptop


def run(scratch, restarts, moves=0):
    """The seconds that finding the server took, after each restart and then after each move without one."""
    music, log = scratch / "music", scratch / "serve.log"
    for title in _TITLES:
        save(music / f"{title}.flac", arrangement(title)[: 20 * synthesis.RATE_HZ], title=title)
    hum = save(scratch / "hum.flac", synthesis.hum(TUNE[_TITLES[0]], 0))
    addresses = (f"192.168.77.{number}" for number in range(10, 250))
    with home_network(scratch) as (nas, laptop):

        def time_finding(address):
            host, seconds = finished(laptop.start(sys.executable, "-c", _TIMED_FINDING)).stdout.split()
            assert host == address
            return float(seconds)

        with nas.serving(music, log):
            assert "192.168.77.1:8440  not paired" in laptop.run("servers").stdout
            code = re.search(r"pair (\S+)", nas.run("clients", "invite").stdout)[1]
            assert "Paired with" in laptop.run("pair", code).stdout
            assert json.loads(laptop.run("query", hum, "--json").stdout)["results"][0]["title"] == _TITLES[0]
            assert code not in log.read_text()
        after_restarts, after_moves = [], []
        for restart in range(restarts):
            nas.move_to(address := next(addresses))
            with nas.serving(music, log):
                after_restarts.append(time_finding(address))
                for _ in range(moves if restart == 0 else 0):
                    nas.move_to(address := next(addresses))
                    time.sleep(3)  # The server looks at its addresses every two seconds.
                    after_moves.append(time_finding(address))
    return after_restarts, after_moves


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--restarts", type=int, default=10)
    with tempfile.TemporaryDirectory() as folder:
        times = run(Path(folder), parser.parse_args().restarts, moves=2)
    for what, seconds in zip(("a restart on a new address", "a new address while running"), times, strict=True):
        print(f"Found after {what}, with no new pairing: {' '.join(f'{each:.2f}' for each in sorted(seconds))} s")
