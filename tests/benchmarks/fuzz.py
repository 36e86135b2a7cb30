"""Sends generated malformed and hostile messages to a real server on loopback, under a cap on its memory.

Each must be refused with an error in words, or with a close code; or, if chance has left it valid, be answered.
Linux only.
"""

import argparse
import http.client
import json
import math
import random
import re
import resource
import socket
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from humdinger.shared import messages as m
from humdinger.shared import protocol
from humdinger.shared.features.stream import FeatureWriter
from tests.product import LIBRARY, User, arrangement, save

_MEMORY_CAP_BYTES = 2**30
_PATIENCE_S = 60
_ODD_VALUES = (
    *(None, True, 0, -1, 2**31, 2**63, -(2**63), 0.5, 1e308, math.inf, math.nan),
    *(
        "",
        " ",
        "\0",
        "\x1b[2J",
        "%s%n",
        "'; DROP TABLE clients; --",
        "../../x",
        "/" * 4000,
        "\ufdfa" * 4000,
        "x" * 5000,
    ),
    *(b"", b"\xff" * 33, [], [[]] * 60, ["x"] * 50, {}, {"type": "end"}, msgspec.msgpack.Ext(5, b"x")),
)
STARTS = (m.StartQuery(), m.StartQuery("hum"), m.StartQuery("room"), m.StartTake(title="x"), m.StartMonitor("x"))
EXAMPLES = (
    *STARTS,
    *(m.Hello(protocol.VERSION, "guess"), m.Pair(protocol.VERSION, "x", bytes(32)), m.Features(1.0), m.End()),
    *(m.GetStatus(), m.FindTrack("joy"), m.SearchTracks("joy"), m.GetSimilar(["joy"]), m.GetPlaylist(["joy"])),
    m.GetDuplicates(versions=True),
    *(m.GetLessons(), m.Forget("joy"), m.GetHistory(), m.ClearHistory(), m.GetNowPlaying(), m.GetClients()),
    *(m.Revoke("x"), m.Invite()),
)
"""Valid, and of every type."""


class Socket:
    """A bare websocket to the plain port. With no threads, it is cheap enough to open one for each message."""

    def __init__(self, port, source="127.0.0.1", path=protocol.PATH):
        self.tcp = socket.create_connection(("127.0.0.1", port), _PATIENCE_S, (source, 0))
        self._state = ClientProtocol(parse_uri(f"ws://127.0.0.1:{port}{path}"), max_size=None)
        self._state.send_request(self._state.connect())
        self._events = []
        self._next_event()

    def send(self, *frames):
        for frame in frames:
            if isinstance(frame, str):
                self._state.send_text(frame.encode())
            else:
                self._state.send_binary(frame if isinstance(frame, bytes) else protocol.encode(frame))

    def receive(self):
        """The next message, or the close code."""
        while not (isinstance(event := self._next_event(), Frame) and event.opcode is not Opcode.PING):
            pass
        if event.opcode is Opcode.CLOSE:
            return self._state.close_rcvd.code
        return (msgspec.json if event.opcode is Opcode.TEXT else msgspec.msgpack).decode(event.data, type=m.FromServer)

    def close(self):
        self.tcp.close()

    def _next_event(self):
        with suppress(ConnectionError):  # The refusal of a large message may overtake its end.
            self.tcp.sendall(b"".join(self._state.data_to_send()))
        while not self._events:
            if not (data := self.tcp.recv(1 << 16)):
                raise ConnectionError("closed without a word")
            self._state.receive_data(data)
            self._events += self._state.events_received()
        return self._events.pop(0)


