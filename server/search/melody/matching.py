"""One phrase against the library: a cascade, in which each pass looks more closely at what the one before has left."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import cast

import numpy as np

from humdinger.server.kernels.parallel import ParallelMap
from humdinger.server.search.interface import SegmentView
from humdinger.server.search.melody.alignment import FINE, ROUGH, aligned
from humdinger.server.search.melody.contour import Contour
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.sketch import build_tables
from humdinger.server.search.melody.viterbi import leading_passages
from humdinger.server.search.segment import Arrays, Segment
from humdinger.shared.features.framing import Records

_FEWEST_ROUGH = 1000
_ROUGH_PER_ROOT_CELL = 2.5  # The right passage sinks in a larger library, but the fine pass asks more of it too.
_FINE = 200
_FINE_PER_TRACK = 3
_FOLLOWED = 40


def match(corpus: MelodyCorpus, contour: Contour, parallel: ParallelMap | None = None) -> Records:
    """The best `PASSAGE` of each leading track, best first."""
    parallel = parallel or ParallelMap()
    cells = sum(int(segment.table("cell_bounds")[-1]) for segment in corpus.segments)
    count = max(_FEWEST_ROUGH, round(_ROUGH_PER_ROOT_CELL * math.sqrt(cells)))
    passages = aligned(corpus, contour, leading_passages(corpus, contour, count, parallel), ROUGH, parallel)
    passages = _first_few(corpus, passages, _FINE_PER_TRACK)
    return _first_few(corpus, aligned(corpus, contour, passages, FINE, parallel), 1)


def match_among(melodies: Sequence[Arrays], contour: Contour) -> Records:
    """The one best `PASSAGE` of a few stored melodies. Its track is the place of its melody among them."""
    shelf = SegmentView(Segment.pack(melodies, build_tables), [""] * len(melodies))
    return cast(Records, match(MelodyCorpus([shelf]), contour)[0])


def follow(corpus: MelodyCorpus, contour: Contour, passages: Records, matched_steps: int) -> Records:
    """The leaders that `match` gave for the first steps of this contour, taken on to its end."""
    passages = passages[:_FOLLOWED].copy()
    passages["end_state"] += np.rint(passages["tempo"] * (len(contour) - matched_steps)).astype(np.int64)
    return aligned(corpus, contour, passages, FINE, ParallelMap(1))


def _first_few(corpus: MelodyCorpus, passages: Records, per_track: int) -> Records:
    seen: Counter[str] = Counter()
    kept = []
    for index, track_id in enumerate(corpus.ids_of(passages)):
        seen[track_id] += 1
        if seen[track_id] <= per_track:
            kept.append(index)
        if len(kept) == _FINE:
            break
    return np.asarray(passages[kept])
