"""Advertising the server on the home network, by multicast DNS (DNS-SD)."""

import ipaddress
import logging
import math
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack

import zeroconf

from humdinger.shared import protocol
from humdinger.shared.errors import ServerError
from humdinger.shared.network import open_zeroconf, own_addresses

_WATCH_S = 2.0
_RETRY_S = 600.0

_log = logging.getLogger(__name__)


def reachable_addresses(host: str, interfaces: Sequence[str]) -> list[str]:
    """The addresses of a server bound to `host`, best first. Loopback is among them only if there is no other."""
    addresses = own_addresses() if ipaddress.ip_address(host).is_unspecified else [host]
    addresses = [address for address in addresses if address in interfaces] if interfaces else addresses
    return [address for address in addresses if not ipaddress.ip_address(address).is_loopback] or addresses


def advertise(
    name: str, fingerprint: str, host: str, port: int, interfaces: Sequence[str], stop: threading.Event
) -> None:
    """Advertise the server until `stop` is set, starting afresh whenever the machine's addresses change."""
    while not stop.is_set():
        addresses = reachable_addresses(host, interfaces)
        info = zeroconf.ServiceInfo(
            protocol.SERVICE_TYPE,
            f"{fingerprint[:12]}-{port}.{protocol.SERVICE_TYPE}",
            port=port,
            properties={"id": fingerprint, "name": name[:60], "protocol": str(protocol.VERSION)},
            server=f"humdinger-{fingerprint[:12]}.local.",
            parsed_addresses=addresses,
        )
        with ExitStack() as stack:
            try:
                if addresses:
                    # The name is unique by construction, so there is no need to spend a second probing for it.
                    stack.enter_context(open_zeroconf(addresses)).register_service(info, cooperating_responders=True)
                again_s = math.inf
            except (ServerError, OSError, zeroconf.Error) as error:
                _log.warning("Not advertised for now: %s", str(error) or repr(error))
                again_s = time.monotonic() + _RETRY_S
            while time.monotonic() < again_s and not stop.wait(_WATCH_S):
                if reachable_addresses(host, interfaces) != addresses:
                    break
