import http.server
import ssl
import subprocess
import threading
from contextlib import ExitStack
from functools import partial
from shutil import which

import numpy as np
import pytest

from humdinger.shared.decoding import decode_whole, open_address, sound_of
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.features.framing import RATE_HZ
from tests.product import require
from tests.server.library.tools import ffmpeg
from tests.shared.test_decoding import assert_is_tone, tone


class Files(http.server.SimpleHTTPRequestHandler):
    """Serves a folder, with byte ranges. /to/URL redirects."""

    def do_GET(self):
        if self.path.startswith("/to/"):
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/to/"))
            self.end_headers()
            return
        first, _, last = self.headers.get("Range", "").removeprefix("bytes=").partition("-")
        if not last:
            super().do_GET()
            return
        with self.send_head() as file:
            self.wfile.write(file.read()[int(first) : int(last) + 1])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder, and its HTTP and HTTPS addresses. The certificate names 127.0.0.1 only."""
    require(which("openssl"), "needs openssl")
    folder = tmp_path_factory.mktemp("site")
    source = tone(folder / "a.wav", seconds=6)
    ffmpeg(source, folder / "a.m3u8")
    ffmpeg(source, folder / "ranges.m3u8", "-hls_flags", "single_file")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=radio -keyout key.pem"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), *names, "-out", "ca.pem"], cwd=folder, capture_output=True, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    with ExitStack() as stack:
        plain, secure = (
            stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)))
            for _ in range(2)
        )
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        for server in (plain, secure):
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            stack.callback(server.shutdown)
        yield folder, f"http://127.0.0.1:{plain.server_port}", f"https://127.0.0.1:{secure.server_port}"


@pytest.mark.parametrize("name", ["a.wav", "a.m3u8", "ranges.m3u8"])
def test_https_is_heard_only_from_a_server_that_the_system_trusts(site, monkeypatch, name):
    folder, plain, secure = site
    monkeypatch.setenv("no_proxy", "*")
    for url in (f"{secure}/{name}", f"{plain}/to/{secure}/{name}"):
        with pytest.raises(UnreadableFileError, match="certificate"):
            decode_whole(url)
        with monkeypatch.context() as patch:
            patch.setenv("SSL_CERT_FILE", str(folder / "ca.pem"))
            sound = decode_whole(url)
            assert len(sound) / RATE_HZ == pytest.approx(6, abs=0.1)
            assert_is_tone(sound, 6)
            with pytest.raises(UnreadableFileError, match="certificate"):
                decode_whole(url.replace("https://127.0.0.1", "https://localhost"))


def test_a_playlist_leads_to_no_local_file_and_no_untrusted_server(site, monkeypatch, capfd):
    folder, plain, secure = site
    monkeypatch.setenv("no_proxy", "*")
    assert_is_tone(decode_whole(f"{plain}/a.m3u8"), 6)
    for place, reason in ((folder.as_uri(), "outside HTTP"), (secure, "certificate verify failed")):
        (folder / "b.m3u8").write_text((folder / "a.m3u8").read_text().replace("\na", f"\n{place}/a"))
        with pytest.raises(UnreadableFileError, match=reason):
            decode_whole(f"{plain}/b.m3u8")
    assert "PyAV" not in capfd.readouterr().err


@pytest.mark.parametrize("suffix", ["mp3", "aac", "flac", "opus", "m4a", "wv", "wma", "webm"])
def test_a_file_at_an_address_is_heard_and_is_no_endless_stream(site, monkeypatch, suffix):
    folder, plain, _ = site
    monkeypatch.setenv("no_proxy", "*")
    ffmpeg(folder / "a.wav", folder / f"b.{suffix}", "-movflags", "faststart")
    with open_address(f"{plain}/b.{suffix}") as (is_endless, containers):
        assert not is_endless
        assert_is_tone(np.concatenate(list(sound_of(containers, 1))), 6)


def test_a_missing_stream_is_not_called_damaged(site, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with pytest.raises(UnreadableFileError, match="404"):
        decode_whole(f"{site[1]}/missing.mp3")
