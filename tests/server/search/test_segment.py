import re
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from humdinger.server.search.segment import Segment

SMAPS = Path("/proc/self/smaps")
RECORD = np.dtype([("time", "<f4"), ("level", "u1")])


@given(st.lists(st.integers(0, 70), min_size=1, max_size=5))
def test_tracks_come_back_as_they_were_saved(tmp_path_factory, lengths):
    rng = np.random.default_rng(0)
    tracks = [
        {"scores": rng.random((3, length)).T, "records": np.frombuffer(rng.bytes(10 * length), RECORD)}
        for length in lengths
    ]
    file = tmp_path_factory.mktemp("segment") / "a.segment"
    Segment.pack(tracks, lambda segment: {"sums": segment.column("scores").sum(axis=1)}).save(file)
    segment = Segment.open(file)
    assert len(segment) == len(tracks) and len(segment.table("sums")) == sum(lengths)
    for slot, track in enumerate(tracks):
        for name, array in segment.track(slot).items():
            assert (array.dtype, array.shape) == (track[name].dtype, track[name].shape)
            assert array.tobytes() == track[name].tobytes()
            assert array.flags.aligned and not array.flags.writeable


@pytest.mark.skipif(sys.platform != "linux", reason="reads the mapping's flags from /proc")
def test_only_scattered_arrays_are_not_read_ahead(tmp_path):
    file, rows = tmp_path / "segment", np.arange(2**17)
    Segment.pack([{"sparse": rows, "swept": rows, "empty": rows[:0]}], lambda segment: {}).save(file)
    segment = Segment.open(file, ["column.sparse", "column.empty"])
    regions = re.findall(rf"{re.escape(str(file))}\nSize: +(\d+) kB.*?VmFlags:([^\n]*)", SMAPS.read_text(), re.DOTALL)
    assert sum(int(size_kb) for size_kb, flags in regions if "rr" in flags.split()) == pytest.approx(1024, abs=130)
    assert np.array_equal(segment.column("sparse"), rows)
