"""Capturing from a microphone. This loads before numpy does, so that no sound is lost to imports."""

import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from typing import Any

from humdinger.shared.errors import MicrophoneError

BLOCK_S = 0.064
STALL_S = 3.0
"""An unplugged or suspended device just stops delivering; this long without a block means that it has."""
STALLED = "The microphone stopped delivering sound; plug it in again, or choose another with --microphone."
MUTED = "The microphone delivers only silence; " + {
    "darwin": "unmute it, and allow your terminal under System Settings > Privacy & Security > Microphone.",
    "win32": "unmute it, and allow desktop apps under Settings > Privacy & security > Microphone.",
}.get(sys.platform, "unmute it, or choose another with --microphone.")


@dataclass(frozen=True)
class Device:
    """An input device, as PortAudio lists it."""

    number: int
    name: str
    channels: int
    rate_hz: float
    is_default: bool


@dataclass(frozen=True)
class Block:
    """About `BLOCK_S` of sound as the device gave it: interleaved 32-bit floats."""

    data: bytes
    channels: int
    rate_hz: float


def block_samples(rate_hz: float) -> int:
    """The samples in a block at this rate. Rounded up, or a block's last frame would wait for the next block."""
    return math.ceil(round(BLOCK_S * rate_hz, 3))


def list_devices() -> list[Device]:
    """The devices that can record."""
    portaudio = _portaudio()
    return [
        Device(
            info["index"],
            info["name"],
            info["max_input_channels"],
            info["default_samplerate"],
            info["index"] == portaudio.default.device[0],
        )
        for info in portaudio.query_devices()
        if info["max_input_channels"]
    ]


def choose_device(choice: int | str | None) -> Device:
    """The device with this number or part of a name; with no choice, the system's default."""
    if not (devices := list_devices()):
        raise MicrophoneError("No microphone was found; plug one in, or use `humdinger query FILE`.")
    if choice is None:
        return max(devices, key=lambda device: device.is_default)
    wanted = str(choice).casefold()
    exact = [device for device in devices if wanted in (str(device.number), device.name.casefold())]
    # Windows lists each device once per sound system, so several may fit; the first is as good as any.
    fitting = exact or [device for device in devices if wanted in device.name.casefold() and not wanted.isdigit()]
    if not fitting:
        raise MicrophoneError(f'No microphone fits "{choice}"; `humdinger microphones` lists them.')
    return max(fitting, key=lambda device: device.is_default)


@contextmanager
def capturing(choice: int | str | None, deliver: Callable[[Block], None]) -> Iterator[Device]:
    """Call `deliver` from the audio thread with each block, at the device's own rate."""
    portaudio, device = _portaudio(), choose_device(choice)
    channels = min(2, device.channels)
    try:
        stream = portaudio.RawInputStream(
            samplerate=device.rate_hz,
            blocksize=block_samples(device.rate_hz),
            device=device.number,
            channels=channels,
            dtype="float32",
            callback=lambda data, *_: deliver(Block(bytes(data), channels, device.rate_hz)),
        )
        stream.start()
    except portaudio.PortAudioError as error:
        raise MicrophoneError(
            f"Cannot open {device.name} ({error.args[0]}); free it, or choose another with --microphone."
        ) from error
    with _portaudio_hushed(), closing(stream):
        yield device


@contextmanager
def _portaudio_hushed() -> Iterator[None]:
    """When a device goes, PortAudio prints its failed assertions, which would bury our one line."""
    original, ours = sys.stderr, os.dup(2)
    with (
        open(os.devnull, "w") as nowhere,  # noqa: PTH123
        os.fdopen(ours, "w", 1, original.encoding, original.errors) as kept,
        redirect_stderr(kept),
    ):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(ours, 2)


def rescan_devices() -> None:
    """Restart PortAudio, which lists devices only when it starts, so that it finds a replugged one."""
    portaudio = _portaudio()
    with suppress(portaudio.PortAudioError):
        portaudio._terminate()
    with suppress(portaudio.PortAudioError):
        portaudio._initialize()


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise MicrophoneError(
            "PortAudio is missing; install it (Debian and Ubuntu: sudo apt install libportaudio2)."
        ) from error
    except Exception as error:  # Its own error class is out of reach when the import fails.
        raise MicrophoneError(
            f"The sound system did not start ({error}); check that PulseAudio or PipeWire runs."
        ) from error
    return sounddevice
