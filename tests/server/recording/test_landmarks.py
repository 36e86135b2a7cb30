import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from humdinger.server.recording.fingerprint import ROW_PEAKS
from humdinger.server.recording.landmarks import Table, build_tables, postings_of, strongest_landmarks
from humdinger.server.segment import Segment


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(2, 3000))
def test_the_table_gives_exactly_the_frames_of_a_key(row_count):
    rng = np.random.default_rng(row_count)
    rows = rng.integers(2**15, size=(row_count, ROW_PEAKS), dtype=np.uint16)
    segment = Segment.pack([{"peaks": rows}], build_tables)
    table = Table.of(segment)
    keys, frames = np.divmod(strongest_landmarks(segment.column("peaks"), 32), 2**32)
    asked = np.concatenate([rng.choice(keys, 20), rng.integers(2**20, size=20), [0, 2**20 - 1]]).astype(np.int32)
    for key, start, end in zip(asked, *postings_of(table, asked), strict=True):
        assert list(table.postings[start:end] % 2**table.frame_bits) == sorted(frames[keys == key])
