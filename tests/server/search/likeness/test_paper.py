"""The benchmark's version of Harb and Chen's method, against their formulas written out plainly."""

from statistics import mean

import numpy as np
import pytest

from humdinger.shared.features.gaussians import GaussianExtractor
from tests.benchmarks import likeness_paper as paper
from tests.server.search.likeness.music import piece


def kl2(mean_x, variance_x, mean_y, variance_y):
    ratios = variance_x / variance_y + variance_y / variance_x
    return ratios + (mean_x - mean_y) ** 2 * (1 / variance_x + 1 / variance_y)


def plain_matrix(a, b, low_hz=0, high_hz=8000):
    bands = [band for band, hz in enumerate(paper.CENTRES_HZ) if low_hz <= hz < high_hz]
    return [
        sum(kl2(a.mean[i, k], a.variance[i, k], b.mean[j, k], b.variance[j, k]) for k in bands)
        for i in range(len(a.mean))
        for j in range(len(b.mean))
    ]


@pytest.fixture(scope="module")
def pieces():
    sounds = np.concatenate([piece("drums-0"), piece("organ-0")]), piece("plucked-1")
    return [paper.piece(GaussianExtractor().push(sound)) for sound in sounds]


def test_the_matrix_holds_kl2_between_the_seconds_of_the_first_twenty(pieces):
    matrix = paper.local_similarity_matrix(*pieces)
    assert matrix.shape == (20, 14)
    assert matrix.ravel() == pytest.approx(plain_matrix(*pieces))


def test_the_four_distances(pieces):
    found = paper.distances(*pieces)
    assert found.md == pytest.approx(mean(sorted(plain_matrix(*pieces))[:3]))
    assert found.mdhf == pytest.approx(mean(sorted(plain_matrix(*pieces, 1000, 4000))[:3]))
    assert found.mdlf == pytest.approx(mean(sorted(plain_matrix(*pieces, 0, 1000))[:3]))
    assert found.sd == pytest.approx(mean(plain_matrix(*pieces)))
