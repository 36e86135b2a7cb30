"""Audio files and streams to mono sound at the feature rate."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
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


@contextmanager
def open_audio(source: Source) -> Iterator[InputContainer]:
    """Open something that has an audio stream, or raise `UnreadableFileError`."""
    # A local file may be a playlist in disguise, which must not reach the network.
    protocols = "http,https,tcp,tls,crypto" if isinstance(source, str) else "file"
    try:
        with av.open(
            str(source.absolute()) if isinstance(source, Path) else source,
            "r",
            options={"protocol_whitelist": protocols},
            metadata_errors="replace",
            timeout=_NETWORK_TIMEOUT_S if isinstance(source, str) else None,
        ) as container:
            if not container.streams.audio:
                raise UnreadableFileError("holds no sound; give an audio file such as WAV, MP3 or M4A")
            yield container
    except OSError as error:
        raise UnreadableFileError(f"cannot be opened ({error.strerror}); check the name and access") from error
    except av.FFmpegError as error:
        raise UnreadableFileError("is not audio, or is damaged; give a file such as WAV, MP3 or M4A") from error


def decode(source: Source, block_s: float = 8.0) -> Generator[Floats]:
    """Yield the sound in blocks of about `block_s`, in bounded memory."""
    heard_any = False
    with open_audio(source) as container:
        # Radio streams and joined files change their format midway.
        for _, frames in groupby(_frames(container), lambda f: (f.rate, f.layout.name, f.format.name)):
            resampler = av.AudioResampler("fltp", rate=RATE_HZ, frame_size=round(block_s * RATE_HZ))
            downmix = Downmix()
            for frame in chain(frames, [None]):
                for block in resampler.resample(frame):
                    heard_any = True
                    channels = np.nan_to_num(np.asarray(block.to_ndarray(), np.float32))
                    yield downmix.push(channels.clip(-_LOUDEST_SAMPLE, _LOUDEST_SAMPLE))
    if not heard_any:
        raise UnreadableFileError("holds no sound that can be decoded; it may be empty or cut short")


def decode_whole(source: Source) -> Floats:
    """All the sound at once, for short files."""
    return np.concatenate(list(decode(source)))


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    for packet in container.demux(container.streams.audio[0]):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            continue  # Players skip a damaged packet too.
        for frame in frames:
            frame.pts = None
            yield frame
