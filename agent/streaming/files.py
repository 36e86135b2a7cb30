"""Sending a file's features, as fast as the server takes them."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from humdinger.agent.network.client import Connection
from humdinger.agent.streaming.interruptible import interruptible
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
    """The source that a FILE argument names: a path, or standard input for `-`."""
    if argument != "-":
        return Path(argument)
    try:
        # Not sys.stdin: Python aborts at exit if a thread of `interruptible` still waits on that.
        stdin = os.fdopen(sys.stdin.fileno(), "rb", closefd=False)
        if not (start := stdin.peek(8)):
            raise UnreadableFileError("(standard input) is empty or closed; pipe an audio file into it")
        # A phone's M4A keeps its index at the end, so it must be whole before it can be read. All else streams.
        if start[4:8] != b"ftyp":
            return stdin
        data = stdin.read(_LARGEST_PIPED_BYTES)
    except OSError as error:
        raise UnreadableFileError(f"(standard input) cannot be read ({error.strerror}); pipe a file into it") from error
    if len(data) == _LARGEST_PIPED_BYTES:
        raise UnreadableFileError("is an M4A of over 500 MB, too large for a pipe; give it as a file")
    return io.BytesIO(data)


def features_of(blocks: Iterator[Floats], purpose: str, seconds: float | None, longest_s: float) -> Iterator[Features]:
    """A `Features` message for each block, up to `seconds`. Sound that goes on past `longest_s` is an error."""
    writer = FeatureWriter(purpose)
    for block in interruptible(blocks):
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
    """Query with a file, and return the final ranking.

    With `start.updates`, it waits for a ranking after every `update_s` of sound, so that every run gives the same.
    """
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
