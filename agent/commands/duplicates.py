"""`humdinger duplicates`."""

from collections.abc import Iterator
from typing import Any

import click
from rich.console import Console
from rich.filesize import decimal

from humdinger.agent.commands.flags import json_flag
from humdinger.agent.network.client import Connection
from humdinger.agent.network.connecting import connected
from humdinger.agent.ui.output import indexing_warning, note, print_json, track_json
from humdinger.shared.messages import Duplicate, DuplicateGroup, Duplicates, GetDuplicates
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import clock, counted, label, printable


@click.command()
@click.option(
    "--versions", is_flag=True, help="Also list edits, remasters, mixes, other speeds, covers and live takes."
)
@json_flag
@with_settings("server", "library")
def duplicates(settings: Settings, versions: bool, as_json: bool) -> None:
    """List the files that hold the same recording, and the space that they take. Nothing is deleted."""
    groups: list[DuplicateGroup] = []
    with connected(settings, or_stored=True) as connection:
        for page in _pages(connection, versions):
            groups += page.groups
            for group in page.groups:
                if as_json:
                    print_json(_group_json(group))
                else:
                    click.echo("\n".join([*map(printable, _group_lines(group)), ""]))
    if not page.tracks_total:
        note("The library is empty; give it music with `humdinger index FOLDER`.")
    elif not as_json:
        click.echo(_summary(groups, versions))
    if warning := indexing_warning(page):
        note(warning)


def _pages(connection: Connection, versions: bool) -> Iterator[Duplicates]:
    console = Console(stderr=True)
    with console.status("Comparing the tracks.") as status:
        while (page := connection.ask(GetDuplicates(versions), Duplicates)).comparisons_left:
            status.update(f"Comparing the tracks, which is needed only once: {page.comparisons_left:,} steps are left.")
    yield page
    while page.next is not None:
        yield (page := connection.ask(GetDuplicates(versions, page.next), Duplicates))


def _spare_bytes(group: DuplicateGroup) -> int:
    """What all copies but the first take. No version is spare, and nor is a part of a file."""
    return sum(each.size or 0 for each in group.files[1:] if group.kind == "copies" and not each.track.divided)


def _group_json(group: DuplicateGroup) -> dict[str, Any]:
    files = [
        track_json(each.track)
        | {"start_s": each.track.start_s, "divided": each.track.divided}
        | {"format": each.format, "bit_rate": each.bit_rate, "size": each.size}
        for each in group.files
    ]
    paths = [each.track.path for each in group.files]
    return {"kind": group.kind, "paths": paths, "spare_size": _spare_bytes(group), "files": files}


def _group_lines(group: DuplicateGroup) -> list[str]:
    total, spare = decimal(sum(each.size or 0 for each in group.files)), _spare_bytes(group)
    heading = f"{len(group.files)} {group.kind} of {label(group.files[0].track)}: {total}"
    return [heading + (f", of which {decimal(spare)} is spare" if spare else ""), *map(_file_line, group.files)]


def _file_line(file: Duplicate) -> str:
    track = file.track
    bit_rate = f"{file.bit_rate / 1000:,.0f} kb/s" if file.bit_rate else ""
    size = "" if file.size is None else decimal(file.size)
    remarks = f"  (the track at {clock(track.start_s)})" * track.divided + "  (offline)" * track.offline
    return f"  {file.format:<6} {bit_rate:>10} {size:>9} {clock(track.duration_s):>6}  {track.path}{remarks}"


def _summary(groups: list[DuplicateGroup], versions: bool) -> str:
    copies = [group for group in groups if group.kind == "copies"]
    spare = decimal(sum(map(_spare_bytes, copies)))
    lines = [
        f"{counted(len(copies), 'recording')} with copies; the spare files take {spare}." if copies else "No copies."
    ]
    if versions:
        songs = len(groups) - len(copies)
        lines.append(f"{counted(songs, 'song')} in several versions." if songs else "No versions.")
    return " ".join(lines)
