"""`humdinger status`."""

import click
import msgspec

from humdinger.agent.commands.flags import json_flag
from humdinger.agent.network.connecting import connected
from humdinger.agent.ui.output import print_json
from humdinger.shared.messages import GetStatus, Status
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import clock, counted, printable


@click.command()
@json_flag
@with_settings("server", "library")
def status(settings: Settings, as_json: bool) -> None:
    """Show what is indexed, what is offline, which files failed and why, and what was skipped."""
    with connected(settings, or_stored=True) as connection:
        state = connection.ask(GetStatus(), Status)
        where = "no server; read from this machine's data folder" if connection.is_private else connection.address
    if as_json:
        print_json({name: value for name, value in msgspec.to_builtins(state).items() if name != "type"})
        return
    lines = [f"{state.name} ({where}), Humdinger {state.version}"]
    if state.tracks_indexed < state.tracks_total:
        left = f", about {clock(state.time_left_s)} left" if state.time_left_s else ""
        lines.append(f"Still indexing: {state.tracks_indexed:,} of {counted(state.tracks_total, 'track')}{left}")
    else:
        lines.append(f"{counted(state.tracks_indexed, 'track')} indexed")
    lines += [state.problem] if state.problem else []
    for folder in state.folders:
        offline = f", {folder.tracks_offline:,} offline" if folder.tracks_offline else ""
        lines.append(f"  {folder.path}: {counted(folder.tracks, 'track')}{offline}")
    if state.files_failed:
        lines.append(f"{counted(state.files_failed, 'file')} could not be read")
        lines += [f"  {failure.path} {failure.reason}." for failure in state.failures]
    if state.skipped:
        kinds = ", ".join(f"{each.files:,} {each.extension or 'without an extension'}" for each in state.skipped)
        lines.append(f"Skipped, as not a kind of file that is read: {kinds}")
    click.echo("\n".join(map(printable, lines)))
