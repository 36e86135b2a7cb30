"""Decoding audio files and streams to mono sound at the feature rate."""

import io
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPException
from itertools import chain, groupby
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from humdinger.shared import ogg
from humdinger.shared.chunk_reader import ChunkReader
from humdinger.shared.downmix import Downmix
from humdinger.shared.errors import NotAudioError, TransientReadError, UnreadableFileError
from humdinger.shared.features.framing import RATE_HZ, Floats
from humdinger.shared.urls import open_bytes, open_url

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
_LIVE_OPTIONS = {"formatprobesize": "16384"}  # Or a station that is joined amid a frame takes 8 s to recognise.
# A float file can hold anything; past this, squares would overflow.
_LOUDEST_SAMPLE = 1e5
_PIECES_PER_BLOCK = 16  # A block of a live stream is late by one piece at most.
_MAGIC_BYTES = 16
_CHUNK_BYTES = 2**16
_LOWEST_RATE_HZ = 1000  # A damaged header could make a small file last for weeks.


@contextmanager
def open_audio(source: Source) -> Iterator[InputContainer]:
    """Open a source that has an audio stream. FFmpeg's errors, also within the block, become `UnreadableFileError`."""
    with _explained(source), _open(source) as container:
        yield _with_sound(container)


@contextmanager
def open_address(url: str) -> Iterator[tuple[bool, Iterable[InputContainer]]]:
    """Whether a URL leads to an endless stream, and its containers for `sound_of`. Errors are as in `open_audio`.

    Only its first bytes show whether it is Ogg, and a station may answer a listener only once. So FFmpeg is handed
    the bytes of this one request, unless it has to make its own: to seek, or for the segments of a playlist.
    """
    with _explained(url), open_bytes(url) as response:
        has_length, start, rest = (response.size or 0) > 0, b"", filter(None, map(bytes, response.demux()))
        while len(start) < _MAGIC_BYTES and (chunk := next(rest, b"")):
            start += chunk
        chunks = chain(filter(None, [start]), rest)
        if start.startswith(ogg.PAGE_MAGIC):
            yield not has_length, _ogg_links(chunks)
            return
        is_streamed = start[4:8] != b"ftyp" and b"#EXTM3U" not in start
        reader, options = ChunkReader(chunks), {} if has_length else _LIVE_OPTIONS
        if is_streamed and (container := _open_unless_damaged(reader, None, options)):
            with container:
                yield not has_length and container.duration is None, [_with_sound(container)]
            reader.check()
            return
    with open_audio(url) as container:
        yield container.duration is None, [container]


def _with_sound(container: InputContainer) -> InputContainer:
    if not container.streams.audio:
        raise NotAudioError("holds no sound; give an audio file such as WAV, MP3 or M4A")
    if container.streams.audio[0].codec_context is None:
        raise UnreadableFileError("is in a codec that cannot be decoded; convert it to FLAC or MP3")
    return container


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPException, av.HTTPClientError, av.HTTPServerError) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "reason", error)
        remedy = "the address and any certificate" if isinstance(source, str) else "the name and access"
        raise TransientReadError(f"cannot be opened ({cause}); check {remedy}") from error
    except MemoryError as error:
        raise TransientReadError("cannot be decoded for lack of memory; free some") from error
    except av.FFmpegError as error:
        raise NotAudioError("is not audio, or is damaged; give a file such as WAV, MP3 or M4A") from error


def decode(source: Source, block_s: float = 8.0) -> Generator[Floats]:
    """Yield the sound as mono float32 at `RATE_HZ`, in blocks of about `block_s` and in bounded memory."""
    if isinstance(source, str):
        with open_address(source) as (_, containers):
            yield from sound_of(containers, block_s)
    elif isinstance(source, io.BufferedReader) and source.peek().startswith(ogg.PAGE_MAGIC):  # A pipe cannot go back.
        with _explained(source):
            yield from sound_of(_ogg_links(iter(source.read1, b"")), block_s)
    else:
        with open_audio(source) as container:
            yield from sound_of(links(source, container), block_s)


def links(file: Path | BinaryIO, container: InputContainer) -> Generator[InputContainer]:
    """The container that `open_audio` has opened or, as Ogg may be chained, one for each link of the file."""
    if container.format.name != "ogg":
        yield container
        return
    with closing(file_bytes(file)) as chunks:
        yield from _ogg_links(chunks)


def file_bytes(file: Path | BinaryIO) -> Generator[bytes]:
    """All of a file, in chunks."""
    if isinstance(file, Path):
        with file.open("rb") as stream:
            yield from file_bytes(stream)
    else:
        file.seek(0)
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")


def sound_of(containers: Iterable[InputContainer], block_s: float) -> Generator[Floats]:
    """As `decode`, for what `links` or `open_address` gives."""
    heard_any = False
    # Radio streams and joined files change their format midway.
    for (rate_hz, *_), frames in groupby(chain.from_iterable(map(audio_frames, containers)), format_of):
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


def _ogg_links(chunks: Iterable[bytes]) -> Generator[InputContainer]:
    """A damaged link costs only itself."""
    for link in map(ChunkReader, ogg.Chain(chunks)):
        if container := _open_unless_damaged(link, "ogg", {}):
            with container:
                if container.streams.audio and container.streams.audio[0].codec_context is not None:
                    yield container
            link.check()


def _open_unless_damaged(reader: ChunkReader, demuxer: str | None, options: Mapping[str, str]) -> InputContainer | None:
    try:
        return av.open(reader, "r", demuxer, {**_OPTIONS, **options, "protocol_whitelist": "none"})
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
    reader.check()
    return None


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
