"""Chained Ogg, from a file, a pipe and a station, and as the page plays it."""

import io
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from humdinger.server.api.playback import VirtualWav
from humdinger.shared import ogg
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ
from tests.server.library.formats.test_identity import entry
from tests.server.library.tools import ffmpeg
from tests.shared.test_decoding import tone
from tests.shared.test_urls import site

__all__ = ["site"]

LINKS = [["-q:a", "0"], ["-q:a", "8"], ["-ar", "22050"], ["-ac", "1"], ["-c:a", "libopus"], ["-c:a", "flac"]]


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    """Two seconds each, and each an octave from the one before."""
    folder = tmp_path_factory.mktemp("links")
    sources = (
        tone(folder / "low.wav"),
        ffmpeg(tone(folder / "4.wav", seconds=4), folder / "high.wav", "-af", "asetrate=88200,aresample=44100"),
    )
    return [ffmpeg(sources[n % 2], folder / f"{n}.ogg", *options).read_bytes() for n, options in enumerate(LINKS)]


def pitches_hz(sound, rate_hz=RATE_HZ):
    """In the middle of each two seconds."""
    starts = range(rate_hz // 2, len(sound) - rate_hz, 2 * rate_hz)
    return [np.abs(np.fft.rfft(sound[start : start + rate_hz])).argmax() for start in starts]


def test_every_link_is_heard_from_any_source(links, site):
    folder, address, _ = site
    (file := folder / "chain.ogg").write_bytes(b"".join(links))
    with subprocess.Popen(["cat", file], stdout=subprocess.PIPE) as pipe:
        for source in (file, io.BytesIO(file.read_bytes()), pipe.stdout, f"{address}/chain.ogg"):
            sound = decode_whole(source)
            assert pitches_hz(sound) == [440, 880] * 3 and len(sound) / RATE_HZ == pytest.approx(12, abs=0.05)


def test_a_damaged_link_costs_only_itself(links):
    assert pitches_hz(decode_whole(io.BytesIO(links[0] + links[2][:200] + links[1]))) == [440, 880]


def test_the_page_can_seek_into_any_link_and_play_on(links, tmp_path):
    (file := tmp_path / "chain.ogg").write_bytes(b"".join(links))
    wav = VirtualWav(file, 0, 12)
    sound = np.frombuffer(b"".join(wav.read(wav.size - 6 * 4 * 44_100, wav.size)), "<i2")[::2]
    assert pitches_hz(sound, 44_100) == [880, 440, 880]


def test_every_link_counts_toward_the_id(links, tmp_path):
    ids = set()
    for count in range(1, len(links) + 1):
        (tmp_path / "a.ogg").write_bytes(b"".join(links[:count]))
        ids.add(entry(tmp_path / "a.ogg").track_id)
    assert len(ids) == len(links)


@given(st.lists(st.integers(1, 3), min_size=1, max_size=4), st.integers(1, 40))
def test_links_are_the_same_however_the_bytes_arrive(stream_counts, chunk_bytes):
    first, later = b"OggS\0\2" + bytes(8) + b"head", b"OggS\0\0" + bytes(8) + b"sound"
    links = [first * streams + later for streams in stream_counts]
    data = b"".join(links)
    chunks = [data[start : start + chunk_bytes] for start in range(0, len(data), chunk_bytes)]
    assert [b"".join(pieces) for pieces in ogg.Chain(chunks)] == links
