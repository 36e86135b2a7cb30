"""`humdinger query`."""

import click

from humdinger.agent.commands.flags import answer_flags
from humdinger.agent.files import query_file, source_of
from humdinger.agent.finding import connected
from humdinger.agent.output import PlainReport, note, print_json
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.messages import StartQuery
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@answer_flags
@with_settings("mode", "top", "server", "library")
def query(settings: Settings, files: tuple[str, ...], seconds: float | None, as_json: bool, updates: bool) -> None:
    """Find what each FILE hums or plays; - is standard input."""
    all_answered = True
    with connected(settings) as connection:
        for file in files:
            report = PlainReport(file, as_json, updates)
            try:
                start = StartQuery(settings.mode, settings.top, updates)
                report.show(query_file(connection, source_of(file), start, seconds, report.show))
            except UnreadableFileError as error:
                all_answered = False
                if as_json:
                    print_json({"query": file, "error": f"{file} {error}."})
                else:
                    note(f"{file} {error}.")
    if not all_answered:
        raise SystemExit(1)
