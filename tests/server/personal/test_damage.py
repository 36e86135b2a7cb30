"""A damaged file costs no more than what it held, and a full disk stops nothing but writing."""

import random
import sqlite3
from contextlib import closing, suppress

import pytest

from humdinger.server.personal.access import Access
from humdinger.server.personal.schema import open_personal
from humdinger.server.session.requests import answer
from humdinger.server.session.state import AppState
from humdinger.shared import messages as m
from humdinger.shared.errors import LibraryError, UnpairedError
from humdinger.shared.settings import Settings
from tests.product import User, small_disk
from tests.server.released import RELEASES, unpacked
from tests.server.watching import hum, leader, played, taught


@pytest.fixture
def data(tmp_path):
    return unpacked(RELEASES[-1], tmp_path)


def opened(data):
    return AppState(Settings(data=data), ())


def flipped(content, rng):
    damaged = bytearray(content)
    damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
    return bytes(damaged)


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", bytes(43), b"x"])
def test_a_damaged_owner_token_is_replaced_and_every_pairing_stays(data, content):
    before = opened(data).access
    (data / "personal/owner.token").write_bytes(content)
    access = opened(data).access
    assert (access.fingerprint, access.clients()) == (before.fingerprint, before.clients())
    assert len(access.owner_token) == 43 and access.owner_token == opened(data).access.owner_token


@pytest.mark.parametrize("kept", [0, 300, -100])
def test_a_damaged_identity_is_named_and_left_as_it_is(data, kept):
    file = data / "personal/identity.pem"
    file.write_bytes(content := file.read_bytes()[:kept])
    with pytest.raises(LibraryError, match=r"identity\.pem is damaged"):
        opened(data)
    assert file.read_bytes() == content


def test_an_emptied_database_is_not_taken_for_a_new_one(data):
    (file := data / "personal/personal.sqlite").write_bytes(b"")
    with pytest.raises(LibraryError, match=r"is empty.*backup"):
        opened(data)
    file.unlink()
    assert taught(opened(data)) == []


@pytest.mark.parametrize("column", ["lessons.model", "lessons.details", "takes.pitch", "plays.details"])
def test_a_flipped_bit_in_a_stored_value_loses_no_hum_and_no_play(data, column):
    rng, (table, name) = random.Random(0), column.split(".")
    opened(data)
    for _ in range(8):
        with closing(sqlite3.connect(data / "personal/personal.sqlite")) as connection, connection:
            row, value, kind = connection.execute(
                f"SELECT rowid, CAST({name} AS BLOB), typeof({name}) FROM {table} ORDER BY rowid"
            ).fetchone()
            connection.execute(
                f"UPDATE {table} SET {name} = CAST(? AS {kind}) WHERE rowid = ?", (flipped(value, rng), row)
            )
            if table == "takes":  # They are read only when the model is made.
                connection.execute("UPDATE lessons SET model_version = NULL")
        state = opened(data)
        assert leader(state, hum("Für Elise")).title == "Greensleeves"
        assert [track.title for track in played(state)] == ["Amazing Grace", "Greensleeves"]


def test_a_flipped_bit_anywhere_in_the_database_gives_an_answer_or_a_plain_error(data):
    opened(data)
    file, rng = data / "personal/personal.sqlite", random.Random(1)
    content = file.read_bytes()
    used = [place for place, byte in enumerate(content) if byte]
    outcomes = set()
    for place in rng.sample(used, 60):
        file.write_bytes(content[:place] + flipped(content[place : place + 1], rng) + content[place + 1 :])
        try:
            state = opened(data)
            for request in (m.GetLessons(), m.GetHistory(), m.GetClients()):
                answer(state, request)
            outcomes.add("answered")
        except LibraryError as error:
            assert str(file) in str(error)
            outcomes.add("refused")
    assert outcomes == {"answered", "refused"}


def test_a_code_does_not_outlive_a_clock_that_is_set_back(tmp_path, monkeypatch):
    access = Access(tmp_path, open_personal(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: 4e9)
        code = access.invite().code
    with pytest.raises(UnpairedError, match="expired"):
        access.pair_by_code(code, "laptop", "here")


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", "2m") as folder:
        yield folder


def test_an_upgraded_server_starts_and_answers_on_a_full_disk_and_recovers(disk, hums):
    unpacked(RELEASES[-1], disk)
    (disk / "server/data/humdinger/personal/page.url").write_bytes(b"\xff\x00")
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(2**21))
    owner, agent = User(disk / "server"), User(disk / "agent")
    with owner.serving(logs=disk.parent, indexed=False) as server:
        at = "--server", server.address
        answers = agent.json("query", hums["Für Elise"], disk / "music/grace.mp3", *at)
        assert [each["results"][0]["title"] for each in answers] == ["Greensleeves", "Amazing Grace"]
        assert len(agent.json("history", *at)) == 2
        teach = "teach", "--title", "Mine", hums["Silent Night"], *at
        assert "check free space" in agent.run(*teach, status=1).stderr
        (disk / "filler").unlink()
        assert "Learnt Mine: 1 take" in agent.run(*teach).stdout
    assert "Traceback" not in server.log.read_text()
