import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from humdinger.server.search import melody
from humdinger.server.search.melody import confidence
from humdinger.server.search.melody.contour import trace
from humdinger.server.search.melody.states import SCORE_PER_NAT, unpacked
from tests.server.search.melody.tunes import hummed, tune

CLEAREST_NATS = unpacked(melody.analyse_notes(tune(0)))["scores"].max() / SCORE_PER_NAT


@given(st.floats(0.3, 14), st.floats(0, CLEAREST_NATS), st.integers(1, 1_000_000))
@example(14, CLEAREST_NATS, 1)
@example(0.3, CLEAREST_NATS, 1_000_000)
def test_the_fitted_weights_never_prefer_a_lower_score(seconds, clarity_nats, track_count):
    contour = trace(hummed(tune(0), 0, seconds))
    scores_nats = np.linspace(2, -1, 30) * len(contour)
    assert (np.diff(confidence.log_odds(contour, scores_nats, clarity_nats, track_count)) < 0).all()
