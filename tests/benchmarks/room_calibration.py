"""The recording search's confidence on `room`, with its chance level cross-validated by track."""

import numpy as np

from humdinger.server.training.recording_confidence import SECONDS, confidences, fit, room_trials
from tests.benchmarks import room_tools as tools
from tests.benchmarks.data import arguments, labelled_queries
from tests.benchmarks.room_scale import report

FOLDS = 5


def main():
    data = arguments(__doc__).parse_args().data
    rows = room_trials(data)
    _, tracks = np.unique([str(min(row["track"])) for row in labelled_queries(data / "room")], return_inverse=True)
    folds, sure = tracks[rows["query"] // 2] % FOLDS, np.zeros(len(rows))
    for fold in range(FOLDS):
        sure[folds == fold] = confidences(rows[folds == fold], fit(rows[folds != fold]))
    print(fit(rows))
    report("cross-validated", rows, sure)
    wrong = (sure >= tools.MATCH) & ~rows["right"]
    for name, present in (("present", True), ("removed", False)):
        shares = [wrong[(rows["present"] == present) & (rows["seconds"] == seconds)].mean() for seconds in SECONDS]
        print(f"wrong with the right tracks {name}: {tools.percents([shares])}")


if __name__ == "__main__":
    main()
