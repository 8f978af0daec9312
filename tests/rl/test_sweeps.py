"""Sweeps, and Weights & Biases."""

import json
from pathlib import Path

import pytest
from support import refused, run
from udp_support import quick_compiling as quick_compiling

import ranni_rl
from ranni_rl.ppo.learner import Ppo

TINY = "--total-timesteps 1024 --set num_envs=32 --set num_steps=16 --set hidden_sizes=[8]"


@pytest.mark.slow
def test_a_sweep_compiles_once_and_trains_what_single_runs_would(monkeypatch):
    traces, iterate = [], Ppo._iterate_shard
    monkeypatch.setattr(Ppo, "_iterate_shard", lambda *x: traces.append(1) or iterate(*x))
    over = "--over learning_rate=1e-4,0.02 --over hit_penalty=0,-5"
    line = f"rl sweep --twin shipped --out s {over} --seeds 2 {TINY} --json"
    found = run(line)
    assert len(traces) == 1
    assert [len(x["runs"]) for x in found["settings"]] == [2] * 4
    last = found["settings"][-1]
    assert last["runs"][1] == str(Path("s/learning_rate=0.02,hit_penalty=-5/seed-43"))
    scores = [ranni_rl.Run.open(x).random_check.policy for x in last["runs"]]
    assert last["score"] == pytest.approx(sum(scores) / 2)
    assert run(line) == found and len(traces) == 1

    alone = "--set learning_rate=0.02 --set hit_penalty=-5 --seed 43"
    run(f"rl train --twin shipped --out alone {alone} {TINY}")
    swept, single = (ranni_rl.Run.open(x).metrics() for x in (last["runs"][1], "alone"))
    assert swept == [pytest.approx(row, rel=1e-3, abs=1e-5) for row in single]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--over gamma=0.9,7", "gamma: Input should be less"),
        ("--over gama=0.9", "did you mean gamma"),
        ("--over gamma", "KEY=A,B"),
        ("--over gamma=", "a list of values"),
        ("--over gamma=0.9,0.90", "twice"),
        ("--over gamma=0.9 --over gamma=0.8", "twice"),
        ("--over gamma=0.9 --set gamma=0.8", "both set and swept"),
        ("--over seed=1,2", "--seeds"),
        ("--over win_reward=0,1", "no effect"),
        ("--over gamma=0.9 --wandb-group g", "need --track"),
    ],
)
def test_a_faulty_sweep_trains_nothing(options, cause):
    assert cause in refused(f"rl sweep --twin shipped --out s {options}")
    assert not Path("s").exists()


@pytest.mark.slow
def test_weights_and_biases_gets_the_names_and_the_verdict(monkeypatch):
    wandb, started = pytest.importorskip("wandb"), []
    finish = wandb.Run.__exit__

    def noting(self, *error):
        started.append((self.id, self.project, self.entity, self.group, dict(self.summary)))
        return finish(self, *error)

    monkeypatch.setattr(wandb.Run, "__exit__", noting)
    names = "--track --wandb-project p --wandb-entity e --wandb-group g"
    run(f"rl train --twin shipped --out r {TINY} {names}")
    verdict = run("rl eval r --track --json")
    trained, judged = started
    assert trained[:4] == judged[:4] == (json.loads(Path("r/wandb.json").read_text())["id"], *"peg")
    assert judged[4]["verdict/twin/hits_per_1000"] == verdict["twin"]["hits_per_1000"]
