"""`humdinger clients`: run where the data folder is, with or without the server running."""

import io
import sys
import time

import click
import segno

from humdinger.server.api.links import pairing_link, remembered_page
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
        show_invitation(access.invite(), remembered_page(settings.data))
    elif client:
        click.echo(f"Revoked {counted(access.revoke(client), 'client')}.")
    else:
        lines = [
            f"{each.id}  paired {time.strftime('%Y-%m-%d', time.localtime(each.paired_at))}  {printable(each.name)}"
            for each in access.clients()
        ]
        click.echo("\n".join(lines) or "No clients are paired; `humdinger clients invite` gives a code.")


def show_invitation(invitation: Invitation, page_url: str | None) -> None:
    """Print a pairing code and, if the page's URL is known, its link and QR code."""
    click.echo(f"\nThis code pairs one device, within {invitation.valid_s / 60:.0f} minutes. On a computer, run:")
    click.echo(f"\n    humdinger pair {invitation.code}\n")
    if page_url:
        link = pairing_link(page_url, invitation.code)
        click.echo(f"Or open this in a browser, and accept the server's own certificate:\n\n    {link}\n")
        if sys.stdout.isatty() and sys.stdout.encoding.lower().startswith("utf"):
            click.echo(_qr_code(link))


def _qr_code(text: str) -> str:
    """Dark on light, whatever the terminal's own colours."""
    segno.make_qr(text, error="l").terminal(drawing := io.StringIO(), border=2, compact=True)
    return "".join(f"    {click.style(line, 'bright_white', 'black')}\n" for line in drawing.getvalue().splitlines())
