"""Cover art, from a file's tags or its folder. It is always encoded anew, so it is small and only ever a picture."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
from av.stream import Disposition

_SIDE_PIXELS = 256
_MOST_PIXELS = 50_000_000
_NAMES = ("cover", "folder", "front", "album")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


def cover_jpeg(file: Path) -> bytes | None:
    with suppress(OSError):  # The folder is offline.
        for source in _sources(file):
            with suppress(av.FFmpegError):  # A damaged picture is no picture.
                if jpeg := _thumbnail(source, embedded=source == file):
                    return jpeg
    return None


def _sources(file: Path) -> Iterator[Path]:
    yield file
    beside = {each.name.lower(): each for each in file.parent.iterdir()}
    pictures = (beside.get(name + suffix) for name in (file.stem.lower(), *_NAMES) for suffix in _SUFFIXES)
    yield from (picture for picture in pictures if picture and picture.is_file())


def _thumbnail(source: Path, embedded: bool) -> bytes | None:
    # Read as a pipe, a picture is known by its content, and "%d" in its name is no pattern.
    with av.open(
        str(source),
        format=None if embedded else "image2pipe",
        options={"protocol_whitelist": "file"},
    ) as container:
        streams = [
            each for each in container.streams.video if not embedded or each.disposition & Disposition.attached_pic
        ]
        stream = max(streams, key=lambda each: "front" in each.metadata.get("comment", "").lower(), default=None)
        if stream is None or stream.codec_context is None:
            return None
        stream.codec_context.options = {"max_pixels": str(_MOST_PIXELS)}
        picture = next(container.decode(stream), None)
    if picture is None:
        return None
    scale = min(1, _SIDE_PIXELS / max(picture.width, picture.height))
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height = (max(2, round(scale * side)) for side in (picture.width, picture.height))
    encoder.pix_fmt, encoder.time_base, encoder.options = "yuvj420p", Fraction(1), {"qmin": "4", "qmax": "4"}
    small = picture.reformat(encoder.width, encoder.height, encoder.pix_fmt, interpolation="AREA")
    small.pts = None
    return b"".join(map(bytes, [*encoder.encode(small), *encoder.encode(None)]))
