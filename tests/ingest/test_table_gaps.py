import numpy as np
import polars as pl
import pytest
from gaps import missed_rows
from support import columns

from ranni_ingest import import_files


@pytest.mark.parametrize("share", [0, 0.1, 0.63])
def test_steps_that_a_tables_times_skip_become_flagged_rows(share, capsys):
    rng = np.random.default_rng(0)
    missed = missed_rows(rng, 400, share, 1) if share else np.zeros(400, bool)
    time_s = (np.arange(400) + rng.uniform(0, 0.1, 400)) / 9
    table = pl.DataFrame(columns(0, 400) | {"time_s": time_s})
    table.filter(~missed).write_csv("t.csv")
    revision = import_files("t.csv", "d")
    steps = revision.polars().collect()
    assert steps["flags"].list.contains("missed_step").to_list() == missed.tolist()
    assert steps.filter(~missed)["boss_anim_id"].equals(table.filter(~missed)["boss_anim_id"])
    assert steps["damage_taken"].is_null().to_list() == [*missed[1:], False]
    assert revision.arrow("episodes")["step_hz"][0].as_py() == pytest.approx(9, abs=0.02)
    assert (f"{missed.sum()} of 400 steps" in capsys.readouterr().err) == bool(share)
