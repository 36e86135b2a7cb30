"""A virtual microphone: a private PulseAudio, whose null sink is recorded through ALSA and PortAudio."""

import ctypes.util
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.product import require, wait_for


@dataclass
class Microphone:
    folder: Path
    daemon: subprocess.Popen | None = None

    @property
    def environment(self):
        return {"PULSE_SERVER": f"unix:{self.folder}/socket", "HUMDINGER_MICROPHONE": "pulse"}

    def plug_in(self):
        (self.folder / "socket").unlink(missing_ok=True)
        modules = [
            f"module-native-protocol-unix socket={self.folder}/socket auth-anonymous=1",
            "module-null-sink norewinds=1 rate=48000",
        ]
        self.daemon = subprocess.Popen(
            [
                "pulseaudio",
                "-n",
                "--exit-idle-time=-1",
                "--use-pid-file=no",
                "--disable-shm",
                *(f"--load={module}" for module in modules),
            ],
            env=os.environ
            | {"HOME": str(self.folder), "XDG_CONFIG_HOME": str(self.folder), "XDG_RUNTIME_DIR": str(self.folder)},
            stderr=subprocess.DEVNULL,
        )
        sources = ["pactl", "list", "short", "sources"]
        wait_for(
            lambda: subprocess.run(sources, env=os.environ | self.environment, capture_output=True).stdout, "PulseAudio"
        )

    def unplug(self):
        self.daemon.terminate()
        self.daemon.wait()

    @contextmanager
    def playing(self, file):
        with subprocess.Popen(
            ["paplay", "--latency-msec=200", file], env=os.environ | self.environment, stderr=subprocess.DEVNULL
        ) as player:
            try:
                yield player
            finally:
                player.terminate()


@contextmanager
def virtual_microphone():
    programs = all(map(shutil.which, ("pulseaudio", "paplay", "pactl")))
    plugin = programs and any(any(Path("/usr").glob(f"{lib}/alsa-lib/*pcm_pulse.so")) for lib in ("lib*", "lib/*"))
    require(plugin and ctypes.util.find_library("portaudio"), "needs PulseAudio, ALSA's pulse plugin and PortAudio")
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        microphone = Microphone(Path(folder))
        microphone.plug_in()
        try:
            yield microphone
        finally:
            microphone.unplug()
