import numpy as np
import pytest

from humdinger.server.search.melody.confidence import Evidence
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.matching import Fit
from humdinger.server.search.melody.windows import windows_of
from tests.server.search.melody.tunes import hummed, tune, view


@pytest.fixture(scope="module")
def probabilities():
    corpus, (window,) = MelodyCorpus([view(range(10))]), windows_of(hummed(tune(0)))

    def of(*windows, vectors=10_000, is_music=False):
        """From the log odds of the first tracks in each window."""
        evidence = Evidence()
        for odds in windows:
            evidence = evidence.including(
                window, [Fit(track, 0, each, None) for track, each in enumerate(odds)], corpus
            )
        return list(evidence.probabilities(vectors, is_music).values())

    return of


@pytest.mark.parametrize("is_music", [False, True])
@pytest.mark.parametrize("vectors", [10, 200_000_000])
def test_the_fitted_weights_never_prefer_lower_odds(probabilities, vectors, is_music):
    assert (np.diff(probabilities(np.linspace(12, -12, 10), vectors=vectors, is_music=is_music)) < 0).all()


def test_the_same_fit_means_less_in_a_larger_library_and_for_music(probabilities):
    (usual,) = probabilities([-1])
    assert probabilities([-1], vectors=20_000_000)[0] < usual and probabilities([-1], is_music=True)[0] < usual


def test_a_second_window_that_fits_adds_to_the_first(probabilities):
    assert probabilities([0], [-0.1])[0] > probabilities([0], [-20])[0]


def test_several_versions_that_fit_well_are_sure_together(probabilities):
    assert sum(probabilities([7, 6.5, 6, 6, -6, -7, -7])[:4]) > 0.9
