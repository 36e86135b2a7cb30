import stat
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

from humdinger.agent.commands import servers
from humdinger.agent.main import humdinger
from humdinger.agent.network import connecting as finding
from humdinger.agent.network import discovery
from humdinger.shared import pairing
from humdinger.shared.credentials import load_credentials
from humdinger.shared.errors import UnpairedError
from tests.agent.network.test_connecting import advertised, newcomer
from tests.product import PATIENCE_S, wait_for
from tests.server.api.running import running

__all__ = ["newcomer"]


def run(*arguments, status=0):
    result = CliRunner().invoke(humdinger, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@contextmanager
def browsing_until_two_are_heard(interfaces, on_found):
    heard = set()
    with discovery.browsing(interfaces, lambda server: (on_found(server), heard.add(server.fingerprint))):
        wait_for(lambda: len(heard) >= 2, "both servers")
        yield


def test_pairing_is_one_step_among_several_servers(tmp_path, monkeypatch):
    monkeypatch.setattr(finding, "SEARCH_S", PATIENCE_S)
    monkeypatch.setattr(servers, "browsing", browsing_until_two_are_heard)
    monkeypatch.setattr(servers, "_BROWSE_S", 0)
    with advertised(tmp_path / "other"), advertised(tmp_path / "data") as server:
        assert "clients invite" in run("status", "--server", server.address, status=1)
        assert "Paired with nas" in run("pair", *server.access.invite().code.lower().split("-"), "--name", "laptop")
        assert "0 tracks indexed" in run("status")
        listed = run("servers").splitlines()
        assert len(listed) == 2 and f"nas  {server.address}  paired" in listed
        assert "laptop" in run("clients", "--data", tmp_path / "data")
        run("clients", "revoke", "laptop", "--data", tmp_path / "data")
        assert "Not paired" in run("status", status=1)
    (file,) = (tmp_path / "config/humdinger/servers").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_wrong_code_pairs_nothing(tmp_path):
    with running(tmp_path / "data") as server:
        server.access.invite()
        assert "wrong, used or expired" in run("pair", pairing.new_code(), "--server", server.address, status=1)
    assert not load_credentials() and not server.access.clients()


def test_a_look_alike_can_neither_fake_the_pairing_nor_relay_it(tmp_path, monkeypatch):
    proofs = []
    with running(tmp_path / "real") as real, running(tmp_path / "fake") as fake:
        monkeypatch.setattr(fake.access, "pair_by_proof", lambda proof, *_: proofs.append(proof) or ("token", proof))
        output = run("pair", real.access.invite().code, "--server", fake.address, status=1)
        assert "not the one that gave this code" in output and not load_credentials()
        with pytest.raises(UnpairedError, match="wrong"):
            real.access.pair_by_proof(*proofs, "thief", "here")
