"""What the commands print in a terminal to get a browser to the page."""

import errno
import os
import pty
import re
from contextlib import contextmanager

import pytest
import segno

from humdinger.server.api.links import remember_page, remembered_page
from tests.product import PATIENCE_S, wait_for
from tests.server.api.client import Http


@contextmanager
def in_terminal(user, *arguments):
    """Yields a function that waits for a pattern on the screen."""
    keyboard, terminal = pty.openpty()
    os.set_blocking(keyboard, False)
    screen = bytearray()

    def shown(pattern):
        def search():
            screen.extend(reader.read() or b"")
            return re.search(pattern, screen.decode(errors="replace"), re.DOTALL)

        return wait_for(search, pattern)

    with (
        os.fdopen(keyboard, "rb", buffering=0) as reader,
        os.fdopen(terminal, "r+b", buffering=0) as tty,
        user.start(*arguments, stdin=tty, stdout=tty, stderr=tty) as process,
    ):
        try:
            yield shown
        finally:
            process.terminate()
            process.wait(PATIENCE_S)


def test_the_qr_code_holds_a_link_that_pairs(own_server):
    http = Http(own_server)
    with in_terminal(own_server.owner, "clients", "invite") as shown:
        link, drawing = shown(r"(https://\S+)\s+\n(.*\x1b\[0m\r\n)\r\n").groups()
    lines = re.findall(r"40m(.*?)\x1b", drawing)
    dark = [[cell not in light for cell in line] for line in lines for light in ("█▀", "█▄")]
    matrix = [list(map(bool, row)) for row in segno.make_qr(link, error="l").matrix]
    assert [row[2:-2] for row in dark[2 : 2 + len(matrix)]] == matrix
    assert link.startswith(f"https://{own_server.address}/#pair=")
    assert http("/session", {"code": link.partition("=")[2], "name": "Phone"}, Authorization="").status == 200


def test_serve_offers_a_link_in_a_terminal_and_keeps_codes_out_of_logs(user, own_server):
    with in_terminal(user, "serve", "--host", "127.0.0.1", "--port", 0) as shown:
        assert shown(r"https://127\.0\.0\.1:\d+/#pair=[\w-]{14}.*█")
    assert "#pair" not in own_server.log.read_text()


@pytest.mark.parametrize("garbage", [b"", b"\xff\xfe", bytes(30), b"https://\x1b[2J:1/", b"https://10.0.0.1:84"])
def test_a_damaged_note_of_the_pages_address_is_ignored_and_replaced(tmp_path, garbage):
    remember_page(tmp_path, "10.0.0.1", 8440)
    (tmp_path / "personal/page.url").write_bytes(garbage)
    assert remembered_page(tmp_path) is None
    assert remember_page(tmp_path, "fd00::1", 8440) == remembered_page(tmp_path) == "https://[fd00::1]:8440/"


def test_a_full_disk_costs_only_the_note_of_the_pages_address(tmp_path, monkeypatch, caplog):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    remember_page(tmp_path, "10.0.0.1", 8440)
    monkeypatch.setattr(os, "fsync", full)
    assert remember_page(tmp_path, "10.0.0.2", 8440) == "https://10.0.0.2:8440/"
    assert remembered_page(tmp_path) is None and "No space left" in caplog.text
