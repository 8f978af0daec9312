"""A policy beside random key presses, in its twin."""

from typing import Any

import numpy as np

from ranni_datasets.game.profile import USUAL_DODGE_PROB
from ranni_models.observations.groups import FORWARD, KEYS
from ranni_models.observations.raw import Policy
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.twin.sim.dodge import simulate
from ranni_models.twin.sim.params import twin_params
from ranni_models.twin.sim.rollout import play_fights
from ranni_rl.runs.random_check import EPISODES, RandomCheck
from ranni_rl.runs.run import Run
from ranni_rl.tasks.boss.policy import TASK_KEYS
from ranni_rl.tasks.boss.twin_scores import MAX_FIGHT_S, MOVE_STEPS

_HITS = "hits per 1,000 steps in the twin"


def check_against_random(run: Run) -> RandomCheck:
    task = run.card.config.task
    if task == "dodge":
        twin, policies = twin_params(run.twin), (run.policy, scripted(USUAL_DODGE_PROB))
        hits = (simulate(twin, x, EPISODES, 0).damage_taken > 0 for x in policies)
        return RandomCheck.of(_HITS, *(1000 * x.mean(axis=1) for x in hits), lower_is_better=True)
    chances = np.float32(USUAL_DODGE_PROB) * np.isin(range(len(KEYS)), TASK_KEYS[task])
    chances[FORWARD] = 1 - USUAL_DODGE_PROB
    pilots = run.pilot, Policy(_press_at_random, chances, ())
    if task == "move":
        return RandomCheck.of(_HITS, *(_hit_rates(run, x) for x in pilots), lower_is_better=True)
    measure = "of the boss's HP taken in a fight in the twin"
    return RandomCheck.of(measure, *(_boss_hp_taken(run, x) for x in pilots))


def _press_at_random(chances: Any, memory: tuple, scene: Any) -> tuple[tuple, Any]:
    return memory, chances


def _hit_rates(run: Run, pilot: Policy) -> np.ndarray:
    chunks = play_fights(run.fight_params, pilot, EPISODES, 0, MOVE_STEPS, refund=True)
    hits = sum(((rows.exchange.damage_taken > 0) & rows.live).sum(axis=1) for rows, _ in chunks)
    return 1000 * np.asarray(hits) / MOVE_STEPS


def _boss_hp_taken(run: Run, pilot: Policy) -> np.ndarray:
    """As a share. Wins would not tell a good policy from a bad one where both seldom win."""
    limit = round(MAX_FIGHT_S * run.twin.step_hz)
    *_, (_, end) = play_fights(run.fight_params, pilot, EPISODES, 0, limit, refund=False)
    return 1 - np.asarray(end.boss_hp) / run.fight_params.boss_hp
