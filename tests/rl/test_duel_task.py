"""The duel as a PPO task."""

from pathlib import Path

import jax
import numpy as np
import pytest
from support import refused, run

from ranni_models.artifacts.checkpoint import save_tree
from ranni_rl import TrainConfig
from ranni_rl.duel.arena import reset_duel
from ranni_rl.duel.rules import Rules
from ranni_rl.ppo.distributions import MultiBernoulli
from ranni_rl.ppo.network import ActorCritic
from ranni_rl.runs.files import CARD, POLICY, REPORT
from ranni_rl.runs.run import RunCard
from ranni_rl.tasks.duel import REWARD_DEALT, REWARD_TAKEN, DuelEnvironment, DuelEnvState


def test_a_kill_and_a_fall_terminate_and_the_limit_truncates():
    rules = Rules.parse({"margit.health": 5, "max_ticks": 1}, "rules")
    env, buttons = DuelEnvironment(rules, "tarnished"), np.array(rules.buttons("tarnished"))

    def step(y, button):
        duel = reset_duel(rules, np.float32([600, y, 0, 600, y, 0]))
        return env.step(None, DuelEnvState(duel, 0, np.uint32(0)), buttons == button, 0)[1]

    kill, fall, draw = step(600, "attack"), step(152, "left"), step(600, "turn_left")
    assert [(x.terminated, x.truncated) for x in (kill, fall, draw)] == [(1, 0), (1, 0), (0, 1)]
    rewards = [float(x.reward) for x in (kill, fall, draw)]
    assert rewards == pytest.approx([REWARD_DEALT, REWARD_TAKEN, 0], abs=0.02)


def test_the_tarnisheds_step_lasts_until_it_can_act_again():
    rules = Rules()
    env, buttons = DuelEnvironment(rules, "tarnished"), np.array(rules.buttons("tarnished"))
    start = DuelEnvState(reset_duel(rules, np.float32([600, 600, 0, 700, 600, 0])), 0, np.uint32(0))
    presses = buttons == np.array([["turn_left"], ["attack"], ["dodge"]])
    after, steps = jax.jit(jax.vmap(lambda press: env.step(None, start, press, 0)))(presses)
    assert after.duel.ticks.tolist() == [1, 11, 26]
    assert steps.reward[1] == pytest.approx(REWARD_DEALT * 5 / 300, abs=1e-5)


def test_eval_sets_a_policy_that_presses_nothing_beside_the_baselines(monkeypatch):
    monkeypatch.setattr("ranni_rl.tasks.duel.SCORED_GAMES", 24)
    config = TrainConfig.parse({"task": "duel", "duel_side": "margit", "hidden_sizes": [4]}, "test")
    env = DuelEnvironment(config.duel_rules, config.duel_side)
    network = ActorCritic(MultiBernoulli(len(env.rules.buttons(env.side))), config, 0)
    shapes = jax.eval_shape(
        lambda key: network.init_params(key, env.observe(env.reset(key))),
        jax.random.key(0),
    )
    RunCard(provenance=None, config=config).save(Path("run", CARD))
    save_tree(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes), Path("run", POLICY))
    idle = run("rl eval run --json")["opponents"]["idle"]
    assert (idle["win_rate"], idle["draw_rate"]) == (0, 1) and idle["baselines"]["chase"] > 0.9
    assert idle["interval"] == pytest.approx([0, 0.138], abs=1e-3)  # scipy's Wilson interval
    assert "Margit in 72 games" in Path("run", REPORT).read_text()
    assert "duel_side" in refused("rl train --task duel --set duel_side=radahn --out other")
