import pytest

from humdinger.shared import pairing
from humdinger.shared.errors import UnpairedError


def test_new_codes_differ_and_are_valid():
    assert len({pairing.clean_code(pairing.new_code()) for _ in range(200)}) == 200


def test_a_code_may_be_typed_carelessly_but_not_in_part():
    assert pairing.clean_code(" 7kq2 m9xd\u2013oIlb\n") == "7KQ2M9XD011B"
    for typed in ("", "7KQ2-M9XD", "7KQ2-M9XD-41TB-1", "7KQ2-M9XD-41Tü"):
        with pytest.raises(UnpairedError, match="not a pairing code"):
            pairing.clean_code(typed)


def test_a_proof_is_for_one_code_one_certificate_and_one_side():
    keys = [pairing.pairing_key(*pair) for pair in (("0" * 12, "a"), ("0" * 12, "b"), ("1" * 12, "a"))]
    assert len({pairing.proof(key, side) for key in keys for side in ("client", "server")}) == 6
