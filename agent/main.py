"""The `humdinger` command. A subcommand's code is loaded only when it is called."""

import gc
import os
import pkgutil
from typing import Any

import click

from humdinger.shared.errors import HumdingerError, SettingsError
from humdinger.shared.standard_streams import guarded_streams

_SERVER_COMMANDS = "humdinger.commands"
# The summaries stand here so that --help loads nothing.
_SUMMARIES = {
    "demo": "Try Humdinger on a built-in library, with nothing to set up.",
    "serve": "Run the server: index music folders and answer queries.",
    "index": "Index music folders and exit.",
    "listen": "Identify a hum, or music that is playing, from the microphone.",
    "query": "Identify the hum or the music in audio files.",
    "search": "Find tracks by words of their title, artist, album or lyrics.",
    "monitor": "Keep listening, and log each track that plays.",
    "history": "Show the tracks that monitors have logged.",
    "similar": "List tracks that sound like a given one, or make a playlist.",
    "duplicates": "List the copies of each recording, and the versions of each song.",
    "teach": "Record your hum of a track, so that it is found more easily.",
    "evaluate": "Measure accuracy and speed on labelled recordings.",
    "pair": "Pair this machine with a server, using a code from it.",
    "clients": "On the server: invite, list and revoke clients.",
    "servers": "List the servers on this network.",
    "microphones": "List the microphones.",
    "status": "Show what is indexed, and which files failed.",
}
_ON_THE_SERVER = ("serve", "index", "clients", "private-server")
_COLLECT_EVERY_OBJECTS = 50_000  # At Python's own pace, collecting slows the imports and numba's compiler.


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_SUMMARIES.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None = None
        if cmd_name in _ON_THE_SERVER:
            from importlib.metadata import entry_points

            from humdinger.agent.extra import require_server_extra

            require_server_extra()
            command = entry_points(group=_SERVER_COMMANDS)[cmd_name].load()
        elif cmd_name in _SUMMARIES:
            command = pkgutil.resolve_name(f"humdinger.agent.commands.{cmd_name}:{cmd_name}")
        gc.freeze()  # What is loaded stays, so no collection need walk it: not amid a ranking, nor at exit.
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HumdingerError as error:
            from humdinger.agent.ui.output import explain

            explain(error)
            ctx.exit(2 if isinstance(error, SettingsError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="humdinger")
@click.option("--data", metavar="DIR", hidden=True)
def humdinger(data: str | None) -> None:
    """Hum a tune, or let the room play one, and your own music library answers."""
    if data:
        os.environ["HUMDINGER_DATA"] = data


def main() -> None:
    """The entry point: prepare the process, and run the command line."""
    # The matrices here are small: BLAS threads would only spin, and take memory and time to start.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    gc.set_threshold(_COLLECT_EVERY_OBJECTS)
    with guarded_streams():
        humdinger(prog_name="humdinger")
