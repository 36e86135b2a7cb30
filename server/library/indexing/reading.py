"""Reading one file with a pool, and telling a fault of the file from a fault of the machine."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import av

from humdinger.server.library.formats.identity import Entry, MusicFile, identify
from humdinger.server.library.indexing.analysis import analyse, searches_for
from humdinger.server.library.indexing.pool import Pool
from humdinger.server.library.scan import ScannedFile
from humdinger.server.library.stat_key import stat_key_of
from humdinger.server.library.storage.analysis import Analysis
from humdinger.server.library.storage.catalogue import Catalogue, Reading
from humdinger.server.search.registry import SEARCHES
from humdinger.shared.errors import NotAudioError, TransientReadError, UnreadableFileError
from humdinger.shared.text import path_text, printable

_TAGS_VERSION = 1  # Raising it has the tags of all files read again, but not their sound.
_READER_VERSION = 3  # Raising it gives another try to all files that are marked as bad.
_READER = f"{_READER_VERSION} {av.__version__} {[search.version for search in SEARCHES]}"

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Job:
    """A file that is due to be read."""

    file_id: int
    folder: Path
    relative_path: str
    found: ScannedFile
    legacy_encoding: str | None = None

    @property
    def path(self) -> Path:
        """The file's full path."""
        return self.folder / self.relative_path

    @property
    def failed_key(self) -> str:
        """A bad file's stored key, by which it is tried again when it, the decoder or an analysis changes."""
        return f"{self.found.stat_key} {_READER}"


def tags_key(legacy_encoding: str | None) -> str:
    """How tags are read. Those that were stored under another key are read again."""
    return f"{_TAGS_VERSION} {legacy_encoding or ''}"


def read(job: Job, pool: Pool, local_pool: Pool, catalogue: Catalogue) -> tuple[Reading, Sequence[Analysis]]:
    """Identify the file's tracks, and make the analyses that the catalogue lacks.

    The reading has no stat key, so that the file stays due, unless it succeeded or the file itself is at fault.
    """
    known = catalogue.tracks_if_unchanged(job.file_id, job.found.stat_key)
    file = MusicFile(job.path, job.found.sheets, job.found.lrc, job.legacy_encoding, known)
    try:
        with job.path.open("rb"):  # Opening it makes a network share refresh what `stat` says.
            before = stat_key_of(job.path.stat())
        try:
            entries, analyses = _attempt(file, pool, catalogue)
        except UnreadableFileError as error:
            # A share may have dropped out, or the worker been killed. A file is at fault only if it fails again,
            # on this machine, after all its bytes have proved to be there.
            for path in (job.path, *job.found.sheets):
                _read_through(path)
            entries, analyses = _attempt(file, local_pool, catalogue)
            if pool is not local_pool:
                name, cause = printable(path_text(job.path)), printable(str(error).rpartition(";")[0] or str(error))
                _log.warning("%s was read here instead: on the cluster it %s.", name, cause)
        if stat_key_of(job.path.stat()) != before:  # The analysis may be of half a file, under the id of the whole.
            return Reading(job.file_id, None), ()
    except TransientReadError as error:
        return Reading(job.file_id, None, error=str(error)), ()
    except UnreadableFileError as error:
        if known and not _missing(job.path, (track_id for _, track_id in known), catalogue):
            # It was only the tags that were due, and the tracks answer as well with those that they have.
            return Reading(job.file_id, job.found.stat_key, None, tags_key=tags_key(job.legacy_encoding)), ()
        return Reading(job.file_id, job.failed_key, error=_with_remedy(error)), ()
    except OSError as error:
        what = "has a CUE sheet that " if error.filename in map(str, job.found.sheets) else ""
        return Reading(job.file_id, None, error=f"{what}cannot be read ({error.strerror}); check its access"), ()
    return Reading(job.file_id, job.found.stat_key, entries, tags_key=tags_key(job.legacy_encoding)), analyses


def _attempt(file: MusicFile, pool: Pool, catalogue: Catalogue) -> tuple[list[Entry], list[Analysis]]:
    entries = pool.run([file.path, *file.sheets], identify, file)
    missing = _missing(file.path, (entry.track_id for entry in entries), catalogue)
    return entries, pool.run([file.path], analyse, file.path, entries, missing) if missing else []


def _missing(path: Path, track_ids: Iterable[str], catalogue: Catalogue) -> set[str]:
    """The names of the searches that have not analysed all these tracks."""
    wanted = searches_for(path).items()
    return {name for track_id in track_ids for name, _ in wanted - catalogue.versions(track_id).items()}


def _with_remedy(error: UnreadableFileError) -> str:
    if isinstance(error, NotAudioError):  # Its own remedy is for a query.
        return f"{str(error).partition(';')[0]}; replace it from a backup or the disc, delete it, or exclude it"
    return str(error)


def _read_through(path: Path) -> None:
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass
