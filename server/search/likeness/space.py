"""Nearest-neighbour search among embeddings, with local scaling against hubness and with query expansion."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.likeness.embedding import VECTOR_NORM, Vectors
from humdinger.shared.features.framing import Floats

Rows = NDArray[np.intp]

_MOST_REFERENCES = 256  # More give truer local scales, and cost a product each for every row that is ranked.
_SCALE_NEIGHBOURS = 10
_SMALLEST_SCALE = 0.05
_FEEDBACK_NEIGHBOURS = 3  # More pull a ranking further from its seed. The benchmark `likeness` cross-validates it.
_PAGE_ROWS = 256


class LikenessSpace:
    """Distances between a library's vectors, locally scaled to suppress hubs.

    A hub lies near everything, and would turn up in every ranking. So each squared distance is divided by the geometric
    mean of both ends' local scales: the mean squared distance to the ten nearest in a reference sample, which is spread
    evenly over the library. Likeness is 1 / (1 + that ratio).

    The vectors stay in their `blocks`, which may be mapped files. Row `i` is at `places[i]`, counted through them all.
    """

    def __init__(self, blocks: Sequence[Vectors], places: Rows) -> None:
        self._blocks = blocks
        self._places = places
        self._starts = np.cumsum([0, *map(len, blocks)])
        self._reference_rows = np.linspace(0, len(places) - 1, min(len(places), _MOST_REFERENCES), dtype=np.intp)
        self._references = self.points(self._reference_rows)
        self._known_scales = np.zeros(len(places), np.float32)

    def points(self, rows: Rows) -> Floats:
        """The vectors of those rows as whole-numbered floats, whose products are exact in any order of summing."""
        return self._vectors(rows).astype(np.float32)

    def ranking(self, point: Floats, without: Rows) -> Iterator[tuple[int, float]]:
        """The other rows and their likeness to `point`, best first.

        The point first moves toward its three nearest rows, so that a ranking stays with one kind of music
        (query expansion). Rows are then ranked a page at a time, the pages in order of plain distance.
        """
        point = _normalised(point)
        products = np.concatenate([_products(block, point) for block in self._blocks])
        order = np.argsort(-products[self._places])
        order = order[~np.isin(order, without)]
        point = self._expanded(point, order[:_PAGE_ROWS])
        ceiling = 1.0
        for start in range(0, len(order), _PAGE_ROWS):
            page = order[start : start + _PAGE_ROWS]
            likeness = self._likeness_to(point, page)
            best_first = np.argsort(-likeness, kind="stable")
            falling = np.minimum(likeness[best_first], ceiling).tolist()
            yield from zip(page[best_first].tolist(), falling, strict=True)
            ceiling = falling[-1]

    def likeness_among(self, rows: Rows) -> Floats:
        """(rows, rows): the likeness of each of them to each other."""
        points, scales = self.points(rows), self._row_scales(rows)
        return _likeness(points @ points.T, np.outer(scales, scales))

    def _vectors(self, rows: Rows) -> Vectors:
        places = self._places[rows]
        block_of = self._starts.searchsorted(places, side="right") - 1
        vectors = np.empty((len(rows), self._blocks[0].shape[1]), np.int8)
        for block in set(block_of.tolist()):
            here = block_of == block
            vectors[here] = self._blocks[block][places[here] - self._starts[block]]
        vectors.flags.writeable = False  # As a segment's are, so that the kernel compiles once.
        return vectors

    def _expanded(self, point: Floats, rows: Rows) -> Floats:
        best_first = np.argsort(-self._likeness_to(point, rows), kind="stable")
        nearest = self.points(rows[best_first[:_FEEDBACK_NEIGHBOURS]])
        return _normalised(point + np.maximum(nearest @ point / VECTOR_NORM**2, 0) @ nearest)

    def _likeness_to(self, point: Floats, rows: Rows) -> Floats:
        products = _products(self._vectors(rows), point)
        return _likeness(products, _local_scale(self._references @ point) * self._row_scales(rows))

    def _row_scales(self, rows: Rows) -> Floats:
        # Threads that meet here write the same values.
        new = rows[self._known_scales[rows] == 0]
        products = self.points(new) @ self._references.T
        products[np.equal.outer(new, self._reference_rows)] = 0
        self._known_scales[new] = _local_scale(products)
        return self._known_scales[rows]


def _normalised(point: NDArray[np.floating]) -> Floats:
    return np.asarray(point * VECTOR_NORM / (np.linalg.norm(point) + 1e-9), np.float32)


def _squared_distances(products: Floats) -> Floats:
    return np.maximum(2 - 2 * products / VECTOR_NORM**2, 0)


def _local_scale(products: Floats) -> Floats:
    """From products with the reference sample. Neighbours that a small library lacks count as unrelated."""
    mean_product = np.sort(products)[..., -_SCALE_NEIGHBOURS:].sum(axis=-1) / _SCALE_NEIGHBOURS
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
