"""This machine's addresses, and which of them discovery may use."""

import ipaddress
import re
import socket
from collections.abc import Sequence
from contextlib import suppress

import ifaddr
from zeroconf import InterfaceChoice, Zeroconf

from humdinger.shared.errors import ServerError

# The usual names of containers' and virtual machines' bridges and of VPNs; Windows gives a description instead.
_VIRTUAL_ADAPTER = re.compile(
    r"^(docker|br-[0-9a-f]{12}|podman|cni|flannel|lx[cd]br|incusbr|virbr|vmnet|vboxnet|wg|u?tun|tap|ppp|zt)"
    r"|vpn|wireguard|wintun|tailscale|zerotier|nordlynx|host-only|vmware virtual",
    re.IGNORECASE,
)
_OFF_LINK_ADDRESS = "192.0.2.1"  # Reserved for documentation, so only a default route leads there.


def own_addresses() -> list[str]:
    """The IPv4 addresses of all interfaces, with the one that a phone at home is likeliest to reach first.

    That is the address of the default route, unless a VPN has taken it. Virtual adapters and loopback come last.
    """
    default, ranks = _default_route_address(), {}
    for adapter in ifaddr.get_adapters():
        for ip in adapter.ips:
            if isinstance(ip.ip, str):
                address = ipaddress.ip_address(ip.ip)
                is_virtual = bool(_VIRTUAL_ADAPTER.search(adapter.nice_name)) or ip.network_prefix > 30  # A tunnel.
                ranks[ip.ip] = address.is_loopback, address.is_link_local, is_virtual, ip.ip != default, address
    return sorted(ranks, key=ranks.__getitem__)


def _default_route_address() -> str | None:
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((_OFF_LINK_ADDRESS, 9))  # For UDP this only looks up the route; nothing is sent.
        return str(probe.getsockname()[0])
    return None


def open_zeroconf(interfaces: Sequence[str], unicast: bool = False) -> Zeroconf:
    """Multicast DNS on the interfaces that have these addresses, or on all; with `unicast`, from a port of its own."""
    try:
        return Zeroconf(list(interfaces) or InterfaceChoice.All, unicast)
    except (OSError, ValueError, RuntimeError) as error:
        raise ServerError(f"Discovery does not work here ({error}); name the server with --server HOST.") from error
