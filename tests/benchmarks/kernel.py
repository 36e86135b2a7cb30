"""The first pass against dtaidistance's C warping, in cells a second on one core. The tunes are random."""

import time

import numpy as np
from dtaidistance import dtw

from humdinger.server import threads
from humdinger.server.melody.contour import trace
from humdinger.server.melody.states import CLASSES
from humdinger.server.melody.viterbi import COARSE_STATES, Lattice, Viterbi
from tests.server.melody.tunes import hummed, shelf, tune


def best_s(work):
    times_s = []
    for _ in range(7):
        began_s = time.process_time()
        work()
        times_s.append(time.process_time() - began_s)
    return min(times_s)


def main():
    threads.CORES = 1
    lattice, contour = Lattice([shelf(range(1500))]), trace(hummed(tune(0))).pooled(COARSE_STATES)
    states = int(lattice.starts[-1])
    reference = np.random.default_rng(0).standard_normal(states)
    peer = states * len(contour) / best_s(lambda: dtw.distance_fast(contour.midi, reference, use_pruning=False))
    print(f"dtaidistance: {peer / 1e9:.2f} G cells/s")
    for name, steps_at_once in (("a file", len(contour)), ("live, a step at a time", 1)):

        def search(steps_at_once=steps_at_once):
            viterbi = Viterbi(lattice)
            for step in range(0, len(contour), steps_at_once):
                viterbi.advance(contour[step : step + steps_at_once])

        ours = states * len(contour) * CLASSES / best_s(search)
        print(f"ours, {name}: {ours / 1e9:.1f} G cells/s, {ours / peer:.0f} times")


if __name__ == "__main__":
    main()
