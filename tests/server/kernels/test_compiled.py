import importlib
import resource
import sys

import pytest

SOURCES = {
    "toy_constants": "STEP = 1",
    "toy_inner": "from toy_constants import STEP\n@kernel\ndef inner(x):\n    return x + STEP",
    "toy_outer": "from toy_inner import inner\n@kernel\ndef outer(x):\n    return 2 * inner(x)",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import a kernel afresh, as a new process would. Gives its result, and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(f"from humdinger.server.kernels.compiled import kernel\n{source}\n")

    def forget():
        for name in SOURCES:
            sys.modules.pop(name, None)

    def run():
        forget()
        outer = importlib.import_module("toy_outer").outer
        return outer(10), bool(outer.stats.cache_hits)

    yield run
    forget()


def cached(folder):
    return [file for file in (folder / "cache").rglob("*") if file.is_file()]


def test_a_changed_constant_in_another_module_compiles_again(run, tmp_path):
    assert [run(), run()] == [(22, False), (22, True)]
    (tmp_path / "toy_constants.py").write_text("STEP = 5")
    assert [run(), run()] == [(30, False), (30, True)]


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:500] + b"?!" + data[502:]])
def test_a_damaged_cache_is_rebuilt(run, tmp_path, damage):
    run()
    for file in cached(tmp_path):
        file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [(22, False), (22, True)]


def test_a_cache_that_cannot_be_written_stops_nothing(run, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        result = run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == (22, False) and not cached(tmp_path)
