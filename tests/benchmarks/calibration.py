"""The melody search's confidence, cross-validated by singer (by song for the simulated hums).

The largest libraries are those of `collection`, which are mostly synthetic.
"""

import numpy as np

from humdinger.server.session.verdict import MATCH
from humdinger.server.training.melody_confidence import ABSENT_WEIGHT, fit, gather, probabilities
from tests.benchmarks.collection import collection, collection_arguments

FOLDS = 4


def report(trials):
    leaders = np.zeros(len(trials))
    folds = np.array([trial.group % FOLDS for trial in trials])
    for fold in range(FOLDS):
        weights = fit([trial for trial in trials if trial.group % FOLDS != fold])
        held_out = [trial for trial in trials if trial.group % FOLDS == fold]
        leaders[folds == fold] = probabilities(held_out, weights)[:, :-1].max(axis=1)
    conditions, whole = (
        np.array([trial.condition for trial in trials]),
        np.array([trial.whole for trial in trials]),
    )
    right, absent = (
        np.array([trial.right == 0 for trial in trials]),
        np.array([trial.right is None for trial in trials]),
    )
    matched, shares = leaders >= MATCH, np.where(absent, ABSENT_WEIGHT, 1)
    print("whole queries:           match is right | right leader gets match | match when absent || all: says, is")
    for condition in sorted(set(conditions)):
        here = conditions == condition
        rates = [
            right[here & whole & matched & ~absent],
            matched[here & whole & right],
            matched[here & whole & absent],
        ]
        means = [np.average(values[here], weights=shares[here]) for values in (leaders, right)]
        print(
            f"{condition:24}",
            *(f"{100 * rate.mean():8.1f} of {len(rate):3}" if len(rate) else " " * 15 for rate in rates),
            *(f"{mean:6.2f}" for mean in means),
        )
    for low, high in ((0, 0.15), (0.15, 0.5), (0.5, 0.9), (0.9, 0.99), (0.99, 1.01)):
        here = (leaders >= low) & (leaders < high)
        stated, true = (np.average(values[here], weights=shares[here]) for values in (leaders, right))
        print(f"confidence from {low:4}: says {stated:.3f}, is {true:.3f} ({here.sum()} trials)")


def main():
    options = collection_arguments(__doc__).parse_args()
    collections = [collection(options, size) for size in (2000, 20_000)]
    report(list(gather(options.data, collections, options.cache, np.random.default_rng(0))))


if __name__ == "__main__":
    main()
