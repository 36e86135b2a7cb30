"""Nearest-neighbour search among embeddings, with smoothing, local scaling against hubness, and query expansion."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.likeness.embedding import VECTOR_NORM, Vectors
from humdinger.shared.features.framing import Floats

Rows = NDArray[np.intp]

_MOST_REFERENCES = 256  # More give truer local scales, and cost a product each for every row that is ranked.
_NEIGHBOURS = 10
_CENTRE_PRIOR_TRACKS = 8  # So that a library of a few tracks is hardly centred.
_SAME_SOUND = 0.9 * VECTOR_NORM**2  # A product.
_LEAST_PULL = 0.5  # Weaker neighbours than this move a vector less than the whole way.
_WEIGHT_UNITS = 256
_SMALLEST_SCALE = 0.05
_FEEDBACK_NEIGHBOURS = 3  # More pull a ranking further from its seed.
_PAGE_ROWS = 256


class LikenessSpace:
    """Distances between a library's vectors, adapted to that library by a reference sample that is spread over it.

    A vector is centred on the sample, and moved halfway to its ten nearest in it. That keeps what a kind of music
    shares, and drops some of what is peculiar to one track (database-side augmentation). The result is its *point*.

    A hub lies near everything, and would turn up in every ranking. So each squared distance is divided by the geometric
    mean of both ends' local scales: the mean squared distance to the ten nearest in the sample. Likeness is
    1 / (1 + that ratio).

    The vectors stay in their `blocks`, which may be mapped files. Row `i` is at `places[i]`, counted through them all.
    Points are whole-numbered floats, whose products are exact in any order of summing.
    """

    def __init__(self, blocks: Sequence[Vectors], places: Rows) -> None:
        self._blocks = blocks
        self._places = places
        self._starts = np.cumsum([0, *map(len, blocks)])
        self._reference_rows = np.linspace(0, len(places) - 1, min(len(places), _MOST_REFERENCES), dtype=np.intp)
        sample = self._vectors(self._reference_rows)
        self._centre = sample.sum(axis=0, dtype=np.float32) / (len(sample) + _CENTRE_PRIOR_TRACKS)
        self._centred_sample = _normalised(sample - self._centre)
        self._references = self.points_of(sample)
        self._known_scales = np.zeros(len(places), np.float32)

    def points(self, rows: Rows) -> Floats:
        """The points of those rows."""
        return self.points_of(self._vectors(rows))

    def points_of(self, vectors: Vectors) -> Floats:
        """The point of each of (count, size) vectors."""
        centred = _normalised(vectors - self._centre)
        products = centred @ self._centred_sample.T
        products[products > _SAME_SOUND] = 0
        products *= products >= np.sort(products)[:, -_NEIGHBOURS:][:, :1]
        pulls = np.rint(products.clip(0) * (_WEIGHT_UNITS / VECTOR_NORM**2)) @ self._centred_sample
        strengths = np.linalg.norm(pulls, axis=1, keepdims=True) / VECTOR_NORM
        return _normalised(centred + pulls / np.maximum(strengths, _LEAST_PULL * _WEIGHT_UNITS))

    def ranking(self, point: Floats, without: Rows) -> Iterator[tuple[int, float]]:
        """The other rows and their likeness to `point`, best first.

        Rows are ranked a page at a time, the pages in order of their vectors' plain distance. The point first moves
        toward its three nearest rows, so that a ranking stays with one kind of music (query expansion).
        """
        point = _normalised(point)
        products = np.concatenate([_products(block, point) for block in self._blocks])
        order = np.argsort(-products[self._places])
        order = order[~np.isin(order, without)]
        ceiling = 1.0
        for start in range(0, len(order), _PAGE_ROWS):
            page = order[start : start + _PAGE_ROWS]
            points = self.points(page)
            scales = self._row_scales(page, points)
            if not start:
                point = _expanded(point, points, self._likeness_to(point, points, scales))
            likeness = self._likeness_to(point, points, scales)
            best_first = np.argsort(-likeness, kind="stable")
            falling = np.minimum(likeness[best_first], ceiling).tolist()
            yield from zip(page[best_first].tolist(), falling, strict=True)
            ceiling = falling[-1]

    def likeness_among(self, rows: Rows) -> Floats:
        """(rows, rows): the likeness of each of them to each other."""
        scales = self._row_scales(rows, points := self.points(rows))
        return _likeness(points @ points.T, np.outer(scales, scales))

    def _vectors(self, rows: Rows) -> Vectors:
        places = self._places[rows]
        block_of = self._starts.searchsorted(places, side="right") - 1
        vectors = np.empty((len(rows), self._blocks[0].shape[1]), np.int8)
        for block in set(block_of.tolist()):
            here = block_of == block
            vectors[here] = self._blocks[block][places[here] - self._starts[block]]
        return vectors

    def _likeness_to(self, point: Floats, points: Floats, scales: Floats) -> Floats:
        return _likeness(points @ point, _local_scale(self._references @ point) * scales)

    def _row_scales(self, rows: Rows, points: Floats) -> Floats:
        # Threads that meet here write the same values.
        is_new = self._known_scales[rows] == 0
        products = points[is_new] @ self._references.T
        products[np.equal.outer(rows[is_new], self._reference_rows)] = 0
        self._known_scales[rows[is_new]] = _local_scale(products)
        return self._known_scales[rows]


def _expanded(point: Floats, points: Floats, likeness: Floats) -> Floats:
    nearest = points[np.argsort(-likeness, kind="stable")[:_FEEDBACK_NEIGHBOURS]]
    return _normalised(point + np.maximum(nearest @ point / VECTOR_NORM**2, 0) @ nearest)


def _normalised(points: NDArray[np.floating]) -> Floats:
    scales = VECTOR_NORM / (np.linalg.norm(points, axis=-1, keepdims=True) + 1e-9)
    return np.asarray(np.rint(points * scales), np.float32)


def _squared_distances(products: Floats) -> Floats:
    return np.maximum(2 - 2 * products / VECTOR_NORM**2, 0)


def _local_scale(products: Floats) -> Floats:
    """From products with the reference sample. Neighbours that a small library lacks count as unrelated."""
    mean_product = np.sort(products)[..., -_NEIGHBOURS:].sum(axis=-1) / _NEIGHBOURS
    return np.maximum(_squared_distances(mean_product), _SMALLEST_SCALE)


def _likeness(products: Floats, scale_products: Floats) -> Floats:
    return np.asarray(1 / (1 + _squared_distances(products) / np.sqrt(scale_products)))


@kernel
def _products(vectors: Vectors, point: Floats) -> Floats:
    """`vectors @ point`, without a copy of the library in floats."""
    products = np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        total = np.float32(0)
        for column in range(len(point)):
            total += np.float32(vectors[row, column]) * point[column]
        products[row] = total
    return products
