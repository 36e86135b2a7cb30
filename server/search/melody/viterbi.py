"""The recurrence of the learned left-right HMM, which both the search and the training use.

    best[t, u] = dot(hum[t], track[u]) + max(
        best[t - 1, u] - stay_cost[t],
        best[t - 1, v] - the skip costs of the states between v and u, for any v < u,
        best[t - 1, v] - jump_cost[t], for any v)

A path may begin and end anywhere, as in subsequence dynamic time warping. Staying carries a pause or a held note,
skipping a hurried bar or a rest that was left out, and jumping a restart. Talk gets vectors of almost no length.
"""

import numpy as np
from numpy.typing import NDArray

from humdinger.server.kernels.compiled import kernel
from humdinger.server.search.melody.embedding import DIMENSIONS, HumEmbedding
from humdinger.shared.features.framing import Floats

LANES = 32
"""So many passages are aligned side by side, in one vector."""
STAY, ADVANCE, JUMP = range(3)

_NEVER = np.float32(-1e9)


@kernel
def forward(hum: HumEmbedding, passages: Floats, best: Floats) -> Floats:
    """Each passage's score. `passages` is (states, `DIMENSIONS` + 1, `LANES`): vectors, and then skip costs.

    `best` is (steps, states, `LANES`), and is filled for `backtrace`.
    """
    steps, states = len(hum.vectors), len(passages)
    for state in range(states):
        vectors = passages[state].reshape(-1)
        for step in range(steps):
            vector, out = hum.vectors[step], best[step, state]
            for lane in range(len(out)):
                even = odd = np.float32(0)
                for axis in range(0, DIMENSIONS, 2):
                    even += vector[axis] * vectors[np.uint64(axis * LANES + lane)]
                    odd += vector[axis + 1] * vectors[np.uint64((axis + 1) * LANES + lane)]
                out[lane] = even + odd
    top, carried, jumped = np.full(LANES, _NEVER), np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    for state in range(states):
        for lane in range(len(top)):
            top[lane] = max(top[lane], best[0, state, lane])
    for step in range(1, steps):
        stay_cost = hum.stay_costs[step]
        for lane in range(len(top)):
            jumped[lane], top[lane], carried[lane] = top[lane] - hum.jump_costs[step], _NEVER, _NEVER
        for state in range(states):
            before, now, skip_costs = best[step - 1, state], best[step, state], passages[state, DIMENSIONS]
            for lane in range(len(now)):
                now[lane] += max(before[lane] - stay_cost, carried[lane], jumped[lane])
                carried[lane] = max(before[lane], carried[lane] - skip_costs[lane])
                top[lane] = max(top[lane], now[lane])
    return top


@kernel
def backtrace(hum: HumEmbedding, passages: Floats, best: Floats, lane: int) -> NDArray[np.int64]:
    """(steps, 2): the state of each step on one passage's best path, and `STAY`, `ADVANCE` or `JUMP` for its move."""
    steps = len(hum.vectors)
    path = np.full((steps, 2), ADVANCE)
    state = int(best[steps - 1, :, lane].argmax())
    for step in range(steps - 1, 0, -1):
        before = best[step - 1, :, lane]
        origin = int(before.argmax())
        score, move, skipped = before[origin] - hum.jump_costs[step], JUMP, np.float32(0)
        if before[state] - hum.stay_costs[step] >= score:
            origin, score, move = state, before[state] - hum.stay_costs[step], STAY
        for earlier in range(state - 1, -1, -1):
            if before[earlier] - skipped > score:
                origin, score, move = earlier, before[earlier] - skipped, ADVANCE
            skipped += passages[earlier, DIMENSIONS, lane]
        path[step, 0], path[step, 1], state = state, move, origin
    path[0, 0] = state
    return path
