import numpy as np
import pyarrow as pa
import pytest
from support import episode, refused, run

import ranni_datasets as api


def flags_of(changes, steps=60):
    rows = episode(1, steps, changes).steps["flags"].to_pylist()
    return {step: flags for step, flags in enumerate(rows) if flags}


def test_bad_reads_are_flagged_and_real_changes_are_not():
    hp = np.repeat([4174.0, 3000, 1500, 0], [20, 20, 19, 1])
    distance = np.repeat([2.0, 11], 30)
    anim = np.repeat([2003000.0, 41000, 2003001], 20)
    changes = {"boss_hp": hp, "dist_to_boss": distance, "boss_anim_id": anim}
    assert flags_of(changes) == {}
    hp[7], distance[9], anim[11] = 256, 40, 27100
    assert flags_of(changes) == {
        7: ["wrong_target_hp"],
        9: ["distance_spike"],
        11: ["wrong_target_anim"],
    }


@pytest.mark.parametrize(
    ("column", "values", "fault"),
    [
        ("step", pa.array(range(59, -1, -1), pa.int32()), "count up"),
        ("hero_hp_frac", pa.array([2.0] * 60, pa.float32()), "hero_hp_frac is outside"),
        ("time_s", pa.array(-np.arange(60.0) + 60), "backwards"),
        ("step", pa.array(range(60), pa.int64()), "columns and types"),
    ],
)
def test_bad_rows_are_damage_even_with_a_good_hash(column, values, fault):
    good = episode(1)
    steps = good.steps.set_column(good.steps.schema.get_field_index(column), column, values)
    api.add_episodes("d", [good._replace(steps=steps)], message="")
    assert fault in refused("datasets check --dataset d")


def test_flags_alone_are_reported_and_pass():
    api.add_episodes(
        "d", [episode(1), episode(2, 300, {"boss_anim_id": np.full(300, 7)})], message=""
    )
    (suspect,) = run("datasets check --dataset d --json")["suspects"]
    assert (suspect["source_name"], suspect["left_out"]) == ("e2", True)
    assert "did not start" in run("datasets check --dataset d")


def test_all_the_known_dirt_in_the_real_episodes_is_found(margit):
    audit = api.check(margit)
    assert [x.source_name for x in audit.suspects[:2]] == ["episode_0196.npz", "episode_0081.npz"]
    assert audit.flags["wrong_target_hp"] == 21
    assert audit.flagged_steps < 0.02 * audit.steps
    dirt = "boss_hp < 4000 or boss_anim_id // 1000000 <> 2 or dist_to_boss > 38 or reward = -100"
    assert api.query(f"from steps where len(flags) = 0 and ({dirt})", margit) == []
