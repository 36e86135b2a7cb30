"""Any track as a WAV file that exists only as it is read.

Every browser plays WAV, and a byte's place in it is a moment in the track. So seeking is exact and works alike for
all formats, for one track of a CUE sheet and for MIDI, with nothing to convert ahead or to cache.
"""

import math
import struct
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import lru_cache
from itertools import accumulate, chain, count, groupby, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from humdinger.server.library.formats.file_part import file_part
from humdinger.server.library.formats.midi import read_tune
from humdinger.server.library.formats.suffixes import is_midi
from humdinger.shared import ogg
from humdinger.shared.decoding import audio_frames, file_bytes, format_of, open_audio
from humdinger.shared.errors import NotAudioError
from humdinger.shared.features.framing import Records
from humdinger.shared.tones import tone

_RATE_HZ = 44_100
_FRAME_BYTES = 4  # Two channels of 16 bits.
_HEADER = struct.Struct("<4sI4s4sIHHIIHH4sI")
_LARGEST_BYTES = 2**32 - 2 * _HEADER.size
_RUN_UP_S = 0.5  # Decoders and resamplers need some of what came before.
_PARTIALS = (1, 0.5, 0.3, 0.12, 0.06)
_LONGEST_NOTE_S = 8.0


class VirtualWav:
    """A track as a 16-bit stereo WAV file of `size` bytes, any part of which is decoded when it is read."""

    def __init__(self, file: Path, start_s: float, duration_s: float) -> None:
        self._file = file
        # The format ends at 4 GB, which is under seven hours at the full rate.
        self._rate_hz = _RATE_HZ // max(1, math.ceil(duration_s * _RATE_HZ * _FRAME_BYTES / _LARGEST_BYTES))
        self._first_frame = round(start_s * self._rate_hz)
        self.size = _HEADER.size + round(duration_s * self._rate_hz) * _FRAME_BYTES

    def read(self, start: int, stop: int) -> Generator[bytes]:
        """The bytes from `start` up to `stop`, about a second at a time. A file that cannot be read raises at once."""
        frame, skip = divmod(max(0, start - _HEADER.size), _FRAME_BYTES)
        source = _synthesised if is_midi(self._file) else _decoded
        with closing(source(self._file, self._first_frame + frame, self._rate_hz)) as sound:
            first = self._header()[start:] + next(sound, b"")[skip:]
            left = stop - start
            # The sound may end a moment before the length that was promised.
            for block in chain([first], sound, iter(lambda: bytes(self._rate_hz * _FRAME_BYTES), None)):
                yield block[:left]
                if (left := left - len(block)) <= 0:
                    return

    def _header(self) -> bytes:
        pcm_format = (1, 2, self._rate_hz, self._rate_hz * _FRAME_BYTES, _FRAME_BYTES, 16)
        return _HEADER.pack(
            b"RIFF", self.size - 8, b"WAVE", b"fmt ", 16, *pcm_format, b"data", self.size - _HEADER.size
        )


def _decoded(file: Path, first_frame: int, rate_hz: int) -> Generator[bytes]:
    with closing(_links(file)) as links:
        wanted_s, passed_s, container = first_frame / rate_hz - _RUN_UP_S, 0.0, next(links)
        while passed_s + (length_s := _link_length_s(container)) < wanted_s:
            if (container_after := next(links, None)) is None:
                return
            passed_s, container = passed_s + length_s, container_after
        reached_s, near = _frames_near(container, wanted_s - passed_s)
        reached_s, decoded = passed_s + reached_s, chain(near, chain.from_iterable(map(audio_frames, links)))
        surplus = (first_frame - round(reached_s * rate_hz)) * _FRAME_BYTES
        for _, frames in groupby(decoded, format_of):
            resampler = av.AudioResampler("s16", "stereo", rate_hz, frame_size=rate_hz, threads=1)
            for frame in chain(frames, [None]):
                if frame is not None:
                    frame.pts = None
                for block in resampler.resample(frame):
                    data = block.to_ndarray().astype("<i2").tobytes()
                    if surplus < len(data):
                        yield data[max(0, surplus) :]
                    surplus -= len(data)


def _links(file: Path) -> Generator[InputContainer]:
    """The file or, if it is a chained Ogg, each of its links. Unlike those of `decoding.links`, these can seek."""
    with open_audio(file) as container:
        if container.format.name != "ogg" or len(spans := _link_spans(file, file.stat().st_mtime_ns)) < 2:
            yield container
            return
    with file.open("rb") as stream:
        for span in spans:
            with suppress(NotAudioError), open_audio(file_part(stream, *span)) as container:
                yield container


@lru_cache(maxsize=2)
def _link_spans(file: Path, _modified_ns: int) -> list[tuple[int, int]]:
    """Where in an Ogg file each link starts and stops. Cached, because this reads all of it."""
    sizes = [sum(map(len, pieces)) for pieces in ogg.Chain(file_bytes(file))]
    return list(pairwise(accumulate(sizes, initial=0)))


def _link_length_s(container: InputContainer) -> float:
    """Other formats have no further link to go on to, and the length that they state may be a guess."""
    is_known = container.format.name == "ogg" and container.duration
    return (container.duration or 0) / av.time_base if is_known else math.inf


def _frames_near(container: InputContainer, wanted_s: float) -> tuple[float, Iterator[av.AudioFrame]]:
    """The frames from about that time on, and when they begin. As in the index, time counts from the first sample."""
    frames, stream = audio_frames(container), container.streams.audio[0]
    if (first := next(frames, None)) is None:
        return 0.0, frames
    if wanted_s > 0 and first.pts is not None and stream.time_base:
        with suppress(av.FFmpegError):  # What cannot seek is decoded from its start.
            container.seek(first.pts + int(wanted_s / stream.time_base), stream=stream)
            if (landed := next(frames := audio_frames(container), None)) is None or landed.pts is None:
                return wanted_s, frames
            return float((landed.pts - first.pts) * stream.time_base), chain([landed], frames)
    return 0.0, chain([first], frames)


@lru_cache(maxsize=2)
def _notes(file: Path, _modified_ns: int) -> Records:
    """Cached, because each seek is a new request and a large file is slow to read."""
    return read_tune(file).notes


def _synthesised(file: Path, first_frame: int, rate_hz: int) -> Generator[bytes]:
    """The melody of a MIDI file, which is what a hum was matched with."""
    notes = _notes(file, file.stat().st_mtime_ns)
    starts = np.rint(notes["start_s"] * rate_hz).astype(int)
    lengths_s = np.minimum(notes["end_s"] - notes["start_s"], _LONGEST_NOTE_S)
    for position in count(first_frame, rate_hz):
        mix = np.zeros(rate_hz, np.float32)
        for note in np.flatnonzero((starts < position + rate_hz) & (starts + lengths_s * rate_hz > position)):
            sound = tone(int(notes["midi"][note]), float(lengths_s[note]), _PARTIALS, 0.7, rate_hz=rate_hz)
            place = starts[note] - position
            part = sound[max(0, -place) : rate_hz - place]
            mix[max(0, place) :][: len(part)] += part
        yield (8000 * mix).astype("<i2").repeat(2).tobytes()
