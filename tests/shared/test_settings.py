import os
import re
from pathlib import Path

import pytest

from humdinger.shared.errors import SettingsError
from humdinger.shared.settings import Settings, load_settings

ROOT = Path(__file__).parents[2]


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("HUMDINGER_")]:
        monkeypatch.delenv(name)

    def load(text="", flags=None, encoding="utf-8", **variables):
        (tmp_path / "a.toml").write_bytes(text.encode(encoding))
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(f"HUMDINGER_{name}", value)
            return load_settings(tmp_path / "a.toml", flags or {})

    return load


def test_flags_override_variables_which_override_the_file(load):
    settings = load("port = 1\ntop = 1\nname = 'file'", {"port": 0, "name": None, "exclude": ()}, PORT="2", TOP="2")
    assert (settings.port, settings.top, settings.name) == (0, 2, "file")
    assert load("server = 'nas'", {"library": ("/music",)}).server is None


def test_paths_and_lists(load, tmp_path):
    settings = load("folders = 'Music'\r\ndata = '~/index'", encoding="utf-8-sig", EXCLUDE=f"a{os.pathsep}*.wav")
    assert (settings.folders, settings.data) == ((tmp_path / "Music",), Path.home() / "index")
    assert settings.exclude == ("a", "*.wav")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("foldres = []", {}, "foldres in .*a.toml; did you mean folders"),
        ("Local-Port = 1", {}, "did you mean local_port"),
        ("", {"PROT": "1"}, "did you mean HUMDINGER_PORT"),
        ("colour = 1", {}, "the settings are data, "),
        ("[server]\nport = 1", {}, r"section \[server\]"),
        ("port = 70000", {}, "65535.*port"),
        ("", {"TOP": "many"}, "variables.*top"),
        *((f"legacy_encoding = '{name}'", {}, "such as cp1251") for name in ("russian", "utf-16", "base64", "")),
        ("data = 3", {}, "path.*data"),
        ("folders = ['']", {}, "path.*folders"),
        ("interfaces = ['eth0']", {}, "addresses, not 'eth0'"),
        ('data = "C:\\Users"', {}, "line 1"),
        ("port = 1", {"encoding": "utf-16"}, "as UTF-8"),
        ("server = 'a'\nlibrary = 'b'", {}, "keep one"),
    ],
)
def test_a_mistake_is_named(load, text, options, message):
    with pytest.raises(SettingsError, match=message):
        load(text, **options)


def test_other_programs_variables_are_left_alone(load):
    assert load(SERVICE_PORT_HTTP="80", CONFIG="x") == Settings()


def test_the_example_and_the_manual_have_every_setting(load):
    example, manual = ((ROOT / name).read_text() for name in ("config/humdinger.toml", "docs/settings.md"))
    lines = re.findall(r"^#(\w+ = .*)", example, re.MULTILINE)
    assert load(example) == Settings() and all(map(load, lines))
    assert sorted(line.split()[0] for line in lines) == sorted(Settings.__struct_fields__)
    assert sorted(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE)) == sorted(Settings.__struct_fields__)
