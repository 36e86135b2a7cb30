"""The flags that stand for settings, for the commands of both sides."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from humdinger.shared.messages import Mode
from humdinger.shared.protocol import DEFAULT_PORT
from humdinger.shared.settings import Settings, load_settings
from humdinger.shared.text import path_text

_FLAGS: dict[str, dict[str, Any]] = {
    "server": {"metavar": "HOST[:PORT]", "help": "Ask this server instead of finding one."},
    "library": {
        "metavar": "FOLDER",
        "multiple": True,
        "help": "Index and search this folder here, without a server; repeatable.",
    },
    "microphone": {
        "metavar": "NUMBER|NAME",
        "help": "The microphone: a number or part of a name from `humdinger microphones`.",
    },
    "mode": {
        "type": click.Choice(get_args(Mode)),
        "help": "Search by tune (hum), by exact recording (room) or by sound (similar).  [default: auto]",
    },
    "top": {
        "type": click.IntRange(1, 1000),
        "metavar": "K",
        "help": "How many tracks to list.  [default: 10]",
    },
    "name": {"type": path_text, "metavar": "NAME", "help": "What to call this machine.  [default: its host name]"},
    "exclude": {
        "metavar": "PATTERN",
        "multiple": True,
        "help": "Skip files and folders that match this glob; repeatable.",
    },
    "host": {"metavar": "ADDRESS", "help": "The address to listen on.  [default: all of IPv4]"},
    "port": {
        "type": click.IntRange(0, 65535),
        "metavar": "PORT",
        "help": f"The TLS port for agents and browsers.  [default: {DEFAULT_PORT}]",
    },
    "local_port": {
        "type": click.IntRange(0, 65535),
        "metavar": "PORT",
        "help": "The port for plain HTTP on 127.0.0.1.  [default: a free one]",
    },
    "data": {
        "metavar": "DIR",
        "help": "Where the index, taught hums and history are kept.  [default: your user data folder]",
    },
}
Command = Callable[..., None]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command these flags, `--data` and `--config`, and pass it the `Settings` that result."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(config: Path | None, **arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in Settings.__struct_fields__ if name in arguments}
            command(load_settings(config, flags), **arguments)

        decorated: Command = click.option(
            "--config",
            type=click.Path(path_type=Path),
            envvar="HUMDINGER_CONFIG",
            metavar="FILE",
            help="Read settings from this TOML file.",
        )(run)
        for name in reversed((*names, "data")):
            decorated = click.option(f"--{name.replace('_', '-')}", **_FLAGS[name])(decorated)
        return decorated

    return decorate
