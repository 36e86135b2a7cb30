"""Fit the level of chance_level in the recording search's confidence on `room`, cross-validated by track.

The power of the library's size comes from `room_scale`.
"""

import numpy as np

from humdinger.server.search.recording.confidence import WEIGHTS
from humdinger.shared.decoding import decode_whole
from tests.benchmarks import room_tools as tools
from tests.benchmarks.data import arguments, labelled_queries
from tests.benchmarks.room_scale import confidences, loss, report, trials

FOLDS = 5


def fitted(rows):
    """The weights with the likeliest level of chance_level."""
    tried = (np.array([WEIGHTS[0], chance_level, *WEIGHTS[2:]]) for chance_level in np.arange(0.8, 1.1, 0.01))
    return min(tried, key=lambda weights: loss(weights, rows))


def main():
    folder = arguments(__doc__).parse_args().data / "room"
    clips = sorted((folder / "library").iterdir())
    segment = tools.pack(tools.peaks_of(decode_whole(clip)) for clip in clips)
    labelled = labelled_queries(folder)
    queries = [(decode_whole(row["query"]), set(map(str, row["track"])), there) for row in labelled for there in (0, 1)]
    rows = trials(lambda without: [tools.shelf(segment, map(str, clips), without)], queries)
    _, tracks = np.unique([str(min(row["track"])) for row in labelled], return_inverse=True)
    folds, sure = tracks[rows[:, 0].astype(int) // 2] % FOLDS, np.zeros(len(rows))
    for fold in range(FOLDS):
        sure[folds == fold] = confidences(rows[folds == fold], fitted(rows[folds != fold]))
    print("weights", fitted(rows).round(3))
    report("cross-validated", rows, sure)
    for name, there in (("present", 1), ("removed", 0)):
        wrong = (sure >= tools.MATCH) & (rows[:, 4] == 0)
        shares = [wrong[(rows[:, 5] == there) & (rows[:, 1] == seconds)].mean() for seconds in tools.SECONDS]
        print(f"wrong with the right tracks {name}: {tools.percents([shares])}")


if __name__ == "__main__":
    main()
