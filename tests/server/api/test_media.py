import io
import os
import struct
from fractions import Fraction

import av
import mido
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mutagen.flac import FLAC, Picture

from humdinger.server.api.covers import cover_jpeg
from humdinger.server.api.playback import VirtualWav
from humdinger.shared.errors import UnreadableFileError
from tests.benchmarks.load import black_png
from tests.benchmarks.usage import sampled_mb
from tests.server.library.tools import ffmpeg

RATE_HZ = 44_100
SECONDS = 6


def sweep(rate_hz):
    """Its frequency tells the time: 300 Hz, and 200 more each second."""
    time_s = np.arange(SECONDS * rate_hz) / rate_hz
    return (10_000 * np.sin(2 * np.pi * (300 * time_s + 100 * time_s**2))).astype(np.int16)


def encoded(file, codec, rate_hz=RATE_HZ, picture=None):
    if codec == "libmp3lame":  # PyAV 19.2 fails to flush this encoder.
        return ffmpeg(encoded(file.with_suffix(".flac"), "flac", rate_hz), file)
    with av.open(str(file), "w") as container:
        stream = container.add_stream(codec, rate_hz, layout="stereo", bit_rate=128_000)
        if picture is not None:
            art = container.add_stream("png", width=picture.width, height=picture.height, pix_fmt="rgb24")
            art.disposition = av.stream.Disposition.attached_pic
            container.mux([*art.encode(picture), *art.encode(None)])
        frame = av.AudioFrame.from_ndarray(sweep(rate_hz).repeat(2)[None], "s16", "stereo")
        frame.rate, frame.pts = rate_hz, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file


def left_channel(wav, from_s, length_s):
    start = 44 + 4 * round(from_s * RATE_HZ)
    return np.frombuffer(b"".join(wav.read(start, start + 4 * round(length_s * RATE_HZ))), "<i2")[::2]


def frequency_hz(samples):
    return np.abs(np.fft.rfft(samples * np.hanning(len(samples)), RATE_HZ)).argmax()


@pytest.mark.parametrize(
    ("name", "codec", "rate_hz"),
    [
        ("a.flac", "flac", 96_000),
        ("a.mp3", "libmp3lame", 44_100),
        ("a.m4a", "aac", 44_100),
        ("a.m4a", "alac", 48_000),
        ("a.aac", "aac", 44_100),
        ("a.opus", "libopus", 48_000),
        ("a.wma", "wmav2", 44_100),
        ("a.wv", "wavpack", 44_100),
        ("a.aiff", "pcm_s16be", 8000),
    ],
)
def test_seeking_reaches_the_same_moment_in_any_format(tmp_path, name, codec, rate_hz):
    second_of_a_cue_sheet = VirtualWav(encoded(tmp_path / name, codec, rate_hz), 2.0, 4.0)
    for from_s in (0.0, 2.5):
        heard_at_s = (frequency_hz(left_channel(second_of_a_cue_sheet, from_s, 0.1)) - 300) / 200 - 0.05
        assert heard_at_s == pytest.approx(2.0 + from_s, abs=0.06)


@pytest.fixture(scope="module")
def lossless(tmp_path_factory):
    wav = VirtualWav(encoded(tmp_path_factory.mktemp("lossless") / "a.flac", "flac"), 0.0, SECONDS + 0.1)
    return wav, b"".join(wav.read(0, wav.size))


