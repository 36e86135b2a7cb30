import pytest

from humdinger.server.library.indexing import indexer
from tests.server.library.tools import InlineWorker, Library


@pytest.fixture
def library(tmp_path, monkeypatch):
    """An empty store, and an empty folder for its music."""
    monkeypatch.setattr(indexer, "Worker", InlineWorker)
    (tmp_path / "music").mkdir()
    return Library(tmp_path / "data", tmp_path / "music")
