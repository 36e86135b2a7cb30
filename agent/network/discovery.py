"""Finding servers on the home network by mDNS (DNS-SD)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from zeroconf import DNSQuestionType, ServiceBrowser, ServiceStateChange, Zeroconf

from humdinger.agent.network.client import Address
from humdinger.shared.network import open_zeroconf
from humdinger.shared.protocol import SERVICE_TYPE

_DETAILS_MS = 1000


@dataclass(frozen=True)
class Advertisement:
    """A server's mDNS record. It is not authenticated; only the certificate proves who a server is."""

    name: str
    fingerprint: str
    addresses: tuple[Address, ...]


@contextmanager
def browsing(interfaces: Sequence[str], on_found: Callable[[Advertisement], None]) -> Iterator[None]:
    """Call `on_found`, from another thread, once or more for each server that is heard of meanwhile."""

    def changed(zeroconf: Zeroconf, service_type: str, name: str, state_change: ServiceStateChange) -> None:
        if state_change is ServiceStateChange.Removed:
            return
        info = zeroconf.get_service_info(service_type, name, _DETAILS_MS, DNSQuestionType.QM)
        if info and info.port and info.parsed_addresses():
            text = info.decoded_properties
            addresses = tuple(Address(host, info.port) for host in info.parsed_addresses())
            on_found(Advertisement(text.get("name") or name, text.get("id") or "", addresses))

    # Each way of asking covers for the other. A question from a port of our own is answered at once, but a firewall
    # may drop the answer. A multicast answer gets through, but is held back if it was sent within the last second.
    with ExitStack() as stack:
        for unicast in (True, False):
            zeroconf = stack.enter_context(open_zeroconf(interfaces, unicast))
            stack.callback(ServiceBrowser(zeroconf, SERVICE_TYPE, [changed], question_type=DNSQuestionType.QM).cancel)
        yield
