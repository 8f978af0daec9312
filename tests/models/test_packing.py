from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ranni_models.nn import packing


@given(st.lists(st.integers(1, 30), min_size=1, max_size=12))
def test_a_packed_batch_holds_each_row_once_and_whole_episodes(lengths):
    step = np.concatenate([np.arange(length) for length in lengths])
    packed = packing.pack_episodes(step)
    assert packed.unpack(packed.rows).tolist() == list(range(len(step)))
    assert packed.first[0].all()


@pytest.mark.parametrize("lengths", [[1], [700], [5] * 64, [*range(1, 90), 3, 1]])
def test_chunks_agree_with_a_loop_over_episodes(lengths, monkeypatch):
    monkeypatch.setattr(packing, "CHUNK_ROWS", 256)
    episodes = [np.random.default_rng(n).integers(9, size=n, dtype=np.int32) for n in lengths]
    step, zero = np.concatenate([np.arange(n) for n in lengths]), np.int32(0)
    advance = jax.jit(partial(packing.scan_episodes, lambda total, x: (total + x,) * 2, zero))
    initial_state = partial(packing.broadcast_batch, zero)
    totals = packing.run_chunks(advance, initial_state, step, np.concatenate(episodes))
    assert totals.tolist() == [total for values in episodes for total in values.cumsum()]
