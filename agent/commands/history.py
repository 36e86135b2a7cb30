"""`humdinger history`."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import islice

import click

from humdinger.agent.commands.flags import json_flag
from humdinger.agent.network.client import Connection
from humdinger.agent.network.connecting import connected
from humdinger.agent.ui.output import note
from humdinger.agent.ui.plays import play_json, play_line
from humdinger.shared.messages import ClearHistory, Done, GetHistory, Play, Plays
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import counted, path_text, printable

_SHOWN = 50
_PAGE = 5000
_COLUMNS = (
    *("agent", "started_at", "ended_at", "position_s", "title", "artist", "album", "path", "id"),
    *("album_artist", "track_number", "disc_number", "year", "genre", "duration_s"),
    *("musicbrainz_recording_id", "musicbrainz_release_id", "musicbrainz_artist_ids"),
)


@click.command()
@click.option("--room", "--agent", "room", type=path_text, metavar="NAME", help="Only the plays heard in this room.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help=f"Show only the latest N plays.  [default: {_SHOWN}; all when exporting]",
)
@click.option("--csv", "as_csv", is_flag=True, help="Export as CSV.")
@json_flag
@click.option("--clear", is_flag=True, help="Delete the plays.")
@click.option("--yes", is_flag=True, help="Do not ask before deleting.")
@with_settings("server", "library")
def history(
    settings: Settings,
    room: str | None,
    limit: int | None,
    as_csv: bool,
    as_json: bool,
    clear: bool,
    yes: bool,
) -> None:
    """Show, export or delete the plays that `humdinger monitor` has logged."""
    if as_csv + as_json + clear > 1 or (clear and limit):
        raise click.UsageError("Give only one of --csv, --json and --clear, and --clear without --limit.")
    with connected(settings, or_stored=not clear) as connection:
        if connection.is_private and not settings.library:
            note("No server answered, so these are the plays in this machine's data folder.")
        if clear:
            if not yes:
                click.confirm(f"Delete all plays{f' of {room}' if room else ''}?", abort=True, err=True)
            click.echo(f"Deleted {counted(connection.ask(ClearHistory(room), Done).count, 'play')}.")
            return
        limit = limit or (None if as_csv or as_json else _SHOWN)
        plays = list(islice(_newest_first(connection, room, min(limit or _PAGE, _PAGE)), limit))[::-1]
    if as_csv:
        _write_csv(plays)
    elif as_json:
        click.echo("".join(json.dumps(play_json(play, live=True)) + "\n" for play in plays), nl=False)
    elif plays:
        click.echo("\n".join(f"{play_line(play, live=True)}  [{printable(play.agent)}]" for play in plays))
    else:
        note("No plays yet; `humdinger monitor` records them.")


def _newest_first(connection: Connection, room: str | None, page_size: int) -> Iterator[Play]:
    before = None
    while True:
        page = connection.ask(GetHistory(room, page_size, before), Plays)
        yield from page.plays
        if (before := page.next) is None:
            return


def _write_csv(plays: list[Play]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for play in plays:
        row = play_json(play, live=True) | {"musicbrainz_artist_ids": " ".join(play.track.musicbrainz_artist_ids)}
        writer.writerow(_as_text(row[name]) if isinstance(row[name], str) else row[name] for name in _COLUMNS)
    click.echo(text.getvalue().encode(), nl=False)  # UTF-8, whatever the system's code page.


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    cell = printable(cell)
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
