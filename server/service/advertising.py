"""Telling the home network where the server is."""

import ipaddress
import logging
import threading
from collections.abc import Sequence

from zeroconf import ServiceInfo

from humdinger.shared import protocol
from humdinger.shared.errors import ServerError
from humdinger.shared.network import open_zeroconf, own_addresses

_WATCH_S = 2.0

_log = logging.getLogger(__name__)


def reachable_addresses(host: str, interfaces: Sequence[str]) -> list[str]:
    """Where a server bound to `host` can be reached from elsewhere, or on loopback if nowhere else."""
    addresses = own_addresses() if ipaddress.ip_address(host).is_unspecified else [host]
    addresses = [address for address in addresses if address in interfaces] if interfaces else addresses
    return [address for address in addresses if not ipaddress.ip_address(address).is_loopback] or addresses


def advertise(
    name: str, fingerprint: str, host: str, port: int, interfaces: Sequence[str], stop: threading.Event
) -> None:
    """Advertise until `stop`, starting afresh whenever the machine's addresses change."""
    while not stop.is_set():
        addresses = reachable_addresses(host, interfaces)
        info = ServiceInfo(
            protocol.SERVICE_TYPE,
            f"{fingerprint[:12]}-{port}.{protocol.SERVICE_TYPE}",
            port=port,
            properties={"id": fingerprint, "name": name[:60], "protocol": str(protocol.VERSION)},
            server=f"humdinger-{fingerprint[:12]}.local.",
            parsed_addresses=addresses,
        )
        zeroconf = None
        try:
            if addresses:
                zeroconf = open_zeroconf(addresses)
                # The name is unique by construction, so there is no need to spend a second probing for it.
                zeroconf.register_service(info, cooperating_responders=True)
        except ServerError as error:
            _log.warning("%s", error)
        while not stop.wait(_WATCH_S) and reachable_addresses(host, interfaces) == addresses:
            pass
        if zeroconf:
            zeroconf.close()
