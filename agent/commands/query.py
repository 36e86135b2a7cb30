"""`humdinger query`."""

import queue
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import click

from humdinger.agent.commands.flags import answer_flags
from humdinger.agent.network.client import Connection
from humdinger.agent.network.connecting import connected
from humdinger.agent.streaming.files import query_file, source_of
from humdinger.agent.ui.output import PlainReport, note, print_json
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.messages import Ranking, StartQuery
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings

_AT_ONCE = 3  # The server works on two of a client's queries at a time, and meanwhile a third is decoded.

_Answer = Ranking | UnreadableFileError


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@answer_flags
@with_settings("mode", "top", "server", "library")
def query(settings: Settings, files: tuple[str, ...], seconds: float | None, as_json: bool, updates: bool) -> None:
    """Identify the hum or the recording in each audio FILE. Give - to read standard input."""
    start, all_answered = StartQuery(settings.mode, settings.top, updates), True

    def ask(connection: Connection, file: str) -> _Answer:
        try:
            return query_file(connection, source_of(file), start, seconds, PlainReport(file, as_json, updates).show)
        except UnreadableFileError as error:
            return error

    in_turn = updates or "-" in files or len(files) == 1
    with connected(settings, settings.mode) as connection:
        answers = (ask(connection, file) for file in files) if in_turn else _side_by_side(connection, ask, files)
        with closing(answers):
            for file, answer in zip(files, answers, strict=True):
                if isinstance(answer, Ranking):
                    PlainReport(file, as_json, updates).show(answer)
                else:
                    all_answered, error = False, f"{file} {answer}."
                    print_json({"query": file, "error": error}) if as_json else note(error)
    if not all_answered:
        raise SystemExit(1)


def _side_by_side(
    first: Connection, ask: Callable[[Connection, str], _Answer], files: Sequence[str]
) -> Generator[_Answer]:
    """The answers in the order of the files. Closing it cuts short the queries that are under way."""
    free: queue.SimpleQueue[Connection] = queue.SimpleQueue()

    def ask_when_free(file: str) -> _Answer:
        connection = free.get()
        try:
            return ask(connection, file)
        finally:
            free.put(connection)

    with ExitStack() as stack:
        free.put(first)
        for _ in files[1:_AT_ONCE]:
            free.put(stack.enter_context(closing(first.another())))
        pool = ThreadPoolExecutor(_AT_ONCE)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        yield from pool.map(ask_when_free, files)
