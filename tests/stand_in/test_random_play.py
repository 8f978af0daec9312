"""Random play through the client resembles the real episodes. benchmarks/stand_in.py does more."""

import numpy as np
import pytest
from random_play_figures import figures

from ranni_ingest import record
from ranni_rl import StandIn


@pytest.mark.slow
def test_the_main_figures_are_near_the_real_ones():
    with StandIn(clock="virtual") as game:
        played = record("d", game.setup(), policy="random", steps=15_000, seed=0)
    found = {name: x[0] for name, x in figures(played.revision.polars().collect(), 1).items()}
    # The figures are those of all 180 real episodes. The bounds allow for only 350 hits here.
    assert found["hits per 1,000"] == pytest.approx(23.0, rel=0.15)
    assert found["never-dodge hits per 1,000"] == pytest.approx(34.3, rel=0.15)
    ratios = [found[f"press-lag ratio {lag}"] for lag in range(10)]
    assert np.mean(ratios[2:6]) == pytest.approx(0.315, abs=0.12)
    assert np.mean(ratios[:2] + ratios[6:]) == pytest.approx(0.89, abs=0.2)
    assert found["combo after a timed roll"] < found["combo otherwise"]
    assert found["early repeats of 2003024"] == found["early repeats of 2003009"] == 0
