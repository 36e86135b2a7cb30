"""`humdinger index`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import click
from rich import progress
from rich.console import Console

from humdinger.server.library.indexing.comparing import Comparer
from humdinger.server.library.indexing.indexer import Indexer
from humdinger.server.library.indexing.pool import Pool
from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.store import Store
from humdinger.shared.errors import LibraryError
from humdinger.shared.options import with_settings
from humdinger.shared.settings import Settings
from humdinger.shared.text import counted, path_text, printable

_FAILURES_SHOWN = 10


@click.command()
@click.argument("folders", metavar="FOLDER...", nargs=-1)
@click.option("--forget", is_flag=True, help="Remove these folders from the library. No music is deleted.")
@click.option("--cluster", metavar="ADDRESS", help="Analyse on a Dask cluster, whose scheduler is at ADDRESS.")
@with_settings("exclude")
def index(settings: Settings, forget: bool, cluster: str | None) -> None:
    """Index music folders and exit. Only new and changed files are read."""
    if not settings.folders:
        raise click.UsageError("Name the folder that holds your music.")
    if cluster == "":
        raise click.UsageError("--cluster needs the scheduler's address, such as tcp://HOST:8786.")
    log_to_stderr(quiet=True)
    store = Store(settings.data)
    if forget:
        for folder in settings.folders:
            if not store.catalogue.forget(folder):
                raise LibraryError(f"{path_text(folder)} is not in the library; `humdinger status` lists the folders.")
            click.echo(f"Forgot {printable(path_text(folder))}.")
        return
    with _connected(cluster) as pool:
        store.check(thoroughly=True)
        listing = index_with_progress(
            store,
            settings.folders,
            settings.exclude,
            remember=True,
            cluster=pool,
            legacy_encoding=settings.legacy_encoding,
        )
    for state in listing.folders:
        if state.tracks_offline == state.tracks:
            raise LibraryError(
                f"{state.path} is unmounted, empty or unreadable, so its tracks are kept as offline; "
                "mount it again, or drop it with --forget."
            )
    parts = [f"{counted(listing.tracks_indexed, 'track')} indexed"]
    if offline := sum(state.tracks_offline for state in listing.folders):
        parts.append(f"{offline:,} offline")
    if listing.failures:
        parts.append(f"{counted(len(listing.failures), 'file')} could not be read")
    click.echo(", ".join(parts) + ".")


def index_with_progress(
    store: Store,
    folders: Sequence[Path],
    exclude: Sequence[str],
    remember: bool,
    cluster: Pool | None = None,
    legacy_encoding: str | None = None,
) -> Listing:
    """Bring the folders up to date under a progress bar. A folder that gives no tracks is an error."""
    indexer = Indexer(store, exclude, cluster=cluster, legacy_encoding=legacy_encoding)
    before = Listing(store.catalogue, folders)
    failed_before = set(before.failures)
    jobs = indexer.survey(folders, remember)
    _require_each(folders, {path_text(folder) for folder in store.catalogue.folders(folders).values()})
    for folder in folders if remember else ():
        store.catalogue.announce(folder)
    console = Console(stderr=True)
    columns = (
        progress.TextColumn("Indexing"),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[done]:,} of {task.fields[files]:,} files"),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=console, transient=True, disable=not (jobs and console.is_terminal)
    ) as bar:
        task = bar.add_task("", total=None, done=0, files=len(jobs))
        indexer.run(jobs, lambda now: bar.update(task, total=now.size, completed=now.size_done, done=now.files_done))
    _compare(Comparer(store, folders), console)
    listing = Listing(store.catalogue, folders, earlier=before)
    failures = [failure for failure in listing.failures if remember or failure not in failed_before]
    for failure in failures[:_FAILURES_SHOWN]:
        click.echo(printable(f"{failure.path} {failure.reason}."), err=True)
    if len(failures) > _FAILURES_SHOWN:
        click.echo(f"And {len(failures) - _FAILURES_SHOWN} more; `humdinger status` lists them.", err=True)
    _require_each(folders, {folder.path for folder in listing.folders if folder.tracks})
    return listing


def _compare(comparer: Comparer, console: Console) -> None:
    try:
        while left := comparer.waiting():
            with console.status(f"Looking for copies and versions: {left:,} steps are left."):
                comparer.compare_some()
    except LibraryError as error:  # As on a full disk. The tracks answer without it.
        click.echo(printable(f"Versions were not looked for. {error}"), err=True)


def log_to_stderr(quiet: bool) -> None:
    """Set up logging: bare warnings if `quiet`, and otherwise also information, with times."""
    logging.basicConfig(
        format="%(message)s" if quiet else "%(asctime)s %(levelname)s %(message)s",
        datefmt="%Y-%m-%d %H:%M:%S",
    )
    logging.getLogger("humdinger").setLevel(logging.WARNING if quiet else logging.INFO)
    logging.getLogger("uvicorn").setLevel(logging.ERROR)  # It warns of every stray connection.
    logging.getLogger("zeroconf").setLevel(logging.ERROR)  # And this one of every address that has gone.


@contextmanager
def _connected(address: str | None) -> Iterator[Pool | None]:
    if address is None:
        yield None
        return
    if not find_spec("distributed"):
        raise LibraryError('--cluster needs the cluster extra; in Humdinger\'s folder, run: pip install ".[cluster]"')
    from humdinger.server.library.indexing.cluster import Cluster

    with closing(Cluster(address)) as cluster:
        yield cluster


def _require_each(folders: Sequence[Path], with_music: set[str]) -> None:
    for folder in folders:
        if path_text(folder) not in with_music:
            cause = "holds no music that can be read" if folder.is_dir() else "is not a folder"
            raise LibraryError(f"{path_text(folder)} {cause}; name a folder of audio or MIDI files.")
