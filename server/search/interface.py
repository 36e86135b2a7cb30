"""What a search is: analyse a track, open an index, take a query's features, rank candidates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from humdinger.server.search.segment import Arrays, Segment
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import Floats, Records
from humdinger.shared.messages import Mode


@dataclass(frozen=True)
class Candidate:
    """A track that may be the answer."""

    track_id: str
    confidence: float
    """The probability that it is."""
    position_s: float
    """Where in the track the query began."""
    passage_s: float | None = None
    """Where the hummed passage begins, which is later if the query starts with silence or talk."""
    versions: tuple["Candidate", ...] = ()
    """Other versions of the song that fit too. `confidence` is then that of them all."""


@dataclass(frozen=True)
class SegmentView:
    """A segment, and which track each of its slots stands for; None is a slot to pass over."""

    segment: Segment
    track_ids: Sequence[str | None]


class Analyser(Protocol):
    """Hears one track, block by block, in memory that grows only with its result."""

    def push(self, samples: Floats) -> None:
        """Take the next mono sound."""

    def finish(self) -> Arrays:
        """Return what to store: the same names for every track, even for one too short to have rows."""


class Query(Protocol):
    """One search in progress. It does no I/O, and is used by one thread at a time."""

    def push(self, features: FeatureBatch) -> None:
        """Take the next features. The work may wait until `rank`."""

    def rank(self, top: int) -> list[Candidate]:
        """The likeliest tracks so far, best first, whatever the batches and the earlier calls were."""


class Index(Protocol):
    """A fixed set of tracks, shared by all queries."""

    def query(self) -> Query:
        """Begin a search."""


IndexT = TypeVar("IndexT", bound=Index)


@dataclass(frozen=True)
class Search(Generic[IndexT]):
    """Everything that the library needs to know of one search."""

    name: str
    version: int
    """Raised when the analysis changes, so that stored tracks are analysed again."""
    analyser: Callable[[], Analyser]
    build_tables: Callable[[Segment], Arrays]
    """Lookup tables for a segment's columns, made again whenever segments merge."""
    open_index: Callable[[Sequence[SegmentView]], IndexT]
    modes: tuple[Mode, ...]
    """The modes of query that wait for this search, so that its kernels are loaded first."""
    older_versions: tuple[int, ...] = ()
    """Those whose segments `open_index` can still read. They answer until their tracks are analysed again."""
    upgrades: Mapping[int, Callable[[Arrays], Arrays]] = field(default_factory=dict)
    """For older versions: what makes a track's new arrays from its stored ones, so that no file is decoded again."""
    analyse_notes: Callable[[Records], Arrays] | None = None
    """For a search that can use a MIDI file's melody: `start_s`, `end_s` and `midi` of each note."""
    scattered: tuple[str, ...] = ()
    """The arrays of a segment in which a query reads only here and there."""
    copies_of: Callable[[IndexT, Arrays], Sequence[str]] | None = None
    """For a search that can tell: the ids of the indexed tracks that seem the same recording as an analysed one."""
    with_taught: Callable[[IndexT, Sequence[tuple[str, Any]]], IndexT] | None = None
    """For a search that users can teach: the index with these models added, each under its track's id."""

    def reads(self, version: int) -> bool:
        """Whether segments of this version may be handed to `open_index`."""
        return version == self.version or version in self.older_versions