class Fuzzer:
    def __init__(self, port, token, seed=0):
        self.counts = Counter()
        self.slowest_s = 0.0
        self._port, self._token, self._rng = port, token, random.Random(seed)
        writer = FeatureWriter()
        self._features = writer.message(writer.push(arrangement(LIBRARY[0])[:24_000]))

    def send_one(self):
        began_s = time.monotonic()
        attack = self._rng.choices([self._stranger, self._paired, self._stream, self._http], [30, 35, 5, 30])[0]
        self.counts[attack()] += 1
        self.slowest_s = max(self.slowest_s, time.monotonic() - began_s)

    def _stranger(self):
        with closing(Socket(self._port, self._source())) as link:
            link.send(self._mangled(msgspec.msgpack))
            return _refusal(link.receive())

    def _paired(self):
        return self._exchange(self._mangled(msgspec.msgpack))

    def _stream(self):
        """Features that are well-formed and hold anything, which reach the kernels."""
        name = self._rng.choice(["pitch", "harmonic_sums", "peaks", "gaussians"])
        data = bytearray(getattr(self._features, name))
        for _ in range(self._rng.choice([1, 30, len(data)])):
            data[self._rng.randrange(len(data))] = self._rng.choice([0, 127, 255, self._rng.randrange(256)])
        heard_s = self._rng.choice([self._features.heard_s] * 3 + [0, 59, 3599, 86_399])
        features = msgspec.structs.replace(self._features, heard_s=heard_s, **{name: bytes(data)})
        return self._exchange(self._rng.choice(STARTS), features, m.End())

    def _exchange(self, *frames):
        """A second hello is always refused, and so marks the end of the replies."""
        hello = m.Hello(protocol.VERSION, self._token)
        with closing(Socket(self._port, self._source())) as link:
            link.send(hello, *frames, hello)
            while not isinstance(reply := link.receive(), int | m.Error):
                pass
        return "valid, and answered" if "greeting is over" in getattr(reply, "message", "") else _refusal(reply)

    def _http(self):
        rng = self._rng
        path = rng.choice(["/api", "/api", "/api/pair", "/api/teach", "/api/melody", "/api/query", "/session"])
        headers = {"Authorization": f"Bearer {rng.choice([self._token, self._token, 'guess'])}"}
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, _PATIENCE_S, (self._source(), 0))) as link:
            link.request("POST", path, self._mangled(msgspec.json), headers)
            response = link.getresponse()
            body = response.read()
        assert response.status < 500, (path, body)
        if response.status == 200:
            return "valid, and answered"
        return _refusal(msgspec.convert(json.loads(body), m.Error))

    def _source(self):
        return f"127.0.1.{self._rng.randrange(1, 255)}"  # One address would run out of ports.

    def _mangled(self, codec):
        rng = self._rng
        fields = msgspec.to_builtins(rng.choice(EXAMPLES), builtin_types=[bytes])
        whole = bytearray(codec.encode(fields))
        match rng.choices(["value", "missing", "bytes", "cut", "noise", "deep", "large"], [50, 8, 20, 8, 10, 3, 1])[0]:
            case "value":
                values = [value for value in _ODD_VALUES if codec is msgspec.msgpack or value is not _ODD_VALUES[-1]]
                return codec.encode(fields | {rng.choice(list(fields)): rng.choice(values)})
            case "missing":
                del fields[rng.choice(list(fields))]
                return codec.encode(fields)
            case "bytes":
                for _ in range(rng.randint(1, 4)):
                    whole[rng.randrange(len(whole))] = rng.randrange(256)
                return bytes(whole)
            case "cut":
                return bytes(whole[: rng.randrange(len(whole))])
            case "noise":
                return rng.choice([b"", b"\xdd\xff\xff\xff\xff", b"\xc6\x7f\xff\xff\xff"]) + rng.randbytes(40)
            case "deep":
                return b'{"x":' + b"[" * 50_000 if codec is msgspec.json else b"\x82\xa1x" + b"\x91" * 50_000
            case "large":
                return bytes(protocol.MAX_MESSAGE_BYTES + 1)


def _refusal(reply):
    if reply == 1009:
        return "refused: too large"
    assert isinstance(reply, m.Error) and len(reply.message) > 20 and "server failed" not in reply.message, reply
    return f"refused: {reply.code}"


def _usage(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    resident_mb = int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024
    return f"{resident_mb:.0f} MB resident, {len(list(Path(f'/proc/{pid}/fd').iterdir()))} open files"


def main(count, scratch):
    for title in LIBRARY:
        save(scratch / "music" / f"{title}.flac", arrangement(title), title=title)
    with User(scratch / "home").serving(scratch / "music") as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (_MEMORY_CAP_BYTES, _MEMORY_CAP_BYTES))
        port = int(re.search(r"http://127\.0\.0\.1:(\d+)", server.log.read_text())[1])
        fuzzer = Fuzzer(port, (scratch / "home/data/humdinger/personal/owner.token").read_text())
        try:
            for number in range(1, count + 1):
                fuzzer.send_one()
                if number % (count // 10) == 0:
                    print(
                        f"after {number:7,}: {_usage(server.process.pid)}, slowest {fuzzer.slowest_s:.1f} s", flush=True
                    )
                    fuzzer.slowest_s = 0.0
        finally:
            print(log := server.log.read_text())
        assert "Traceback" not in log and "Warning" not in log
        assert server.owner.json("status")[0]["tracks_indexed"] == len(LIBRARY)
    for outcome, times in fuzzer.counts.most_common():
        print(f"{times:7,} {outcome}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().messages, Path(folder))
