import pytest

from tests.microphone import virtual_microphone


@pytest.fixture
def microphone():
    with virtual_microphone() as plugged_in:
        yield plugged_in
