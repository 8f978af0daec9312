"""What `rl train` does with a folder that is not as it left it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import refused, run

from ranni_rl import Run, train
from ranni_rl.runs.random_check import RandomCheck

# Two rollouts, which teach nothing.
TINY = {"total_timesteps": 256, "num_envs": 8, "num_steps": 16, "learning_rate": 1e-6}
OPTIONS = " ".join(f"--set {key}={value}" for key, value in TINY.items())


@pytest.fixture(autouse=True)
def copied_run(simulated, dodge_run, workspace):
    shutil.copytree(simulated.store.workspace, workspace, dirs_exist_ok=True)
    shutil.copytree(dodge_run.folder, "run")


def test_what_a_run_left_is_never_credited_to_a_new_config():
    Path("run/run.json").unlink()
    policy = Path("run/policy.safetensors").read_bytes()
    assert "--force" in refused("rl train --dataset sim --out run --seed 1")
    assert Path("run/policy.safetensors").read_bytes() == policy
    for left in ("checkpoint.safetensors", "twin/x", "world/x", "folds/1/run.json"):
        folder = Path(f"left-{Path(left).parts[0]}")
        (folder / left).parent.mkdir(parents=True)
        (folder / left).touch()
        (folder / ".lock").touch()
        assert "--force" in refused(f"rl train --dataset sim --out {folder}")


def test_force_spares_its_own_inputs_and_folders_that_hold_no_run():
    assert "would be lost" in refused("rl train --init run --out run --force")
    assert "no effect" in refused("rl train --dataset sim --out run --force --set win_reward=1")
    assert Run.open("run").finished
    Path("mine/twin").mkdir(parents=True)
    assert "other files" in refused("rl train --dataset sim --out mine --force")


@pytest.mark.slow
def test_force_starts_afresh_and_damaged_weights_are_trained_again(quick_twin):
    Path("run/notes.txt").write_text("mine")
    Path("run/folds/1").mkdir(parents=True)
    result = run(f"rl train --dataset sim --out run --force {OPTIONS} --json")
    assert (result["timesteps"], result["better_than_random"]) == (256, False)
    assert "no better than random play" in result["warnings"][0]
    assert Path("run/notes.txt").read_text() == "mine" and not Path("run/folds").exists()

    policy = Path("run/policy.safetensors")
    whole = policy.read_bytes()
    policy.write_bytes(whole[:-100])
    Path("run/checkpoint.safetensors").write_bytes(whole[:100])
    assert "rl train --out run" in refused("rl predict run --dataset sim --out p.parquet")
    assert "no better than random play" in run("rl train --out run")
    assert policy.read_bytes() == whole


def test_a_finished_run_needs_no_metrics_and_a_good_one_gets_no_warning():
    Path("run/metrics.jsonl").unlink()
    result = run("rl train --out run --json")
    assert (result["better_than_random"], result["warnings"]) == (True, [])


def test_a_run_stored_with_an_idle_key_resumes_and_passes_its_config_on(monkeypatch, capsys):
    card = json.loads(Path("run/run.json").read_text())
    card["config"]["damage_penalty"] = -5
    Path("run/run.json").write_text(json.dumps(card))
    run("rl train --out run --set damage_penalty=-5")
    monkeypatch.setattr("ranni_rl.runs.train._create", lambda *_: Run.open("run"))
    train("sim", "other", Run.open("run").card.config)
    assert "damage_penalty has no effect" in capsys.readouterr().err


def test_a_lead_that_chance_explains_is_not_called_better():
    random = np.array([20.0, 24.0] * 8)  # The difference of two such means has an error of 0.73.
    for lead, better in ((-5, False), (1, False), (2, True)):
        assert RandomCheck.of("hits", random - lead, random, lower_is_better=True).better == better
        assert RandomCheck.of("wins", random + lead, random).better == better
