"""Flags that several commands share, and that are not settings."""

import math
import os
from collections.abc import Callable

import click

from humdinger.shared.options import Command
from humdinger.shared.text import path_text


def _finite(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("give a number above zero.")
    return value


def amount_flag(name: str, help_text: str) -> Callable[[Command], Command]:
    """An option that takes a finite number above zero."""
    return click.option(name, type=float, callback=_finite, metavar="N", help=help_text)


json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of text.")
seconds_flag = amount_flag("--seconds", "Use at most the first N seconds of sound.")


def answer_flags(command: Command) -> Command:
    """Add `--seconds`, `--json` and `--updates` to a command."""
    updates_flag = click.option(
        "--updates", is_flag=True, help="Also print the provisional rankings before the final one."
    )
    return seconds_flag(json_flag(updates_flag(command)))


def track_reference(argument: str) -> str:
    """A TRACK argument as the server should see it: a file by its absolute path, and all else as typed."""
    return path_text(os.path.abspath(argument) if os.path.isfile(argument) else argument)  # noqa: PTH100, PTH113
