"""`humdinger clients`: run where the data folder is, with or without the server running."""

import time

import click

from humdinger.server.personal.access import Access
from humdinger.server.personal.schema import open_personal, personal_folder
from humdinger.shared.errors import LibraryError
from humdinger.shared.messages import Invitation
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import counted, path_text, printable


@click.command()
@click.argument("action", type=click.Choice(["list", "invite", "revoke"]), default="list")
@click.argument("client", required=False)
@with_settings()
def clients(settings: Settings, action: str, client: str | None) -> None:
    """List the paired clients, invite a new one, or revoke a CLIENT by its id or name."""
    if (action == "revoke") != (client is not None):
        raise click.UsageError("Name a CLIENT with revoke, and only with revoke.")
    if not personal_folder(settings.data).exists():
        raise LibraryError(
            f"No server has used {path_text(settings.data)}; run this as the server's user, with its --data."
        )
    access = Access(settings.data, open_personal(settings.data))
    if action == "invite":
        show_invitation(access.invite())
    elif client:
        click.echo(f"Revoked {counted(access.revoke(client), 'client')}.")
    else:
        lines = [
            f"{each.id}  paired {time.strftime('%Y-%m-%d', time.localtime(each.paired_at))}  {printable(each.name)}"
            for each in access.clients()
        ]
        click.echo("\n".join(lines) or "No clients are paired; `humdinger clients invite` gives a code.")


def show_invitation(invitation: Invitation) -> None:
    click.echo(f"To pair another machine, run this on it within {invitation.valid_s / 60:.0f} minutes:")
    click.echo(f"\n    humdinger pair {invitation.code}\n")
