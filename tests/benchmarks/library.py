"""Indexing benchmark folders with the product, into a folder that later runs reuse."""

import tempfile
from pathlib import Path

from humdinger.server.library.listing import Listing
from humdinger.server.library.storage.store import Store
from humdinger.server.session.snapshot import Snapshot
from humdinger.server.training import libraries
from tests.benchmarks.data import arguments


def library_arguments(description):
    parser = arguments(description)
    default = Path(tempfile.gettempdir()) / "humdinger-benchmarks"
    parser.add_argument("--cache", type=Path, default=default, help="where the index is kept between runs")
    return parser


def indexed(options, *folders):
    """A snapshot of these folders of the data."""
    return libraries.indexed(options.data, options.cache, *folders)


def opened(folder):
    """A snapshot of all that a server's data folder has indexed."""
    store = Store(folder)
    return Snapshot(store, Listing(store.catalogue))
