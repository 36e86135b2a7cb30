"""This machine's addresses, and which of them discovery may use."""

import ipaddress
from collections.abc import Sequence

import ifaddr
from zeroconf import InterfaceChoice, Zeroconf

from humdinger.shared.errors import ServerError


def own_addresses() -> list[str]:
    """The IPv4 addresses of all interfaces, loopback last."""
    addresses = {ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if isinstance(ip.ip, str)}
    return sorted(addresses, key=lambda address: (ipaddress.ip_address(address).is_loopback, address))


def open_zeroconf(interfaces: Sequence[str], unicast: bool = False) -> Zeroconf:
    """Multicast DNS on the interfaces that have these addresses, or on all; with `unicast`, from a port of its own."""
    try:
        return Zeroconf(list(interfaces) or InterfaceChoice.All, unicast)
    except (OSError, ValueError, RuntimeError) as error:
        raise ServerError(f"Discovery does not work here ({error}); name the server with --server HOST.") from error
