import hashlib
import tracemalloc

import mido
import numpy as np
import pytest

from humdinger.agent.demo import synthesis
from humdinger.server.library.formats.midi import read_tune
from humdinger.shared.errors import UnreadableFileError
from tests.product import TUNE, save

TICKS = 480
MELODY = TUNE["Ode to Joy"].notes()
BEATS = int(MELODY[-1][0])
BASS = [(beat, 1, 36 + (0, 2, 4, 5)[beat % 4]) for beat in range(BEATS)]
CHORDS = [(beat, 2, midi) for beat in range(0, BEATS, 2) for midi in ((72, 76, 79), (71, 74, 83))[beat // 4 % 2]]
ARPEGGIO = [(step / 2, 0.5, (72, 76, 79, 84)[step % 4]) for step in range(2 * BEATS)]
DESCANT = [(beat + 0.5, 0.5, (76, 77, 79, 81, 83, 84, 86)[beat % 7]) for beat in range(BEATS)]


def notes(part, channel=0):
    return [
        (beat, mido.Message("note_on", channel=channel, note=midi, velocity=velocity))
        for start, length, midi in part
        for beat, velocity in ((start, 80), (start + length, 0))
    ]


def text(kind, value, beat=0):
    return [(beat, mido.MetaMessage(kind, **{"name" if kind == "track_name" else "text": value}))]


def write(path, *tracks):
    file = mido.MidiFile(ticks_per_beat=TICKS)
    for events in tracks:
        events = sorted(events, key=lambda event: event[0])
        steps = np.diff([0, *(round(beat * TICKS) for beat, _ in events)]).tolist()
        file.tracks.append(
            mido.MidiTrack(event.copy(time=step) for step, (_, event) in zip(steps, events, strict=True))
        )
    file.save(path)
    return path


def is_melody(path):
    return read_tune(path).notes["midi"].tolist() == [midi for *_, midi in MELODY]


@pytest.mark.parametrize("one_track", [False, True])
def test_the_tune_is_chosen_from_a_band(tmp_path, one_track):
    tracks = [notes(BASS, 1), notes(CHORDS, 2), notes(MELODY, 3), notes(ARPEGGIO, 4), notes(DESCANT, 9)]
    assert is_melody(
        write(tmp_path / "a.mid", *([[event for track in tracks for event in track]] if one_track else tracks))
    )


def test_the_tune_is_the_top_of_a_piano_part(tmp_path):
    left_hand = [(beat, 1, 43 + 5 * (beat % 2)) for beat in range(BEATS)]
    thirds = [(start, length, midi - 4) for start, length, midi in MELODY]
    assert is_melody(write(tmp_path / "a.mid", notes(MELODY + thirds + left_hand)))


@pytest.mark.parametrize(
    ("tune", "other"), [("Melody", ""), ("Vocals", "Lead Guitar"), ("Harmonica", "Harmony"), ("", "Backing vocals")]
)
def test_names_outweigh_a_tuneful_descant(tmp_path, tune, other):
    tracks = text("track_name", other) + notes(DESCANT), text("track_name", tune) + notes(MELODY, 1)
    assert is_melody(write(tmp_path / "a.mid", *tracks))


def test_karaoke_follows_its_lyrics_and_has_credits(tmp_path):
    words = text("text", ("@T" + "Ода к радости").encode("cp1251").decode("latin-1")) + text("text", "@TBeethoven")
    sung = "Радость пламя неземное райский дух слетевший к нам".encode("cp1251").decode("latin-1").split()
    for number, (beat, *_) in enumerate(MELODY):
        words += text("text", sung[number % len(sung)] + " ", beat)
    path = write(tmp_path / "a.kar", words, text("track_name", "Lead") + notes(DESCANT), notes(MELODY, 1))
    assert is_melody(path)
    assert (read_tune(path).title, read_tune(path).artist) == ("Ода к радости", "Beethoven")
    assert read_tune(path).lyrics.startswith("Радость пламя")


def test_tempo_changes_and_a_riff_wrapper(tmp_path):
    tempo = [(2, mido.MetaMessage("set_tempo", tempo=1_000_000))]
    path = write(tmp_path / "a.mid", tempo, notes([(0, 1, 60), (1, 2, 62), (3, 1, 64)]))
    path.write_bytes(b"RIFF\0\0\0\0RMIDdata\0\0\0\0" + path.read_bytes())
    assert np.allclose(read_tune(path).notes.tolist(), [(0, 0.5, 60), (0.5, 2, 62), (2, 3, 64)])


def test_what_has_no_tune_is_refused_with_its_reason(tmp_path):
    (tmp_path / "cut.mid").write_bytes(write(tmp_path / "cut.mid", notes(MELODY)).read_bytes()[:14])
    write(tmp_path / "drums.mid", notes(MELODY, 9))
    write(tmp_path / "long.mid", notes([(0, 30_000, 60)]))
    for name, reason in (("cut", "damaged"), ("drums", "no pitched notes"), ("long", "3 hours")):
        with pytest.raises(UnreadableFileError, match=reason):
            read_tune(tmp_path / f"{name}.mid")


def test_a_hum_finds_a_midi_file(library, tmp_path):
    for title in ("Ode to Joy", "Greensleeves", "Silent Night"):
        write(library.music / f"{title}.MID", notes(BASS, 1), notes(TUNE[title].notes()))
    listing = library.index()
    assert listing.tracks_indexed == listing.tracks_total == 3
    hum = save(tmp_path / "hum.flac", synthesis.hum(TUNE["Ode to Joy"], 1))
    assert library.recognise(hum, "hum").title == "Ode to Joy"
    library.index()
    assert not library.jobs


def test_the_notes_that_make_a_tracks_id_never_change(tmp_path):
    """The first version gave this digest. Here are running status, system exclusive and an unknown meta event."""
    track = bytes.fromhex(
        "00903c50 603c00 00f0027ef7 00903e50 00ff600100 10ff51030aae60 50803e00 00c005 00904050 8170400000ff2f00"
    )
    (path := tmp_path / "a.mid").write_bytes(b"MThd\0\0\0\6\0\0\0\1\0\x60MTrk" + len(track).to_bytes(4) + track)
    assert hashlib.sha256(read_tune(path).notes.tobytes()).hexdigest()[:12] == "09d8a64f12fb"


def test_reading_takes_a_small_multiple_of_the_files_size(tmp_path):
    path = write(tmp_path / "a.mid", notes([(step / 4, 0.25, 60 + step % 12) for step in range(5000)]))
    read_tune(path)  # The first call imports modules.
    tracemalloc.start()
    try:
        read_tune(path)
        assert tracemalloc.get_traced_memory()[1] < 40 * path.stat().st_size
    finally:
        tracemalloc.stop()


def test_what_players_pass_over_changes_no_note(tmp_path):
    whole = write(path := tmp_path / "a.mid", notes(BASS, 1), notes(MELODY)).read_bytes()
    expected, second = read_tune(path).notes.tolist(), whole.rindex(b"MTrk")

    def with_event(event):
        body = bytes.fromhex(event) + whole[second + 8 :]
        return whole[: second + 4] + len(body).to_bytes(4) + body

    for odd in (
        with_event("00ff59020800"),  # Eight sharps.
        with_event("00ff5100"),  # A tempo without a value.
        whole[:second] + b"XFIH\0\0\0\2ab" + whole[second:],
        whole[:-1],
        whole + b"\x1a" * 20,
        whole[:11] + b"\x09" + whole[12:],  # More tracks than there are.
    ):
        path.write_bytes(odd)
        assert read_tune(path).notes.tolist() == expected
    path.write_bytes(with_event("8360ff600100"))  # An unknown meta event, a beat after the start.
    assert read_tune(path).notes["start_s"][0] == expected[0][0] + 0.5


def test_a_file_of_several_tunes_is_all_of_them(library, tmp_path):
    titles = ["Greensleeves", "Ode to Joy", "Silent Night"]
    file = write(library.music / "a.rmi", *(text("track_name", each) + notes(TUNE[each].notes()) for each in titles))
    file.write_bytes(file.read_bytes().replace(b"\6\0\1", b"\6\0\2", 1))
    first, second, third = sorted(library.index().tracks.values(), key=lambda track: track.start_s)
    assert [first.title, second.title, third.title] == titles and second.start_s == first.duration_s
    played = read_tune(file).notes
    assert played["midi"][played["start_s"] >= third.start_s][0] == TUNE["Silent Night"].notes()[0][2]
    hum = save(tmp_path / "hum.flac", synthesis.hum(TUNE["Ode to Joy"], 1))
    assert library.recognise(hum, "hum").title == "Ode to Joy"
