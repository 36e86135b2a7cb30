from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from humdinger.shared import messages as m
from humdinger.shared import protocol
from humdinger.shared.errors import ChoiceError, ProtocolError, RefusedError, UnpairedError
from tests.benchmarks.fuzz import EXAMPLES


def test_messages_come_back_the_same_even_with_a_field_from_the_future():
    for message in EXAMPLES:
        fields = msgspec.msgpack.decode(protocol.encode(message)) | {"future": [1]}
        assert protocol.decode_from_client(msgspec.msgpack.encode(fields)) == message


@given(st.sampled_from(EXAMPLES), st.integers(0, 60), st.binary(max_size=8))
def test_damage_gives_a_message_or_a_protocol_error(message, cut, noise):
    data = protocol.encode(message)
    with suppress(ProtocolError):
        assert isinstance(protocol.decode_from_client(data[:cut] + noise + data[cut + len(noise) :]), m.FromClient)


@pytest.mark.parametrize(
    "error",
    [
        ProtocolError("a"),
        UnpairedError("b"),
        RefusedError("c"),
        ChoiceError("d", [m.Track(id="1", path=None, title="x")]),
    ],
)
def test_an_error_crosses_the_wire_as_itself(error):
    with pytest.raises(type(error), match=str(error)) as raised:
        protocol.decode_from_server(protocol.encode(protocol.as_reply(error)))
    assert vars(raised.value) == vars(error)
