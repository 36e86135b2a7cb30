"""The first pass against dtaidistance's DTW in C, in cells a second on one core. The tunes are random."""

import argparse
import time

import numpy as np
from dtaidistance import dtw

from humdinger.server.kernels.parallel import ParallelMap
from humdinger.server.search.melody.contour import trace
from humdinger.server.search.melody.corpus import MelodyCorpus
from humdinger.server.search.melody.sketch import SEMITONES, SKETCH_STATES
from humdinger.server.search.melody.viterbi import leading_passages
from tests.server.search.melody.tunes import hummed, shelf, tune


def best_s(work):
    times_s = []
    for _ in range(7):
        began_s = time.process_time()
        work()
        times_s.append(time.process_time() - began_s)
    return min(times_s)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    tunes, contour = shelf(range(5000)), trace(hummed(tune(0)))
    corpus, steps = MelodyCorpus([tunes]), contour.pooled(SKETCH_STATES).midi
    reference = np.random.default_rng(0).standard_normal(len(tunes.segment.column("states")) // SKETCH_STATES)
    cells = len(reference) * len(steps)
    peer = cells / best_s(lambda: dtw.distance_fast(steps, reference, use_pruning=False))
    ours = cells * SEMITONES / best_s(lambda: leading_passages(corpus, contour, 500, ParallelMap(1)))
    print(f"G cells/s: dtaidistance {peer / 1e9:.2f}, ours {ours / 1e9:.1f}, which is {ours / peer:.0f} times")


if __name__ == "__main__":
    main()
