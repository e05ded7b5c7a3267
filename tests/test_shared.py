"""Buffers that reach a worker through shared memory."""

import pickle
import random

from hypothesis import given
from hypothesis import strategies as st

from cxr_screen.runtime.shared import Buffer


def as_a_worker_gets_it(buffer):
    return bytes(pickle.loads(pickle.dumps(buffer, protocol=5)))


@given(st.lists(st.integers(0, 700_000), max_size=6), st.integers(0, 2_000_000))
def test_a_buffer_holds_exactly_what_was_added(sizes, kept):
    pieces, buffer = [random.Random(size).randbytes(size) for size in sizes], Buffer()
    for piece in pieces:
        buffer.extend(piece)
    assert as_a_worker_gets_it(buffer) == b"".join(pieces)
    buffer.truncate(kept)
    assert (as_a_worker_gets_it(buffer), len(buffer)) == (
        b"".join(pieces)[:kept],
        len(bytes(buffer)),
    )


def test_more_buffers_than_slots_never_share_and_slots_come_back():
    for _ in range(2):
        buffers = [Buffer(bytes([n]) * (600_000 + n)) for n in range(40)]
        for n, buffer in enumerate(buffers):
            assert as_a_worker_gets_it(buffer) == bytes([n]) * (600_000 + n)
        assert len(pickle.dumps(buffers[0], protocol=5)) < 1000
        del buffers, buffer
