import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import BIN, add, refused, run

import ranni_datasets as api
from ranni_datasets.splits import fold_of
from ranni_models.twin.record import simulated_episodes
from ranni_rl import Run, evaluate, predict

SMALL_OPTIONS = "--total-timesteps 1200000 --set save_freq=2"


@pytest.fixture(autouse=True)
def with_the_dataset(simulated, workspace):
    shutil.copytree(simulated.store.workspace, workspace, dirs_exist_ok=True)


def same_run(folder, other):
    files = ("policy.safetensors", "metrics.jsonl")
    return all(
        (Path(folder) / name).read_bytes() == (other.folder / name).read_bytes() for name in files
    )


def test_the_policy_beats_the_baselines_on_unseen_episodes(dodge_run, simulated, browser_page):
    verdict = run(f"rl eval '{dodge_run.folder}' --no-world --json")
    ids = simulated.arrow("episodes")["episode_id"].to_pylist()
    assert verdict["real"]["episodes"] == sum(fold_of(id) == 0 for id in ids)
    assert verdict["simulated"]
    for name in ("never", "random", "every_7th_step"):
        for side in ("real", "twin"):
            assert (
                verdict[side]["hits_per_1000"] < verdict["baselines"][name][side]["hits_per_1000"]
            )
    assert verdict["twin"]["presses_per_1000"] < 70
    browser_page.goto((dodge_run.folder / "report.html").as_uri())
    assert browser_page.inner_text("h1") == "Run <b>first"
    assert browser_page.locator("figure", has_text="Entropy").locator("canvas").is_visible()
    conclusion = browser_page.inner_text("section")
    assert "On simulated recordings, this policy is better than 'never dodge'" in conclusion
    assert verdict["by_attack"][0]["label"] in conclusion
    assert "SIMULATED" in browser_page.inner_text("body")


def test_episodes_that_it_trained_on_are_never_judged(dodge_run):
    seen = list(dodge_run.card.provenance.fitted_episodes)
    api.filter_episodes("sim", f"episode_id in {seen}", into="seen")
    assert "used in training" in refused(f"rl eval '{dodge_run.folder}' --dataset seen")
    add("human", 1)
    assert "known press probability" in refused(f"rl eval '{dodge_run.folder}' --dataset human")


def test_a_prediction_covers_every_row_and_uses_nothing_later(dodge_run):
    # Its own play. On random play it asks again and again for each roll that does not come.
    (played,) = simulated_episodes(dodge_run.twin, dodge_run.policy, 1, seed=0)
    steps = api.add_episodes("own", [played], message="").polars().collect()
    kept = ["boss_anim_id", "hero_anim_id", "dist_to_boss", "dodge", "damage_taken"]

    def predictions(name, rows):
        columns = {column: rows[column].to_numpy() for column in kept}
        episode = api.build_episode(
            columns, source="test", source_name="", boss="margit", step_hz=9
        )
        return predict(dodge_run, api.add_episodes(name, [episode], message=""))["p_dodge"]

    whole = predictions("whole", steps)
    assert 20 < whole.sum() < 100
    assert (whole != steps["dodge"]).sum() <= 2  # Rounding may tip an even choice.
    for last in (whole > 0).arg_true()[:3]:
        at_last = pl.col("step") == last
        changed = steps.head(last + 1).with_columns(
            dodge=pl.col("dodge") ^ at_last, damage_taken=pl.col("damage_taken") + 99 * at_last
        )
        assert predictions(f"cut{last}", changed).equals(whole.head(last + 1))
    add(
        "sim",
        1,
        steps=300,
        changes={"boss_anim_id": np.full(300, 9), "dist_to_boss": np.full(300, np.nan)},
    )
    run(f"rl predict '{dodge_run.folder}' --dataset sim --out p.parquet")
    written = pl.read_parquet("p.parquet")
    assert (written.columns, len(written)) == (["episode_id", "step", "p_dodge"], 150 * 1024 + 300)
    assert written["p_dodge"].is_between(0, 1).all()
    add("fast", 1, step_hz=16)
    assert "16 steps a second" in refused(f"rl predict '{dodge_run.folder}' --dataset fast --out p")


