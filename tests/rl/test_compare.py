"""`rl compare`."""

import shutil
from pathlib import Path

import pytest
from support import refused, run

import ranni_rl
from ranni_datasets.splits import fold_of
from ranni_rl.runs.run import RunCard


def copy_of(original, name, saw=(), **settings):
    shutil.copytree(original.folder / "twin", Path(name, "twin"))
    shutil.copy(original.folder / "policy.safetensors", name)
    fitted = (*original.provenance.fitted_episodes, *saw)
    changes = {
        "provenance": original.provenance.model_copy(update={"fitted_episodes": fitted}),
        "config": original.config.changed(settings),
    }
    RunCard(**dict(original.card) | changes).save(Path(name, "run.json"))
    return name


@pytest.mark.slow
def test_a_worse_policy_is_told_apart_and_an_equal_one_is_not(dodge_run, simulated):
    unseen = [id for id in simulated.clean_ids(include_simulated=True) if fold_of(id) == 0]
    same = copy_of(dodge_run, "same", saw=unseen[:3], gamma=0.5)
    idle = dodge_run.with_policy(lambda _: {"dodge": 0})
    found = ranni_rl.compare([dodge_run, same, idle], simulated)
    first, equal, worse = found.runs
    assert found.episodes == len(unseen) - 3 and found.simulated
    assert first.difference_interval is None and first.config == {"policy": "PPO", "gamma": 0.9}
    assert equal.difference == 0 and equal.difference_is_real is False
    assert worse.difference_interval[0] > 0
    # Random play covers these two fully, so neither estimate can be marked unreliable.
    covered = ranni_rl.compare([dodge_run.with_policy(lambda _: {"dodge": 0.1}), idle], simulated)
    assert covered.runs[1].difference_is_real and "more often" in covered.conclusions[0]
    # These recordings came from a twin, so play in their twin is nearly the truth.
    assert worse.difference_interval[0] < worse.twin.difference < worse.difference_interval[1]
    assert worse.difference == pytest.approx(worse.hits_per_1000 - first.hits_per_1000)


def test_without_their_dataset_the_twin_judges_a_folder_of_runs(dodge_run, untrained_run):
    for seed in (1, 2):
        copy_of(dodge_run, f"many/seed-{seed}", seed=seed)
    found = run("rl compare many --json")
    assert [x["config"] for x in found["runs"]] == [{"seed": 1}, {"seed": 2}]
    low, high = found["runs"][1]["difference_interval"]
    assert found["dataset"] is None and -0.01 < low < 0 < high < 0.01  # the same luck for both
    assert "NOT the game" in run("rl compare many")
    assert "no dataset" in refused("rl compare many --dataset missing")
    assert "two or more" in refused("rl compare many/seed-1")
    assert "one task" in refused(f"rl compare many {untrained_run(task='move').folder.as_posix()}")


@pytest.mark.slow
def test_fights_are_compared_by_wins_too():
    twin = ranni_rl.open_twin(task="fight", character="recorded")
    idle, blind = (
        twin.with_policy(lambda _, x=x: {"move_forward": 1, "attack": x}) for x in (0, 0.3)
    )
    first, second = ranni_rl.compare([idle, blind]).runs
    own = twin.score(blind.policy, 256, 0)
    assert first.twin_win_rate.value == 0
    assert second.twin_win_rate.difference == pytest.approx(own["win_rate"])
    assert second.hits_per_1000 == pytest.approx(own["hits_per_1000"])
