"""Running the searches' analysers over one file."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from humdinger.server.library.formats.identity import Entry
from humdinger.server.library.formats.midi import read_tune
from humdinger.server.library.formats.suffixes import is_midi
from humdinger.server.library.indexing.worker import Heartbeat
from humdinger.server.library.storage.analysis import Analysis
from humdinger.server.search.registry import SEARCHES
from humdinger.shared.decoding import decode
from humdinger.shared.errors import UnreadableFileError
from humdinger.shared.features.framing import RATE_HZ, Floats

_FINISHING_SHARE = 0.1  # Of a track's length: finishing ten hours on a slow NAS is no hang.


def searches_for(path: str | Path) -> dict[str, int]:
    """The name and version of each search that can use this file."""
    midi = is_midi(path)
    return {search.name: search.version for search in SEARCHES if search.analyse_notes or not midi}


def analyse(path: Path, entries: Sequence[Entry], names: Collection[str], heartbeat: Heartbeat) -> list[Analysis]:
    """Run the named searches' analysers on each track of a file, which is decoded only once."""
    searches = [search for search in SEARCHES if search.name in names]
    if is_midi(path):
        return [
            Analysis(
                entry.track_id,
                float(tune.notes["end_s"].max()),
                {search.name: search.analyse_notes(tune.notes) for search in searches if search.analyse_notes},
            )
            for entry, tune in zip(entries, read_tune(path).tunes, strict=False)
        ]
    analyses = []
    for entry, blocks in groupby(_divided(path, entries), lambda item: item[0]):
        analysers = {search.name: search.analyser() for search in searches}
        sample_count = 0
        for _, samples in blocks:
            heartbeat()
            sample_count += len(samples)
            for analyser in analysers.values():
                analyser.push(samples)
        heartbeat(_FINISHING_SHARE * sample_count / RATE_HZ)
        arrays = {name: analyser.finish() for name, analyser in analysers.items()}
        analyses.append(Analysis(entry.track_id, sample_count / RATE_HZ, arrays))
    if not analyses:
        raise UnreadableFileError("ends before its CUE sheet's first track; correct the sheet")
    return analyses


def _divided(path: Path, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Floats]]:
    starts = [round(entry.start_s * RATE_HZ) for entry in entries]
    position = 0
    for block in decode(path):
        for entry, start, end in zip(entries, starts, [*starts[1:], position + len(block)], strict=True):
            if len(part := block[max(0, start - position) : max(0, end - position)]):
                yield entry, part
        position += len(block)
