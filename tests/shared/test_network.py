import os
import shutil
import subprocess
import sys

import pytest

from tests.product import require

ADAPTERS = {
    "docker0": "172.17.0.1/16",
    "br-0123456789ab": "172.18.0.1/16",
    "wg0": "10.8.0.2/24",
    "office": "10.9.0.2/32",
    "eth1": "192.168.0.5/24",
    "br0": "192.168.1.20/24",
}


@pytest.mark.parametrize(
    ("default_route", "expected"),
    [("br0", "192.168.1.20"), ("wg0", "192.168.0.5"), ("office", "192.168.0.5"), (None, "192.168.0.5")],
)
def test_the_first_address_is_on_the_home_network(default_route, expected):
    require(shutil.which("ip") and os.geteuid() == 0, "needs root and iproute2")
    steps = [
        f"ip link add {name} type veth peer name p{number}; ip addr add {address} dev {name}; ip link set {name} up"
        for number, (name, address) in enumerate(ADAPTERS.items())
    ]
    steps += ["ip link set lo up", f"ip route add default dev {default_route}" if default_route else "true"]
    steps += [f"{sys.executable} -c 'from humdinger.shared.network import *; print(*own_addresses())'"]
    addresses = subprocess.check_output(["unshare", "--net", "sh", "-ec", "\n".join(steps)], text=True).split()
    assert (addresses[0], addresses[-1], len(addresses)) == (expected, "127.0.0.1", len(ADAPTERS) + 1)