@pytest.mark.slow
def test_a_run_stopped_and_then_killed_resumes_to_the_same_bytes(dodge_run):
    metrics = Path("run/metrics.jsonl")
    for stop, rollouts in ((signal.SIGINT, 5), (signal.SIGKILL, 15)):
        command = [BIN / "rl", *f"train --dataset sim --out run {SMALL_OPTIONS}".split()]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while not metrics.exists() or metrics.read_text().count("\n") < rollouts:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
        assert "unfinished" in refused("rl eval run")
    run("rl train --out run")
    assert same_run("run", dodge_run)


@pytest.mark.slow
def test_a_colleague_with_only_the_catalog_trains_the_same_policy(
    dodge_run, hub, tmp_path, monkeypatch
):
    api.push("sim", "team/sim")
    (tmp_path / "colleague").mkdir()
    shutil.copy("catalog.yaml", tmp_path / "colleague")
    monkeypatch.chdir(tmp_path / "colleague")
    run(f"rl train --dataset sim --out run {SMALL_OPTIONS} --track")
    assert same_run("run", dodge_run)
    (tracked,) = Path("run/wandb").glob("offline-run-*/*.wandb")
    assert b"hits_per_1000" in tracked.read_bytes()


def test_a_folder_in_use_is_never_overwritten(dodge_run):
    assert "seed 42, not 0" in refused(f"rl train --out '{dodge_run.folder}' --seed 0")
    add("sim", 1)
    assert "new folder" in refused(f"rl train --dataset sim --out '{dodge_run.folder}'")
    assert "other files" in refused("rl train --dataset sim --out .")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("learning_rat: 1e-3", "", "did you mean learning_rate"),
        ("gamma: 2", "", "gamma"),
        ("gamma: 0.9\ngamma: 0.8", "", "duplicate key"),
        ("- gamma", "", "key: value"),
        ("seed: !!python/object/apply:os.getpid []", "", "not valid YAML"),
        ("", "--set num_minibatches=7", "must divide"),
        ("", "--set gamma", "KEY=VALUE"),
        ("", "--task fly", "task"),
    ],
)
def test_a_bad_config_names_its_fault(text, options, cause):
    Path("c.yaml").write_text(text)
    assert cause in refused(f"rl train --dataset sim --out run --config c.yaml {options}")


@pytest.mark.slow
def test_cross_validation_judges_each_episode_by_the_run_that_never_saw_it(quick_twin, monkeypatch):
    monkeypatch.setattr("ranni_models.evaluation.judge.TWIN_EPISODES", 64)
    Path("c.yaml").write_text("total_timesteps: 2e4\nnum_envs: 63\nhidden_sizes: [8]\nseed: 5")
    run("rl train --dataset sim --out run --config c.yaml --seed 0 --set test_fold=2")
    assert json.loads(Path("run/run.json").read_text())["config"]["seed"] == 0
    verdict = evaluate("run", cross_validate=True, world_model=False)
    assert (verdict.folds, verdict.real.episodes) == (5, 150)
    for fold in (0, 1, 3, 4):
        fitted = Run.open(f"run/folds/{fold}").card.provenance.fitted_episodes
        assert {fold_of(id) for id in fitted} == set(range(5)) - {fold}


def test_a_folder_that_is_no_run_is_told_for_what_it_is(dodge_run, shipped_twin, workspace):
    shipped_twin.save(workspace / "twin")
    (workspace / "duel/fitness-1").mkdir(parents=True)
    assert "models eval twin" in refused("rl eval twin")
    assert "rl replay" in refused("rl eval duel")
    assert "folder of runs" in refused(f"rl eval {dodge_run.folder.parent}")
    assert "rl eval" in refused(f"models eval '{dodge_run.folder}'")
