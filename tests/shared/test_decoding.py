import io
import tracemalloc
import wave

import numpy as np
import pytest

from humdinger.shared.decoding import decode, decode_whole
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.features.framing import RATE_HZ
from tests.server.library.tools import ffmpeg


def tone(path, rate_hz=44_100, gains=(1, 1), seconds=2):
    sound = 10_000 * np.sin(2 * np.pi * 440 * np.arange(seconds * rate_hz) / rate_hz)
    with wave.open(str(path), "wb") as file:
        file.setparams((len(gains), 2, rate_hz, 0, "NONE", ""))
        file.writeframes(np.outer(sound, gains).astype("<i2").tobytes())
    return path


def assert_is_tone(sound, seconds):
    assert len(sound) / RATE_HZ == pytest.approx(seconds, rel=0.3 if seconds > 2 else 0.05)
    assert np.abs(np.fft.rfft(sound[:RATE_HZ])).argmax() == 440
    assert sound.std() == pytest.approx(10_000 / 32_768 / np.sqrt(2), rel=0.1)


@pytest.mark.parametrize("name", ["mp3", "flac", "m4a", "alac.m4a", "aac", "ogg", "opus", "wav", "aiff", "wma", "wv"])
def test_each_format_even_when_cut_short(tmp_path, name):
    options = ["-movflags", "faststart", *(["-c:a", "alac"] if "alac" in name else [])]
    file = ffmpeg(tone(tmp_path / "source.wav", seconds=8), tmp_path / f"a.{name}", *options)
    assert abs(len(decode_whole(file)) / RATE_HZ - 8) < 0.1
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    assert_is_tone(decode_whole(file), 5)


@pytest.mark.parametrize(
    ("rate_hz", "gains"), [(8000, [1]), (11_025, [1, -1]), (384_000, [1, 1]), (48_000, [1] * 6), (44_100, [1] * 16)]
)
def test_any_rate_and_any_channels(tmp_path, rate_hz, gains):
    assert_is_tone(decode_whole(tone(tmp_path / "a.wav", rate_hz, gains)), 2)


def test_a_stream_may_change_its_format_midway(tmp_path):
    sources = tone(tmp_path / "a.wav"), tone(tmp_path / "b.wav", 22_050, [1])
    joined = b"".join(ffmpeg(source, source.with_suffix(".aac")).read_bytes() for source in sources)
    assert_is_tone(decode_whole(io.BytesIO(joined)), 4)


def test_memory_does_not_grow_with_the_length(tmp_path):
    file = tone(tmp_path / "a.wav", 8000, [1], seconds=600)
    tracemalloc.start()
    samples = sum(map(len, decode(file)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples == 600 * RATE_HZ and peak_bytes < 4 * samples / 8


def test_what_is_no_sound_is_refused_with_its_reason(tmp_path):
    good = tone(tmp_path / "good.wav").read_bytes()
    for content, reason in (
        (b"", "not audio"),
        (b"<html>Not found</html>", "not audio"),
        (good[:44], "no sound|not audio"),
        (good[:20] + b"\x34\x12" + good[22:], "codec"),
        (good[:24] + (1).to_bytes(4, "little") + good[28:], "rate of 1 Hz"),
    ):
        (tmp_path / "a.wav").write_bytes(content)
        with pytest.raises(UnreadableFileError, match=reason):
            decode_whole(tmp_path / "a.wav")
    with pytest.raises(UnreadableFileError, match="cannot be opened"):
        decode_whole(tmp_path / "missing.wav")


def test_a_stream_cannot_name_a_local_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tone(tmp_path / "private.wav").parent)
    with pytest.raises(UnreadableFileError):
        decode_whole(io.BytesIO(b"ffconcat version 1.0\nfile private.wav\n"))


def test_a_file_that_is_a_playlist_leads_to_no_other_file(tmp_path):
    playlist = ffmpeg(tone(tmp_path / "private.wav"), tmp_path / "private.m3u8")
    (disguised := tmp_path / "a.mp3").write_text("ffconcat version 1.0\nfile private.wav\n")
    for file in (disguised, playlist):
        with pytest.raises(UnreadableFileError, match="not audio"):
            decode_whole(file)
