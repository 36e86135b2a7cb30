"""A recording that is on several albums is given as on the one that fits."""

import numpy as np
import pytest

from humdinger.server.session.album_run import AlbumRun
from humdinger.server.session.handlers import open_stream
from humdinger.server.session.requests import answer
from humdinger.shared import messages as m
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.stream import FeatureWriter
from tests.product import save
from tests.server.library.tools import clip
from tests.server.watching import await_tracks, hum, played, streamed, taught, watched

ALBUMS = {
    ("Hits", "Various Artists", 1970): "xbya",
    ("Best Of", "Band", 1990): "dbaz",
    ("Studio", "Band", 1975): "abcd",
}


def copies(song):
    return [
        m.Track(song, None, album, artist, songs.index(song) + 1, year=year, id=song, path=f"/{album}/{song}")
        for (album, artist, year), songs in ALBUMS.items()
        if song in songs
    ]


@pytest.mark.parametrize(
    ("songs", "album", "run_length"),
    [("a", "Studio", 1), ("ab", "Studio", 2), ("ba", "Best Of", 2), ("aby", "Hits", 3), ("xyd", "Studio", 1)],
)
def test_neighbours_and_their_order_tell_the_album(songs, album, run_length):
    run = AlbumRun()
    *_, tracks = (run.add(copies(song)) for song in songs)
    assert [(track.id, track.album) for track in tracks] == [(song, album) for song in songs[-run_length:]]


def test_a_record_side_is_logged_under_its_album_and_a_hum_is_kept_under_the_one_named(tmp_path):
    hit, other, music = clip(0, seconds=15), clip(1, seconds=15), tmp_path / "music"
    save(music / "side/1.flac", hit, title="Hit", artist="Band", album="Side")
    save(music / "side/2.flac", other, title="Other", artist="Band", album="Side")
    save(music / "best/1.flac", hit, title="Hit", artist="Band", album="Best Of", comment="larger" * 5000)
    writer = FeatureWriter("room")
    heard = np.concatenate([decode_whole(music / f"side/{number}.flac") for number in (1, 2)])
    with watched(tmp_path / "data", music) as state:
        await_tracks(state, 3)
        assert state.snapshot.resolve("hit").album == "Best Of"
        stream, reports = open_stream(state, m.StartMonitor("hall")), []
        for second in np.array_split(heard, 30):
            stream.push(writer.message(writer.push(second)))
            reports += news.plays if (news := stream.update()) else []
        stream.finish()
        assert reports[0].track.album == "Best Of"
        assert [(track.title, track.album) for track in played(state)] == [("Other", "Side"), ("Hit", "Side")]
        streamed(state, m.StartTake("hit side"), hum("Greensleeves"))
        assert [track.album for track in taught(state)] == ["Side"]
        assert answer(state, m.Forget(str(music / "best/1.flac"))).lessons[0].takes == 1
