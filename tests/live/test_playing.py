"""Policies against the stand-in, on its virtual clock."""

import shutil

import polars as pl
import pytest
from support import refused, run

from ranni_datasets import open_dataset
from ranni_datasets.selection import all_episodes
from ranni_models.episodes import training_episodes
from ranni_rl import Faults, Run, StandIn, assess, train

# Strong enough that a short training wins. It is no character of the game.
INVENTED_STRONG_CHARACTER = {"hp": 2100, "stamina": 170, "attack_damage": [220, 340]}


@pytest.fixture(autouse=True)
def with_the_dataset(simulated, workspace):
    shutil.copytree(simulated.store.workspace, workspace, dirs_exist_ok=True)


def test_play_finds_a_faster_game_and_its_steps_feed_the_next_twin(dodge_run, monkeypatch):
    monkeypatch.setattr("ranni_rl.live.calibration.WANTED_MOVES", 10)
    with StandIn(clock="virtual", faults=Faults(hidden_speed=1.15)) as game:
        options = "--steps 200 --explore 0.02 --seed 0 --json"
        result = run(f"rl play '{dodge_run.folder}' --host {game.host} {options}")
        assert not game.machine.keys_down
    assert result["timing"]["step_hz"] == pytest.approx(9 * 1.15, rel=0.05)
    steps = open_dataset("sim-live").polars().filter(pl.col("flags").list.len() == 0).collect()
    assert set(steps["dodge_prob"]) == {0.02, 0.98}
    assert steps.filter(dodge_prob=0.98)["dodge"].mean() > 0.7
    run("datasets merge sim-live --dataset sim")
    assert set(all_episodes(open_dataset("sim-live")).ids) < set(
        training_episodes("sim", None, None).ids
    )


@pytest.mark.slow
def test_live_training_starts_from_a_run_uses_shapers_and_records_every_step(dodge_run, quick_twin):
    options = "--set num_steps=32 --set correct_timing=false --set episode_steps=40"
    options += " --set dodge_window_reward=1 --total-timesteps 96"
    with StandIn(clock="virtual") as game:
        line = f"rl train --host {game.host} --dataset sim --init '{dodge_run.folder}'"
        last = run(f"{line} --out tuned {options} --json")
        assert not game.machine.keys_down
    assert (last["timesteps"], "window_shaping_per_1000" in last) == (96, True)
    assert last["entropy"] < 0.2  # An untrained policy has 0.33.
    steps = open_dataset("sim-live").polars().collect()
    assert len(steps) >= 90
    assert steps["reward"].min() < 0 == steps["reward"].max()
    assert Run.open("tuned").finished
    assert "--host" in refused("rl train --dataset sim --out other --record d")


@pytest.mark.slow
def test_a_fighter_beats_the_scripts_in_the_twin_and_hurts_the_stand_ins_boss(quick_twin):
    fighter = train(
        "sim",
        "fight",
        {
            "task": "fight",
            "total_timesteps": 1_000_000,
            "character": INVENTED_STRONG_CHARACTER,
            "ent_coef": 0.01,
            "damage_reward": 30,
        },
    )
    verdict = assess(fighter)
    assert (
        verdict.twin["damage_taken_interval"][1]
        < verdict.baselines["attack_blindly"]["damage_taken"]
    )
    assert verdict.twin["win_rate_interval"][0] > 0.8
    assert "NOT the game" in (fighter.folder / "report.html").read_text()
    assert {x.basis for x in verdict.parameters} == {"assumed"}
    with StandIn(clock="virtual") as game:
        run(f"rl play fight --host {game.host} --steps 200 --no-correct-timing --dataset p")
    assert open_dataset("p").arrow("episodes")["hits_dealt"][0].as_py() > 0
