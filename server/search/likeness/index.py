"""The likeness search's `Analyser`, `Index` and `Query`: nearest neighbours among one vector for each track."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from humdinger.server.search.interface import Candidate, SegmentView
from humdinger.server.search.likeness.embedding import Vectors, embed
from humdinger.server.search.likeness.space import LikenessSpace, Rows
from humdinger.server.search.likeness.texture import TEXTURE_SIZE, AudibleSeconds
from humdinger.server.search.segment import Arrays
from humdinger.shared.errors import RefusedError
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import Floats
from humdinger.shared.features.gaussians import GaussianExtractor

_NO_VECTORS = np.zeros((0, TEXTURE_SIZE), np.int8)


class LikenessAnalyser:
    """Makes a track's embedding, in the same way as a query's."""

    def __init__(self) -> None:
        self._extractor = GaussianExtractor()
        self._seconds = AudibleSeconds()

    def push(self, samples: Floats) -> None:
        """Take the next mono sound."""
        self._seconds.push(self._extractor.push(samples))

    def finish(self) -> Arrays:
        """`vector`: one row of `TEXTURE_SIZE` bytes, or none for a track without a second of sound."""
        records = self._seconds.records
        return {"vector": embed(records)[None] if len(records) else _NO_VECTORS}


class _AudibleTracks:
    """The tracks that have sound, in order of id, so that nothing depends on which segment holds each."""

    def __init__(self, views: Sequence[SegmentView]) -> None:
        row_ids = [
            view.track_ids[slot]
            for view in views
            for slot in np.flatnonzero(np.diff(view.segment.bounds("vector"))).tolist()
        ]
        place_of = {track_id: place for place, track_id in enumerate(row_ids) if track_id is not None}
        self.ids = sorted(place_of)
        blocks = [view.segment.column("vector") for view in views] or [_NO_VECTORS]
        self.space = LikenessSpace(blocks, np.array([place_of[track_id] for track_id in self.ids], np.intp))

    def rows(self, track_ids: Sequence[str]) -> Rows:
        rows = [bisect_left(self.ids, track_id) for track_id in track_ids]
        for row, track_id in zip(rows, track_ids, strict=True):
            if self.ids[row : row + 1] != [track_id]:
                raise RefusedError(
                    f"Track {track_id} is silent, under a second long, a MIDI file or not analysed yet; choose another."
                )
        return np.array(rows, np.intp)

    def ranked(self, point: Floats, without: Rows) -> Iterator[Candidate]:
        for row, likeness in self.space.ranking(point, without):
            yield Candidate(self.ids[row], likeness, 0.0)


class LikenessIndex:
    """A fixed set of tracks' embeddings. Opening one reads nothing.

    A candidate's `confidence` is its likeness, which is no probability: near 1 for the same sound, 0.5 for two sounds
    as close as each is to its usual neighbours in this library, and less beyond that.
    """

    def __init__(self, views: Sequence[SegmentView]) -> None:
        self._views = views

    @cached_property
    def _tracks(self) -> _AudibleTracks:
        return _AudibleTracks(self._views)

    def query(self) -> "LikenessQuery":
        """Begin a search."""
        return LikenessQuery(self)

    def nearest(self, vector: Vectors, top: int) -> list[Candidate]:
        """The tracks most like an embedding, best first."""
        (point,) = self._tracks.space.points_of(vector[None])
        return list(islice(self._tracks.ranked(point, without=np.zeros(0, np.intp)), top))

    def similar(self, seed_ids: Sequence[str], top: int) -> list[Candidate]:
        """The other tracks that are most like the seeds' average; `RefusedError` if one has no sound."""
        return list(islice(self.neighbours(seed_ids), top))

    def neighbours(self, seed_ids: Sequence[str]) -> Iterator[Candidate]:
        """The whole ranking that `similar` takes its first tracks from, computed as it is read."""
        if not seed_ids:
            raise RefusedError("There is nothing to compare with; name at least one track.")
        seeds = self._tracks.rows(sorted(set(seed_ids)))
        return self._tracks.ranked(self._tracks.space.points(seeds).mean(axis=0), without=seeds)

    def on_the_way(self, seed_ids: Sequence[str], destination_id: str, share: float) -> Iterator[Candidate]:
        """The ranking around the point that lies this share of the way from the seeds' average to another track."""
        start, end = self._ends(seed_ids, destination_id)
        return self._tracks.ranked((1 - share) * start + share * end, without=np.zeros(0, np.intp))

    def headway(self, seed_ids: Sequence[str], destination_id: str, track_ids: Sequence[str]) -> Floats:
        """How far along that way each of some tracks lies, in no particular unit."""
        start, end = self._ends(seed_ids, destination_id)
        return self._tracks.space.points(self._tracks.rows(track_ids)) @ (end - start)

    def likeness_among(self, track_ids: Sequence[str]) -> Floats:
        """The likeness of each of a few tracks to each other, as a symmetric matrix."""
        return self._tracks.space.likeness_among(self._tracks.rows(track_ids))

    def _ends(self, seed_ids: Sequence[str], destination_id: str) -> tuple[Floats, Floats]:
        points = self._tracks.space.points(self._tracks.rows([*seed_ids, destination_id]))
        return points[:-1].mean(axis=0), points[-1]


class LikenessQuery:
    """One search in progress, which ranks by all that it has heard, in bounded memory."""

    def __init__(self, index: LikenessIndex) -> None:
        self._index = index
        self._seconds = AudibleSeconds()
        self._rankings: dict[int, list[Candidate]] = {}

    def push(self, features: FeatureBatch) -> None:
        """Take the next Gaussians."""
        if len(features.gaussians):
            self._seconds.push(features.gaussians)
            self._rankings.clear()

    def rank(self, top: int) -> list[Candidate]:
        """The tracks most like the query, best first; none until there has been a second of sound."""
        if not len(self._seconds.records):
            return []
        if top not in self._rankings:
            self._rankings[top] = self._index.nearest(embed(self._seconds.records), top)
        return list(self._rankings[top])
