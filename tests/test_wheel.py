"""What the built wheel holds, and what it says of its licences."""

import re
from email import message_from_bytes
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.product import require

ROOT = Path(__file__).parents[1]
NOTICE = (ROOT / "LICENSE-WEIGHTS.md").read_text()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    require(find_spec("hatchling"), "needs hatchling")
    from hatchling.builders.wheel import WheelBuilder

    (path,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("wheel")), versions=["standard"])
    with ZipFile(path) as file:
        return {re.sub(r".*\.dist-info/", "", name): file.read(name) for name in file.namelist()}


def test_the_wheel_names_and_holds_both_licences(wheel):
    metadata = message_from_bytes(wheel["METADATA"])
    assert metadata["License-Expression"] == "MIT AND LicenseRef-Humdinger-Weights"
    assert sorted(metadata.get_all("License-File")) == ["LICENSE", "LICENSE-WEIGHTS.md"]
    assert b"MIT License" in wheel["licenses/LICENSE"]
    assert b"LicenseRef-Humdinger-Weights" in wheel["licenses/LICENSE-WEIGHTS.md"]


def test_the_notice_lists_exactly_the_weight_files_that_ship(wheel):
    suffixes = (".onnx", ".npz", ".json")
    shipped = {name for name in wheel if name.endswith(suffixes) and "/static/" not in name}
    assert shipped == {f"humdinger/server/{name}" for name in re.findall("`(.*?)`", NOTICE) if name.endswith(suffixes)}


def test_the_container_is_built_with_every_licence_file():
    for name in (path.name for path in ROOT.glob("LICENSE*")):
        assert name in (ROOT / "config/Dockerfile").read_text().split()
        assert f"!{name}" in (ROOT / "config/Dockerfile.dockerignore").read_text().split()
