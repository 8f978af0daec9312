"""`rl simulate`, and the verdict on a policy's own play."""

import jax.numpy as jnp
import polars as pl
import pytest
from support import refused, run

from ranni_datasets import open_dataset
from ranni_models.evaluation.diagnosis import CAUSES
from ranni_models.evaluation.holdout import NoHoldoutError
from ranni_rl import assess, evaluate, open_twin, simulate


@pytest.fixture(autouse=True)
def few_episodes(monkeypatch):
    monkeypatch.setattr("ranni_models.evaluation.judge.TWIN_EPISODES", 64)
    monkeypatch.setattr("ranni_rl.tasks.fight.JUDGED_FIGHTS", 4)


def test_its_own_play_is_stored_and_then_counted(dodge_run):
    line = f"rl simulate '{dodge_run.folder}' --dataset own --episodes 6 --json"
    stored = run(line)
    assert (stored["episodes"], stored["steps"]) == (6, 6 * 1024)
    assert run(line) == stored
    assert set(open_dataset("own").polars("episodes").collect()["source"]) == {"simulated"}
    query = "select boss_anim_id, count(*) n from steps where damage_taken > 0 group by 1"
    hits = {
        x["boss_anim_id"]: 1000 * x["n"] / stored["steps"]
        for x in run(f"datasets sql '{query}' --dataset own --json")
    }

    verdict = run(f"rl eval '{dodge_run.folder}' --dataset own --json")
    assert (verdict["method"], verdict["simulated"]) == ("own_play", True)
    assert verdict["real"]["hits_per_1000"] == pytest.approx(sum(hits.values()))
    counted = {x["boss_anim_id"]: x["hits_per_1000"] for x in verdict["own_play_by_attack"]}
    assert counted == pytest.approx(hits)
    assert verdict["baselines"]["never"]["real"]["hits_per_1000"] is None
    attacks, in_twin = verdict["by_attack"], verdict["twin"]["hits_per_1000"]
    assert sum(x["hits_per_1000"] for x in attacks) == pytest.approx(in_twin)
    assert sum(x[cause] for x in attacks for cause in CAUSES) == pytest.approx(in_twin)

    with pytest.raises(NoHoldoutError):  # It agrees on every step but the presses.
        evaluate(dodge_run.with_policy(lambda _: {"dodge": 0}), "own")
    assert "never change" in refused(line.replace("own", "own@abc", 1))


@pytest.mark.slow
def test_a_fight_is_stored_to_its_end_and_its_hits_have_attacks():
    fighter = open_twin(task="fight").with_policy(
        lambda _: {"move_forward": jnp.float32(1), "attack": jnp.float32(0.3)}
    )
    revision = simulate(fighter, "fights", episodes=3)
    assert revision.polars("episodes").collect()["outcome"].to_list() == ["died"] * 3
    for steps in revision.polars().collect().partition_by("episode_id"):
        assert steps["terminated"].arg_true().to_list() == [len(steps) - 1]
        assert steps["damage_taken"].sum() >= steps["hero_hp"][0] > steps["hero_hp"][-1] > 0
        assert steps.select(pl.col("actions").list.contains("attack").any()).item()
    verdict = assess(fighter)
    hits = sum(x.hits_per_1000 for x in verdict.by_attack)
    assert hits == pytest.approx(verdict.twin["hits_per_1000"])
    assert hits > 0
