"""Settings: flags override `HUMDINGER_*` variables, which override the TOML file."""

import difflib
import ipaddress
import os
import socket
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs
from msgspec import Meta, field

from humdinger.shared.errors import SettingsError
from humdinger.shared.messages import Count, Mode, Name
from humdinger.shared.protocol import DEFAULT_PORT

_PREFIX = "HUMDINGER_"
Port = Annotated[int, Meta(ge=0, le=65535)]


class Settings(msgspec.Struct, frozen=True):
    """All settings, with their defaults. docs/settings.md explains each."""

    data: Path = field(default_factory=lambda: platformdirs.user_data_path("humdinger", appauthor=False))
    name: Name = field(default_factory=lambda: socket.gethostname().partition(".")[0])
    interfaces: tuple[str, ...] = ()
    server: str | None = None
    library: tuple[Path, ...] = ()
    microphone: int | str | None = None
    mode: Mode = "auto"
    top: Count = 10
    folders: tuple[Path, ...] = ()
    exclude: tuple[str, ...] = ()
    legacy_encoding: str | None = None
    host: str = "0.0.0.0"
    port: Port = DEFAULT_PORT
    local_port: Port = 0
    certificate: Path | None = None
    certificate_key: Path | None = None
    rescan_s: Annotated[float, Meta(ge=1, le=1e6)] | None = None


_LISTS = [
    name
    for name, default in zip(Settings.__struct_fields__, Settings.__struct_defaults__, strict=True)
    if default == ()
]


def config_folder() -> Path:
    """The user's folder for the settings file and the pairings."""
    return platformdirs.user_config_path("humdinger", appauthor=False)


def load_settings(file: Path | None, flags: Mapping[str, Any]) -> Settings:
    """Merge the three sources. A flag that was not given is None or empty."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    merged: dict[str, Any] = {}
    for layer in (_from_file(file), _from_environment(), _checked(given, "the flags", Path())):
        # These are two answers to one question, so a higher source's choice replaces both.
        if "server" in layer or "library" in layer:
            merged |= {"server": None, "library": ()}
        merged |= layer
    return Settings(**merged)


def _from_file(file: Path | None) -> dict[str, Any]:
    if file is None:
        file = config_folder() / "humdinger.toml"
        if not os.path.exists(file):  # noqa: PTH110 (Path.exists raises under another user's home)
            return {}
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Cannot read {file} ({error.strerror}); check the name and access.") from error
    except UnicodeDecodeError as error:
        raise SettingsError(f"{file} is not UTF-8; save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{file} is not TOML: {error}. Write name = 'text', each name once.") from error
    for name, value in values.items():
        if isinstance(value, dict):
            raise SettingsError(f"{file} has a section [{name}]; remove that line, as the settings have none.")
    _refuse_unknown(values, Settings.__struct_fields__, str(file))
    values = {name: [value] if name in _LISTS and isinstance(value, str) else value for name, value in values.items()}
    return _checked(values, str(file), file.parent)


def _from_environment() -> dict[str, Any]:
    names = {_PREFIX + name.upper(): name for name in Settings.__struct_fields__}
    values: dict[str, Any] = {}
    for variable, name in names.items():
        if text := os.environ.get(variable):
            values[name] = list(filter(None, text.split(os.pathsep))) if name in _LISTS else text
    # Other programs set such variables too (Kubernetes does), so only near misses are mistakes.
    misspelt = [
        variable
        for variable in os.environ
        if variable.startswith(_PREFIX)
        and difflib.get_close_matches(variable[len(_PREFIX) :].lower(), names.values(), 1, 0.75)
    ]
    _refuse_unknown(misspelt, names, "the environment")
    return _checked(values, f"the {_PREFIX}* variables", Path())


def _refuse_unknown(names: Iterable[str], known: Iterable[str], source: str) -> None:
    for name in names:
        if name not in known:
            likely = difflib.get_close_matches(name if name.startswith(_PREFIX) else name.lower(), list(known), 1)
            remedy = f"did you mean {likely[0]}?" if likely else f"the settings are {', '.join(known)}."
            raise SettingsError(f"Unknown setting {name} in {source}; {remedy}")


def _checked(values: Mapping[str, Any], source: str, base: Path) -> dict[str, Any]:
    """The values in their proper types, with paths made absolute from `base`."""

    def to_path(_: type, value: Any) -> Path:
        if not isinstance(value, str | Path) or not value or "\0" in str(value):
            raise ValueError("Expected a path")
        return Path(os.path.abspath(base / os.path.expanduser(value)))  # noqa: PTH100, PTH111 (links stay as typed)

    try:
        settings = msgspec.convert(values, Settings, strict=False, dec_hook=to_path)
    except msgspec.ValidationError as error:
        raise SettingsError(f"Wrong value in {source}: {str(error).replace('$.', '')}.") from error
    for address in settings.interfaces:
        try:
            ipaddress.IPv4Address(address)
        except ValueError as error:
            raise SettingsError(f"Wrong value in {source}: interfaces are IPv4 addresses, not {address!r}.") from error
    if settings.legacy_encoding is not None and not _is_code_page(settings.legacy_encoding):
        raise SettingsError(
            f"Wrong value in {source}: legacy_encoding is a code page such as cp1251, cp932 or big5, "
            f"not {settings.legacy_encoding!r}."
        )
    if settings.server and settings.library:
        raise SettingsError(f"Both a server and a library are named in {source}; keep one.")
    return {name: getattr(settings, name) for name in values}


def _is_code_page(name: str) -> bool:
    """Whether Python knows it as an encoding that leaves ASCII as it is."""
    try:
        return b"A \xff".decode(name, "replace").startswith("A ")
    except (LookupError, ValueError):
        return False
