"""Decoding audio files and streams to mono sound at the feature rate."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from itertools import chain, groupby
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from humdinger.shared.downmix import Downmix
from humdinger.shared.errors import TransientReadError, UnreadableFileError
from humdinger.shared.features.framing import RATE_HZ, Floats
from humdinger.shared.urls import open_url

Source = Path | BinaryIO | str
"""A file, an open stream, or a URL."""

AUDIO_DEMUXERS = (
    *("aac", "ac3", "aiff", "amr", "ape", "asf", "au", "avi", "caf", "dsf", "dts", "eac3", "flac", "flv", "iff"),
    *("loas", "matroska", "mov", "mp3", "mpc", "mpc8", "mpeg", "mpegts", "ogg", "shn", "tak", "tta", "w64"),
    *("wav", "wv"),
)
"""FFmpeg picks a demuxer by a file's content, and some others, such as `concat` and `hls`, open further files."""

_OPTIONS = {
    "format_whitelist": ",".join(AUDIO_DEMUXERS),
    "max_pixels": "1",  # Or opening a file decodes its cover art, which can take a gigabyte.
}
# A float file can hold anything; past this, squares would overflow.
_LOUDEST_SAMPLE = 1e5
_PIECES_PER_BLOCK = 16  # A block of a live stream is late by one piece at most.
_LOWEST_RATE_HZ = 1000  # A damaged header could make a small file last for weeks.


@contextmanager
def open_audio(source: Source) -> Iterator[InputContainer]:
    """Open a source that has an audio stream. FFmpeg's errors, also within the block, become `UnreadableFileError`."""
    try:
        with _open(source) as container:
            if not container.streams.audio:
                raise UnreadableFileError("holds no sound; give an audio file such as WAV, MP3 or M4A")
            if container.streams.audio[0].codec_context is None:
                raise UnreadableFileError("is in a codec that cannot be decoded; convert it to FLAC or MP3")
            yield container
    except (OSError, HTTPException, av.HTTPClientError, av.HTTPServerError) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "reason", error)
        remedy = "the address and any certificate" if isinstance(source, str) else "the name and access"
        raise TransientReadError(f"cannot be opened ({cause}); check {remedy}") from error
    except MemoryError as error:
        raise TransientReadError("cannot be decoded for lack of memory; free some") from error
    except av.FFmpegError as error:
        raise UnreadableFileError("is not audio, or is damaged; give a file such as WAV, MP3 or M4A") from error


def decode(source: Source, block_s: float = 8.0) -> Generator[Floats]:
    """Yield the sound as mono float32 at `RATE_HZ`, in blocks of about `block_s` and in bounded memory."""
    with open_audio(source) as container:
        yield from sound_of(container, block_s)


def sound_of(container: InputContainer, block_s: float) -> Generator[Floats]:
    """As `decode`, for a container that `open_audio` has opened."""
    heard_any = False
    # Radio streams and joined files change their format midway.
    for (rate_hz, *_), frames in groupby(audio_frames(container), format_of):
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
    """Decode a short file into one array, as `decode` does."""
    return np.concatenate(list(decode(source)))


def packets(container: InputContainer) -> Iterator["av.Packet[av.AudioStream]"]:
    """The compressed sound, as far as it can be read; a file that is cut short still has its beginning."""
    with suppress(av.InvalidDataError, av.PatchWelcomeError):
        yield from container.demux(container.streams.audio[0])


def audio_frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    """The decoded frames of the first audio stream, with their timestamps. Damaged packets are skipped."""
    for packet in packets(container):
        try:
            yield from packet.decode()
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):  # That is no damage, and skipping would leave a hole in the sound.
                raise


def format_of(frame: av.AudioFrame) -> tuple[int, str, str]:
    """A frame's sample rate in Hz, channel layout and sample format. One resampler takes only one such format."""
    return frame.rate, frame.layout.name, frame.format.name


def _open(source: Source) -> InputContainer:
    if isinstance(source, str):
        return open_url(source, _OPTIONS)
    return av.open(
        source, "r", options=_OPTIONS | {"protocol_whitelist": "file" if isinstance(source, Path) else "none"}
    )


def _joined(frames: Iterator[av.AudioFrame], least_samples: float) -> Iterator[av.AudioFrame]:
    """Longer frames. A codec's own are so short that calling the resampler for each costs as much as decoding."""
    fifo = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        fifo.write(frame)
        if fifo.samples >= least_samples and (joined := fifo.read()):
            yield joined
    if rest := fifo.read():
        yield rest


def _tamed(channels: Floats) -> Floats:
    if np.abs(channels).max(initial=0) <= _LOUDEST_SAMPLE:  # Not so if any is NaN.
        return channels
    return np.nan_to_num(channels).clip(-_LOUDEST_SAMPLE, _LOUDEST_SAMPLE)
