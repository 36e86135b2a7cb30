import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from humdinger.server.kernels import simd


@numba.njit
def operations(values, amount):
    out, vector = simd.aligned_zeros(3 * simd.LANES, np.int16), simd.load(values, 1)
    simd.prefetch(values, 10**9)
    simd.store(out, 0, simd.widen(simd.add(vector, simd.broadcast(amount))))
    simd.store(out, simd.LANES, simd.widen(simd.subtract(vector, simd.broadcast(amount))))
    simd.store(out, 2 * simd.LANES, simd.widen(simd.maximum(vector, simd.broadcast(amount))))
    return out


@given(arrays(np.int8, simd.LANES + 1), st.integers(-128, 127))
def test_vectors_saturate_where_numpy_would_wrap(values, amount):
    wide, out = values[1:].astype(int), operations(values, np.int8(amount))
    assert out.tolist() == np.concatenate([wide + amount, wide - amount, wide.clip(amount)]).clip(-128, 127).tolist()
    assert out.ctypes.data % simd.CACHE_LINE_BYTES == 0