def test_lossless_sound_arrives_unchanged_and_is_padded_to_its_length(lossless):
    assert lossless[1][44:] == sweep(RATE_HZ).repeat(2).tobytes() + bytes(4 * RATE_HZ // 10)


@given(st.data())
def test_any_range_is_a_part_of_the_whole(lossless, data):
    wav, whole = lossless
    start = data.draw(st.integers(0, 60) | st.integers(0, wav.size - 1))
    stop = data.draw(st.integers(start, wav.size))
    assert b"".join(wav.read(start, stop)) == whole[start:stop]


def test_ten_hours_fit_in_the_format(tmp_path):
    wav = VirtualWav(encoded(tmp_path / "a.flac", "flac"), 0.0, 36_000.0)
    header = b"".join(wav.read(0, 44))
    (bytes_per_s,), (data_bytes,) = struct.unpack_from("<I", header, 28), struct.unpack_from("<I", header, 40)
    assert data_bytes == 36_000 * bytes_per_s == wav.size - 44


def test_a_missing_file_fails_before_any_byte(tmp_path):
    with pytest.raises(UnreadableFileError):
        next(VirtualWav(tmp_path / "gone.flac", 0.0, 5.0).read(0, 2))


def test_midi_plays_its_notes(tmp_path):
    events = [
        mido.Message(kind, note=note, time=time)
        for note in (69, 81)
        for kind, time in (("note_on", 0), ("note_off", 1440))
    ]
    mido.MidiFile(tracks=[mido.MidiTrack(events)]).save(tmp_path / "a.mid")
    wav = VirtualWav(tmp_path / "a.mid", 0.0, 3.0)
    assert [frequency_hz(left_channel(wav, from_s, 0.5)) for from_s in (0.7, 2.0)] == [440, 880]
    assert np.array_equal(left_channel(wav, 0, 3)[RATE_HZ // 2 :], left_channel(wav, 0.5, 2.5))


def plain_picture(rgb):
    return av.VideoFrame.from_ndarray(np.full((500, 1000, 3), rgb, np.uint8), "rgb24")


def size_and_colour(jpeg):
    with av.open(io.BytesIO(jpeg)) as container:
        picture = next(container.decode(video=0))
        return (
            container.streams.video[0].name,
            picture.width,
            picture.height,
            picture.to_ndarray(format="rgb24")[9, 9].argmax(),
        )


def test_a_cover_comes_from_the_tags_or_else_the_folder(tmp_path):
    (folder := tmp_path / "100%d").mkdir()
    bare, tagged = (
        encoded(folder / "a.flac", "flac"),
        encoded(folder / "b.flac", "flac", picture=plain_picture((200, 0, 0))),
    )
    (folder / "cover.jpg").write_text("<svg/>")
    assert cover_jpeg(bare) is None
    (folder / "Folder.JPG").write_bytes(still("png", "rgb24"))
    assert size_and_colour(cover_jpeg(bare)) == ("mjpeg", 256, 128, 1)
    assert size_and_colour(cover_jpeg(tagged)) == ("mjpeg", 256, 128, 0)
    assert cover_jpeg(tmp_path / "offline/a.flac") is None


def still(codec, pixel_format):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 1000, 500, pixel_format, Fraction(1)
    return bytes([*encoder.encode(plain_picture((0, 200, 0)).reformat(format=pixel_format)), *encoder.encode(None)][0])


@pytest.mark.parametrize(
    ("codec", "pixel_format"), [("mjpeg", "yuvj420p"), ("libwebp", "yuv420p"), ("gif", "rgb8"), ("bmp", "bgr24")]
)
def test_a_cover_is_known_by_its_content(tmp_path, codec, pixel_format):
    (tmp_path / "cover.png").write_bytes(still(codec, pixel_format))
    assert size_and_colour(cover_jpeg(tmp_path / "a.flac")) == ("mjpeg", 256, 128, 1)


@pytest.mark.parametrize("disguised", ["a.mp3", "cover.jpg"])
def test_a_playlist_in_disguise_leads_to_no_other_files_picture(tmp_path, disguised):
    encoded(tmp_path / "private.flac", "flac", picture=plain_picture((200, 0, 0)))
    (tmp_path / disguised).write_text("ffconcat version 1.0\nfile private.flac\n")
    assert cover_jpeg(tmp_path / "a.mp3") is None


@pytest.mark.parametrize("embedded", [False, True])
def test_a_picture_of_too_many_pixels_is_never_decoded(tmp_path, embedded):
    file, png = encoded(tmp_path / "a.flac", "flac"), black_png(6000)
    if embedded:
        tags, picture = FLAC(file), Picture()
        picture.mime, picture.data = "image/png", png
        tags.add_picture(picture)
        tags.save()
    else:
        (tmp_path / "cover.png").write_bytes(png)
    with sampled_mb(os.getpid()) as samples:
        assert cover_jpeg(file) is None
    assert max(samples) - samples[0] < 50  # Decoded, it takes 144 MB.
