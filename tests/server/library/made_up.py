"""A catalogue of tags with no sound behind them, which is quick to make at any size."""

from dataclasses import dataclass
from pathlib import Path

from humdinger.server.library.formats.identity import Entry
from humdinger.server.library.indexing.indexer import Indexer
from humdinger.server.library.indexing.reading import tags_key
from humdinger.server.library.storage.analysis import Analysis
from humdinger.server.library.storage.catalogue import Reading
from humdinger.server.library.storage.store import Store
from humdinger.server.session.state import AppState
from humdinger.shared.messages import Tags
from humdinger.shared.settings import Settings


@dataclass
class MadeUpFile:
    tags: Tags
    lyrics: str = ""
    track_id: str | None = None
    """Files with the same id are copies, of which the last is the largest."""


def made_up_state(root: Path, files):
    """A server's state, whose library holds these files as 0.flac, 1.flac and so on."""
    (music := root / "music").mkdir()
    for number, file in enumerate(files):
        (music / f"{number}.flac").write_bytes(bytes(number if file.track_id else 0))
    store, readings, analyses = Store(root / "data"), [], []
    for job in Indexer(store).survey([music], remember=True):
        file = files[number := int(job.path.stem)]
        entry = Entry(file.track_id or f"{number:012x}", file.tags, lyrics=file.lyrics)
        readings.append(Reading(job.file_id, job.found.stat_key, [entry], tags_key=tags_key(None)))
        analyses.append(Analysis(entry.track_id, 200.0, {}))
    store.commit(readings, analyses)
    return AppState(Settings(data=root / "data"), ())
