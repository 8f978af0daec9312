from functools import partial

import jax
import numpy as np
import pytest

from ranni_models.nn import packing as lanes


@pytest.mark.parametrize("lengths", [[1], [700], [5] * 64, [*range(1, 90), 3, 1]])
def test_tiles_agree_with_a_loop_over_episodes(lengths, monkeypatch):
    monkeypatch.setattr(lanes, "TILE_ROWS", 256)
    episodes = [np.random.default_rng(n).integers(9, size=n, dtype=np.int32) for n in lengths]
    step, zero = np.concatenate([np.arange(n) for n in lengths]), np.int32(0)
    advance = jax.jit(partial(lanes.scan_episodes, lambda total, x: (total + x,) * 2, zero))
    blank = partial(lanes.in_each_lane, zero)
    totals = lanes.run_tiles(advance, blank, step, np.concatenate(episodes))
    assert totals.tolist() == [total for values in episodes for total in values.cumsum()]
