"""Running the product as a user does: real commands and real servers, on loopback only."""

import json
import os
import re
import select
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from humdinger.agent.demo import synthesis
from humdinger.agent.demo.tunes import TUNES

COMMAND = [sys.executable, "-m", "humdinger.agent"]
PATIENCE_S = 120  # The first run compiles the kernels.
TUNE = {tune.title: tune for tune in TUNES}
LIBRARY = ("Amazing Grace", "Auld Lang Syne", "Greensleeves", "Ode to Joy", "Oh! Susanna", "Silent Night")


def arrangement(title):
    return synthesis.arrange(TUNE[title], TUNES.index(TUNE[title]))


def save(file, sound, **tags):
    """A FLAC file of sound at the demo's rate."""
    file.parent.mkdir(parents=True, exist_ok=True)
    synthesis.write_flac(file, sound, **tags)
    return file


def require(present, reason):
    """Skip for want of a program; in CI nothing may skip."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@contextmanager
def small_disk(folder, size):
    folder.mkdir(exist_ok=True)
    mounting = subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], capture_output=True)
    require(mounting.returncode == 0, "needs the right to mount")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def wait_for(condition, what):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"waited in vain for {what}"
        time.sleep(0.05)
    return result


def await_line(pipe, text=""):
    """The next line that holds the text. No more is read, as `finished` would miss what a buffer kept."""
    line, deadline_s = b"", time.monotonic() + PATIENCE_S
    while not (line.endswith(b"\n") and text in line.decode()):
        assert select.select([pipe], [], [], max(0, deadline_s - time.monotonic()))[0], f"waited in vain for {text!r}"
        byte = os.read(pipe.fileno(), 1)
        assert byte, f"it ended with {line!r}, and without {text!r}"
        line = byte if line.endswith(b"\n") else line + byte
    return line.decode()


@dataclass
class User:
    """Someone with a home folder of their own, and so their own settings and pairings."""

    home: Path

    @property
    def environment(self):
        outside = {name: value for name, value in os.environ.items() if not name.startswith("HUMDINGER_")}
        return outside | {
            "XDG_CONFIG_HOME": str(self.home / "config"),
            "XDG_DATA_HOME": str(self.home / "data"),
            "HUMDINGER_INTERFACES": "127.0.0.1",
        }

    def start(self, *arguments, env=None, **options):
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "stdin": subprocess.DEVNULL,
            "text": True,
        } | options
        return subprocess.Popen([*COMMAND, *map(str, arguments)], env=self.environment | (env or {}), **options)

    @contextmanager
    def running(self, *arguments, **options):
        """A command that would go on for ever, and so is ended even if the test fails."""
        with self.start(*arguments, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, *arguments, status=0, **options):
        with self.start(*arguments, **options) as process:
            return finished(process, status)

    def json(self, *arguments, **options):
        """The lines that the command prints with --json."""
        return [json.loads(line) for line in self.run(*arguments, "--json", **options).stdout.splitlines()]

    @contextmanager
    def serving(self, *arguments, port=0, indexed=True, logs=None):
        """`serve` on loopback, once it has indexed everything."""
        self.home.mkdir(parents=True, exist_ok=True)
        log = (logs or self.home) / f"serve-{time.monotonic_ns()}.log"
        with log.open("w") as file:
            process = self.start("serve", *arguments, "--host", "127.0.0.1", "--port", port, stdout=file, stderr=file)

        def logged(pattern):
            assert process.poll() is None, log.read_text()
            return re.search(pattern, log.read_text())

        try:
            port = int(wait_for(lambda: logged(r"on 127\.0\.0\.1:(\d+)"), "the server to start")[1])
            if indexed:
                wait_for(lambda: logged(r": [\d,]+ tracks?\b|No music"), "the server to index")
            yield Server(self, process, port, log)
        finally:
            process.terminate()
            process.wait(PATIENCE_S)


@dataclass
class Server:
    owner: User
    process: subprocess.Popen
    port: int
    log: Path

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"


def finished(process, status=0):
    """Wait for a command, and check that it ended as expected and without a traceback."""
    try:
        stdout, stderr = process.communicate(timeout=PATIENCE_S)
    finally:
        process.kill()
    assert "Traceback" not in (stderr or ""), stderr
    assert process.returncode == status, (stdout, stderr)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
