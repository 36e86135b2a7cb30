"""`humdinger serve`."""

import ipaddress
import logging
import os
import sys
import threading

import click

from humdinger.server.api.advertising import advertise, reachable_addresses
from humdinger.server.api.links import remember_page
from humdinger.server.api.listeners import LOOPBACK, Listeners
from humdinger.server.commands.clients import show_invitation
from humdinger.server.commands.index import log_to_stderr
from humdinger.server.library.warm_up import warm_up
from humdinger.server.session.state import AppState
from humdinger.shared.credentials import Credential, save_credential
from humdinger.shared.errors import LibraryError, SettingsError
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import path_text, printable

_log = logging.getLogger(__name__)


@click.command()
@click.argument("folders", metavar="[FOLDER...]", nargs=-1)
@with_settings("host", "port", "local_port", "name", "exclude")
def serve(settings: Settings) -> None:
    """Index FOLDERs in the background, advertise on the home network, answer, and serve the web page.

    With no FOLDER, serve all that have been indexed or served before.
    """
    log_to_stderr(quiet=False)
    state = AppState(settings, settings.folders)
    for folder in set(settings.folders) - set(state.store.catalogue.folders(settings.folders).values()):
        if not folder.is_dir():
            raise LibraryError(f"{path_text(folder)} is not a folder; name a folder of audio or MIDI files.")
    listeners = Listeners(state, settings.host, settings.port, settings.local_port)
    state.watch_library()
    threading.Thread(target=_warm_up, daemon=True).start()
    _pair_own_user(state, listeners)
    details = (
        settings.name,
        state.access.fingerprint,
        listeners.host,
        listeners.port,
        settings.interfaces,
        state.stop,
    )
    advertiser = threading.Thread(target=advertise, args=details, daemon=True)
    advertiser.start()

    addresses = reachable_addresses(listeners.host, settings.interfaces) or [listeners.host]
    _log.info(
        "Serving as %s on %s.",
        printable(settings.name),
        ", ".join(f"{host}:{listeners.port}" for host in addresses),
    )
    page_url = remember_page(settings.data, addresses[0], listeners.port)
    _log.info(
        "The web page is at %s, and from this machine at http://%s:%d/.", page_url, LOOPBACK, listeners.local_port
    )
    if sys.stdout.isatty():
        try:
            show_invitation(state.access.invite(), page_url)
        except LibraryError as error:  # On a full disk, those who are paired are still answered.
            _log.warning("%s", error)
    else:
        _log.info("To pair a browser or an agent, run `humdinger clients invite` here.")
    try:
        listeners.run()
    finally:
        state.stop.set()
        advertiser.join(2)  # So that it can say goodbye.
    _log.info("Stopped.")
    os._exit(0)  # A background thread may be inside onnxruntime, which would abort an orderly shutdown.


def _warm_up() -> None:
    warm_up("auto")
    warm_up("similar")


def _pair_own_user(state: AppState, listeners: Listeners) -> None:
    host = LOOPBACK if ipaddress.ip_address(listeners.host).is_unspecified else listeners.host
    access = state.access
    try:
        save_credential(Credential(access.fingerprint, access.owner_token, state.settings.name, host, listeners.port))
    except SettingsError as error:  # A service account may have no home.
        _log.warning("%s", error)
