"""`humdinger pair`."""

import hmac
from contextlib import closing

import click

from humdinger.agent.network.client import Connection
from humdinger.agent.network.connecting import NO_SERVER, reachable_servers
from humdinger.shared import pairing, protocol
from humdinger.shared.credentials import Credential, save_credential
from humdinger.shared.errors import HumdingerError, ServerError, UnpairedError
from humdinger.shared.messages import Pair, Paired
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import printable


@click.command()
@click.argument("parts", metavar="CODE", nargs=-1, required=True)
@with_settings("server", "name")
def pair(settings: Settings, parts: tuple[str, ...]) -> None:
    """Pair this machine with the server that gave CODE; `humdinger clients invite` there prints one.

    This is needed only once, even if the server's address changes.
    """
    code = pairing.clean_code("".join(parts))
    failure: HumdingerError = ServerError(NO_SERVER)
    tried = set()
    with closing(reachable_servers(settings)) as connections:
        for connection in connections:
            with closing(connection):
                if connection.fingerprint in tried:
                    continue
                tried.add(connection.fingerprint)
                try:
                    credential = _exchange_proofs(connection, code, settings.name)
                except HumdingerError as error:  # The code may be another server's.
                    failure = error
                    continue
            save_credential(credential)
            click.echo(f"Paired with {printable(credential.name)} at {connection.address}. Try `humdinger listen`.")
            return
    raise failure


def _exchange_proofs(connection: Connection, code: str, name: str) -> Credential:
    key = pairing.pairing_key(code, connection.fingerprint)
    reply = connection.ask(Pair(protocol.VERSION, name, pairing.proof(key, "client")), Paired)
    if not hmac.compare_digest(reply.proof, pairing.proof(key, "server")):
        raise UnpairedError(
            f"The server at {connection.address} is not the one that gave this code; name yours with --server."
        )
    return Credential(connection.fingerprint, reply.token, reply.name, connection.address.host, connection.address.port)
