"""Cover art, from a file's tags or its folder. It is always encoded again, so it is small and only ever a picture."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
from av.stream import Disposition

from humdinger.shared.decoding import open_audio
from humdinger.shared.errors import UnreadableFileError

_SIDE_PIXELS = 256
_MOST_PIXELS = 5120 * 5120  # A decoded pixel takes up to 8 bytes, and usually 1.5 to 4.
_LARGEST_BYTES = 50_000_000
_NAMES = ("cover", "folder", "front", "album")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
# A picture's first bytes choose its decoder. A demuxer might follow a playlist in disguise, and decodes a picture of
# any size just to probe it.
_SIGNATURES = re.compile(
    rb"(?P<mjpeg>\xff\xd8)|(?P<png>\x89PNG)|(?P<webp>RIFF....WEBP)|(?P<gif>GIF8)|(?P<bmp>BM)", re.DOTALL
)


def cover_jpeg(file: Path) -> bytes | None:
    """The cover of an audio file, as a JPEG of at most 256 pixels a side, or None if it has no usable one."""
    with suppress(OSError):  # The folder is offline.
        for picture in _pictures(file):
            with suppress(av.FFmpegError):  # It is damaged, or has too many pixels.
                if frame := _decoded(picture):
                    return _thumbnail(frame)
    return None


def _pictures(file: Path) -> Iterator[bytes]:
    """The bytes of each picture that could be the cover, best first."""
    with suppress(UnreadableFileError):
        yield _embedded(file)
    beside = {each.name.lower(): each for each in file.parent.iterdir()}
    for picture in (beside.get(name + suffix) for name in (file.stem.lower(), *_NAMES) for suffix in _SUFFIXES):
        if picture and picture.is_file() and picture.stat().st_size <= _LARGEST_BYTES:
            yield picture.read_bytes()


def _embedded(file: Path) -> bytes:
    """The front cover in the tags, or else their first picture; empty if they have none."""
    with open_audio(file) as container:
        streams = [each for each in container.streams.video if each.disposition & Disposition.attached_pic]
        stream = max(streams, key=lambda each: "front" in each.metadata.get("comment", "").lower(), default=None)
        packet = next(container.demux(stream), None) if stream else None
        return bytes(packet) if packet and packet.size <= _LARGEST_BYTES else b""


def _decoded(picture: bytes) -> av.VideoFrame | None:
    if not (signature := _SIGNATURES.match(picture)):
        return None
    decoder = av.CodecContext.create(str(signature.lastgroup), "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.options, decoder.thread_count = {"max_pixels": str(_MOST_PIXELS)}, 1
    return next(iter(decoder.decode(av.Packet(picture)) or decoder.decode(None)), None)


def _thumbnail(picture: av.VideoFrame) -> bytes:
    scale = min(1, _SIDE_PIXELS / max(picture.width, picture.height))
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height = (max(2, round(scale * side)) for side in (picture.width, picture.height))
    encoder.pix_fmt, encoder.time_base, encoder.options = "yuvj420p", Fraction(1), {"qmin": "4", "qmax": "4"}
    small = picture.reformat(encoder.width, encoder.height, encoder.pix_fmt, interpolation="AREA")
    small.pts = None
    return b"".join(map(bytes, [*encoder.encode(small), *encoder.encode(None)]))
