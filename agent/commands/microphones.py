"""`humdinger microphones`."""

import click

from humdinger.agent.capture.microphone import choose_device, list_devices
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import counted, printable


@click.command()
@with_settings("microphone")
def microphones(settings: Settings) -> None:
    """List the microphones; * marks the one that would be used."""
    chosen = choose_device(settings.microphone)
    for device in list_devices():
        details = f"{counted(device.channels, 'channel')}, {device.rate_hz:.0f} Hz"
        click.echo(f"{'*' if device == chosen else ' '} {device.number:2}  {printable(device.name)}  ({details})")
