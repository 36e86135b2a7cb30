"""Audio files and streams to mono sound at the feature rate."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, groupby
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from humdinger.shared.downmix import Downmix
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.features.framing import RATE_HZ, Floats

Source = Path | BinaryIO | str
"""A file, an open stream, or a URL."""

_NETWORK_TIMEOUT_S = 10.0
# A float file can hold anything; past this, squares would overflow.
_LOUDEST_SAMPLE = 1e5
_PIECES_PER_BLOCK = 16  # A block of a live stream is late by one piece at most.
_LOWEST_RATE_HZ = 1000  # A damaged header could make a small file last for weeks.


@contextmanager
def open_audio(source: Source) -> Iterator[InputContainer]:
    """Open something that has an audio stream, or raise `UnreadableFileError`."""
    # Any of them may be a playlist in disguise, which must lead no further than its source.
    protocols = (
        "http,https,tcp,tls,crypto" if isinstance(source, str) else "file" if isinstance(source, Path) else "none"
    )
    try:
        with av.open(
            str(source.absolute()) if isinstance(source, Path) else source,
            "r",
            options={"protocol_whitelist": protocols},
            timeout=_NETWORK_TIMEOUT_S if isinstance(source, str) else None,
        ) as container:
            if not container.streams.audio:
                raise UnreadableFileError("holds no sound; give an audio file such as WAV, MP3 or M4A")
            if container.streams.audio[0].codec_context is None:
                raise UnreadableFileError("is in a codec that cannot be decoded; convert it to FLAC or MP3")
            yield container
    except OSError as error:
        raise UnreadableFileError(f"cannot be opened ({error.strerror}); check the name and access") from error
    except av.FFmpegError as error:
        raise UnreadableFileError("is not audio, or is damaged; give a file such as WAV, MP3 or M4A") from error


def decode(source: Source, block_s: float = 8.0) -> Generator[Floats]:
    """Yield the sound in blocks of about `block_s`, in bounded memory."""
    with open_audio(source) as container:
        yield from sound_of(container, block_s)


def sound_of(container: InputContainer, block_s: float) -> Generator[Floats]:
    """As `decode`, from within `open_audio`."""
    heard_any = False
    # Radio streams and joined files change their format midway.
    for (rate_hz, *_), frames in groupby(_frames(container), lambda f: (f.rate, f.layout.name, f.format.name)):
        if rate_hz < _LOWEST_RATE_HZ:
            raise UnreadableFileError(f"claims a sample rate of {rate_hz} Hz, which holds no music; replace it")
        resampler = av.AudioResampler("fltp", rate=RATE_HZ, frame_size=round(block_s * RATE_HZ))
        downmix = Downmix()
        for frame in chain(_joined(frames, block_s * rate_hz / _PIECES_PER_BLOCK), [None]):
            for block in resampler.resample(frame):
                heard_any = True
                yield downmix.push(_tamed(np.asarray(block.to_ndarray(), np.float32)))
    if not heard_any:
        raise UnreadableFileError("holds no sound that can be decoded; it may be empty or cut short")


def decode_whole(source: Source) -> Floats:
    """All the sound at once, for short files."""
    return np.concatenate(list(decode(source)))


def packets(container: InputContainer) -> Iterator["av.Packet[av.AudioStream]"]:
    """The compressed sound, as far as it can be read; a file that is cut short still has its beginning."""
    with suppress(av.InvalidDataError, av.PatchWelcomeError):
        yield from container.demux(container.streams.audio[0])


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    for packet in packets(container):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            continue  # Players skip a damaged packet too.
        for frame in frames:
            frame.pts = None
            yield frame


def _joined(frames: Iterator[av.AudioFrame], least_samples: float) -> Iterator[av.AudioFrame]:
    """Longer frames. A codec's own are so short that calling the resampler for each costs as much as decoding."""
    fifo = av.AudioFifo()
    for frame in frames:
        fifo.write(frame)
        if fifo.samples >= least_samples and (joined := fifo.read()):
            yield joined
    if rest := fifo.read():
        yield rest


def _tamed(channels: Floats) -> Floats:
    if np.abs(channels).max(initial=0) <= _LOUDEST_SAMPLE:  # Not so if any is NaN.
        return channels
    return np.nan_to_num(channels).clip(-_LOUDEST_SAMPLE, _LOUDEST_SAMPLE)
