"""A step rate that cannot be right gets a message, and never a crash or a result."""

import numpy as np
import polars as pl
import pytest
from support import invoke, refused, write_npz

import ranni_datasets as api
from ranni_datasets.selection import all_episodes
from ranni_features.runs import FIGHT_COLUMNS

COMMANDS = [
    *(f"features {x}" for x in ("moves", "openings", "coach", "windows", "windows --method hits")),
    *(f"models train {kind} --out m" for kind in ("twin", "world", "rudder")),
    "rl train --out r",
]


def store_at(step_hz, simulated, repeats=1):
    """Play at 9 steps a second, with each row repeated, and stored under another rate."""
    columns = [*FIGHT_COLUMNS, "dodge_prob"]
    steps = all_episodes(simulated).sample(12_000).steps(columns).select("episode_id", *columns)
    steps = steps[np.arange(len(steps)).repeat(repeats)]
    details = {"source": "test", "source_name": "", "boss": "margit", "step_hz": step_hz}
    episodes = [
        api.build_episode({x.name: x.to_numpy() for x in rows.cast(pl.Float64)}, **details)
        for rows in steps.partition_by("episode_id", include_key=False)
    ]
    api.add_episodes("d", episodes, message="")


@pytest.mark.parametrize("step_hz", [0.001, 0.11, 1.9, 60, 1000])
def test_features_and_fits_name_the_step_rate_as_the_cause(step_hz, simulated):
    store_at(step_hz, simulated)
    for command in COMMANDS:
        message = refused(f"{command} --dataset d")
        assert f"{step_hz:g} steps a second" in message and "--step-hz" in message, command


@pytest.mark.parametrize(("step_hz", "repeats"), [(2, 1), (29, 1), (63, 7)])
def test_features_work_at_the_ends_of_what_is_accepted(step_hz, repeats, simulated):
    store_at(step_hz, simulated, repeats)
    for command in COMMANDS[:5]:
        result = invoke(f"{command} --dataset d")()
        assert result.exit_code == 0 and "2003000" in result.stdout, command


@pytest.mark.parametrize("command", ["import a.npz", "record"])
def test_seconds_a_step_are_not_taken_for_steps_a_second(command):
    write_npz("a.npz", 0)
    assert "pass --step-hz 9.09" in refused(f"ingest {command} --dataset d --step-hz 0.11")
    assert api.list_datasets() == []
