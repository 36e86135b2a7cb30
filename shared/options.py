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
        "help": "Index and search this folder, with no server.",
    },
    "microphone": {
        "metavar": "NUMBER|NAME",
        "help": "One of `humdinger microphones`; part of its name will do.",
    },
    "mode": {"type": click.Choice(get_args(Mode)), "help": "Which search answers.  [default: auto]"},
    "top": {
        "type": click.IntRange(1, 1000),
        "metavar": "K",
        "help": "How many tracks to list.  [default: 10]",
    },
    "name": {"type": path_text, "metavar": "NAME", "help": "What to call this machine.  [default: its host name]"},
    "exclude": {"metavar": "PATTERN", "multiple": True, "help": "Pass over files and folders like this."},
    "host": {"metavar": "ADDRESS", "help": "The address to listen on.  [default: all of IPv4]"},
    "port": {
        "type": click.IntRange(0, 65535),
        "metavar": "PORT",
        "help": f"The port.  [default: {DEFAULT_PORT}]",
    },
    "local_port": {
        "type": click.IntRange(0, 65535),
        "metavar": "PORT",
        "help": "Plain HTTP, on loopback only.",
    },
    "data": {"metavar": "DIR", "help": "Where the index lives.  [default: your user data folder]"},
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
            help="The settings file.",
        )(run)
        for name in reversed((*names, "data")):
            decorated = click.option(f"--{name.replace('_', '-')}", **_FLAGS[name])(decorated)
        return decorated

    return decorate
