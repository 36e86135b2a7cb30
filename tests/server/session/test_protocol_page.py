"""A client written from docs/protocol.md alone, with none of the product's code on its side."""

import hashlib
import hmac
import re
import ssl
import struct
from pathlib import Path
from typing import get_args

from msgspec import inspect, json, msgpack
from websockets.sync.client import connect

from humdinger.shared import messages
from tests.product import TUNE


def test_a_client_written_from_the_page_pairs_and_hums_with_pitch_alone(server):
    code = re.search(r"pair (\S+)", server.owner.run("clients", "invite").stdout)[1].replace("-", "")
    frames = b"".join(
        struct.pack("<HBB", 100 * midi, 200 if frame < 14 * beats - 2 else 0, 200 if frame < 14 * beats - 2 else 150)
        for _, beats, midi in TUNE["Ode to Joy"].notes()[:20]
        for frame in range(round(14 * beats))
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with connect(
        f"wss://{server.address}/agent", ssl=context, server_hostname="agent.humdinger.invalid", proxy=None
    ) as socket:

        def ask(*sent):
            for message in sent:
                socket.send(msgpack.encode(message))
            return msgpack.decode(socket.recv())

        fingerprint = hashlib.sha256(socket.socket.getpeercert(binary_form=True)).hexdigest()
        key = hashlib.pbkdf2_hmac("sha256", code.encode(), fingerprint.encode(), 100_000)
        paired = ask(
            {"type": "pair", "protocol": 1, "name": "by the page", "proof": hmac.digest(key, b"client", "sha256")}
        )
        assert paired["proof"] == hmac.digest(key, b"server", "sha256")
        assert ask({"type": "hello", "protocol": 1, "token": paired["token"]})["type"] == "welcome"
        ranking = ask(
            {"type": "query", "mode": "hum", "updates": False},
            {"type": "features", "heard_s": len(frames) / 4 * 0.032, "pitch": frames},
            {"type": "end"},
        )
    assert (ranking["verdict"], ranking["results"][0]["title"]) == ("match", "Ode to Joy")


def type_name(kind):
    match kind:
        case inspect.UnionType():
            return f"{type_name(kind.types[0])}?"
        case inspect.ListType() | inspect.VarTupleType():
            return f"[{type_name(kind.item_type)}]"
        case inspect.StructType():
            return kind.cls.__name__
        case inspect.Metadata():
            return type_name(kind.type)
    name = type(kind).__name__.removesuffix("Type").lower()
    return {"bytes": "bin", "literal": "str"}.get(name, name)


def test_the_page_gives_every_field_its_type_and_its_default():
    page = (Path(__file__).parents[3] / "docs/protocol.md").read_text()
    rows, name = {}, None
    for line in re.findall(r"(?m)^\|(.*)\|$", page):
        cells = [cell.strip(" `") for cell in line.split("|")]
        name = cells[0] or name
        rows[name, cells[1]] = cells[2:]
    sent = get_args(messages.FromClient)
    maps = (messages.Track, messages.Result, messages.Lesson, messages.Play, messages.Folder, messages.Failure)
    maps += (messages.Client, messages.Skipped, messages.DuplicateGroup, messages.Duplicate)
    for struct_type in (*sent, *get_args(messages.FromServer), *maps):
        info = inspect.type_info(struct_type)
        name = info.tag or struct_type.__name__
        assert info.fields or (name, "") in rows
        for field in info.fields:
            described = rows.get((name, field.name)) or (name == "Result" and rows["Track", field.name])
            assert described and described[0] == type_name(field.type), (name, field.name)
            if struct_type in sent:
                assert described[1] == ("required" if field.required else json.encode(field.default).decode())
