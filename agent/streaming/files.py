"""Sending a file's features, as fast as the server takes them."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from humdinger.agent.network.client import Connection
from humdinger.shared.decoding import Source, decode
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.features.framing import RATE_HZ, Floats
from humdinger.shared.features.stream import FeatureWriter
from humdinger.shared.messages import End, Features, Ranking, StartQuery
from humdinger.shared.protocol import MAX_QUERY_S
from humdinger.shared.text import clock

_UPDATE_S = 0.25
_BLOCK_S = 8.0
_LARGEST_PIPED_BYTES = 500_000_000


def source_of(argument: str) -> Source:
    """A path, or standard input for `-`."""
    if argument != "-":
        return Path(argument)
    stdin = sys.stdin.buffer
    assert isinstance(stdin, io.BufferedReader)
    # A phone's M4A keeps its index at the end, so it must be whole before it can be read. All else streams.
    if stdin.peek(8)[4:8] != b"ftyp":
        return stdin
    if len(data := stdin.read(_LARGEST_PIPED_BYTES)) == _LARGEST_PIPED_BYTES:
        raise UnreadableFileError("is an M4A of over 500 MB, too large for a pipe; give it as a file")
    return io.BytesIO(data)


def features_of(blocks: Iterable[Floats], purpose: str, seconds: float | None, longest_s: float) -> Iterator[Features]:
    """A message per block, up to `seconds`."""
    writer = FeatureWriter(purpose)
    for block in blocks:
        if seconds is not None:
            block = block[: round((seconds - writer.heard_s) * RATE_HZ)]
        message = writer.message(writer.push(block))
        if writer.heard_s > longest_s:
            raise UnreadableFileError(f"is longer than the limit of {clock(longest_s)}; cut it, or use --seconds")
        yield message
        if seconds is not None and (seconds - writer.heard_s) * RATE_HZ < 1:
            return


def query_file(
    connection: Connection,
    source: Source,
    start: StartQuery,
    seconds: float | None,
    on_update: Callable[[Ranking], None],
    update_s: float = _UPDATE_S,
) -> Ranking:
    """The final ranking. With `start.updates`, wait for one after every `update_s` of sound, so that runs repeat."""
    connection.send(msgspec.structs.replace(start, live=False))
    try:
        for message in features_of(
            decode(source, update_s if start.updates else _BLOCK_S), start.mode, seconds, MAX_QUERY_S
        ):
            connection.send(message)
            if start.updates:
                on_update(connection.receive(Ranking))
    except UnreadableFileError:
        connection.ask(End(), Ranking)
        raise
    return connection.ask(End(), Ranking)
