"""The duel for PPO: one side learns against the scripted opponents."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from ranni_datasets.util.settings import Needs
from ranni_models.nn.observation import Observation
from ranni_models.runtime import prepare_jax
from ranni_models.xla import KEEP_BARRIERS
from ranni_rl.duel.arena import Duel, is_over, reset_duel, result, step_duel, varied_start
from ranni_rl.duel.observations import observe_duel
from ranni_rl.duel.players import SCRIPTS, as_press, choose, scripted
from ranni_rl.duel.rules import FIXED_START_KEYS, Rules, Side, foe_of
from ranni_rl.duel.scores import BASELINES, SCORED_GAMES, SideScore
from ranni_rl.ppo.distributions import MultiBernoulli
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.ppo.learner import Ppo
from ranni_rl.ppo.network import ActorCritic
from ranni_rl.runs.config import TrainConfig
from ranni_rl.runs.random_check import EPISODES, RandomCheck
from ranni_rl.runs.report import write_report
from ranni_rl.runs.run import Connection, Run

REWARD_DEALT, REWARD_TAKEN = 10.0, -3.0  # for all of a fighter's health
REWARD_PER_PIXEL_CLOSER = 0.002


class DuelConfig(TrainConfig):
    NEEDS = (
        *TrainConfig.NEEDS,
        Needs(
            "duel_rules.dagger.*",
            "duel_rules.margit_throws",
            lambda x: x.config.duel_rules.margit_throws,
        ),
        Needs(
            f"duel_rules.{FIXED_START_KEYS}",
            "fixed starts, which only `rl evolve` has",
            lambda x: x.config.duel_rules.needs_other_starts,
        ),
    )

    duel_side: Side = Field(default="tarnished", description="Who learns the duel")
    duel_rules: Rules = Field(default=Rules(), description="Changes to the duel's rules")

    @classmethod
    def presets(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        if settings.get("live"):
            raise ValueError("the duel has no live game, so leave out --host")
        return {
            "task": "duel",
            "total_timesteps": 40_000_000 if settings.get("duel_side") == "margit" else 8_000_000,
            "learning_rate": 3e-3,
            "gamma": 0.98,
            "gae_lambda": 0.9,
            "ent_coef": 0.003,
            "initial_key_prob": 0.3,
        }


class DuelEnvState(NamedTuple):
    duel: Duel
    script: Array  # the opponent's index in SCRIPTS
    seed: Array


class DuelEnvironment:
    """Each game draws its start and its opponent.

    The Tarnished's step lasts until it can act again. With a step for each tick, the discount
    would reach only five swings ahead, and most presses would fall inside one and do nothing.
    Margit's step is one tick: when his swings cost no time, he stands and swings, and waits.
    """

    def __init__(self, rules: Rules, side: Side) -> None:
        self.rules = rules
        self.side: Side = side
        self._foes = jax.device_put(scripted(rules, foe_of(side)))

    def reset(self, key: Array) -> DuelEnvState:
        *start, script, seed = jax.random.uniform(key, (8,))
        duel = reset_duel(self.rules, varied_start(self.rules, jnp.stack(start)))
        return DuelEnvState(
            duel, (script * len(SCRIPTS)).astype(jnp.int32), (seed * 2.0**31).astype(jnp.uint32)
        )

    def observe(self, state: DuelEnvState) -> Observation:
        return Observation.of(
            duel=jnp.stack(observe_duel(self.rules, state.duel, self.side), axis=-1)
        )

    def step(
        self, key: Array, state: DuelEnvState, action: Array, progress: Array
    ) -> tuple[DuelEnvState, TimeStep]:
        before, after = state.duel, self.advance(state, as_press(action))
        if self.side == "tarnished":
            wait = partial(self.advance, press=jnp.int32(0))
            after = jax.lax.while_loop(self._is_locked, wait, after)
        outcome, over = result(after.duel, self.side), is_over(self.rules, after.duel)
        reward = self._potential(after.duel) - self._potential(before)
        events = {"wins": outcome > 0, "losses": outcome < 0}
        return after, TimeStep(reward, outcome != 0, over & (outcome == 0), events)

    def advance(self, state: DuelEnvState, press: Array) -> DuelEnvState:
        """One tick."""
        foe = self._foes.take(state.script)
        foe_press = choose(self.rules, state.duel, foe_of(self.side), foe, state.seed)
        presses = (press, foe_press) if self.side == "tarnished" else (foe_press, press)
        return state._replace(duel=step_duel(self.rules, state.duel, *presses))

    def _is_locked(self, state: DuelEnvState) -> Array:
        return (state.duel.fighter(self.side).lock_ticks > 0) & ~is_over(self.rules, state.duel)

    def _potential(self, duel: Duel) -> Array:
        """The potential whose changes are the rewards. A fall costs all health."""
        lost, foe_lost = (
            1 - duel.fighter(side).health / self.rules.body(side).health
            for side in (self.side, foe_of(self.side))
        )
        closer = REWARD_PER_PIXEL_CLOSER * duel.fighter(self.side).approached
        return REWARD_DEALT * foe_lost + REWARD_TAKEN * lost + closer


class DuelTask(Run[DuelConfig]):
    CONFIG = DuelConfig

    @cached_property
    def environment(self) -> DuelEnvironment:
        return DuelEnvironment(self.config.duel_rules, self.config.duel_side)

    @cached_property
    def network(self) -> ActorCritic:
        buttons = self.config.duel_rules.buttons(self.config.duel_side)
        return ActorCritic(MultiBernoulli(len(buttons)), self.config, token_count=0)

    def open_learner(self, connection: Connection) -> AbstractContextManager[Ppo]:
        prepare_jax()
        return nullcontext(Ppo(self.environment, self.network, self.config))

    def describe(self, metrics: dict[str, float]) -> str:
        wins = metrics["wins_per_1000"] / max(metrics["episodes_per_1000"], 1e-9)
        return f"wins {wins:.0%} of its games"

    def assess(self, seed: int) -> SideScore:
        """The opponents are those that it trained against. The starts and their seeds are new."""
        score = SideScore.of(self.config.duel_side, *self._play(seed, SCORED_GAMES, BASELINES))
        write_report(self, [score.section()])
        return score

    def check_against_random(self) -> RandomCheck:
        own, baselines = self._play(0, EPISODES, ["random"])
        return RandomCheck.of("wins per game against the scripts", own > 0, baselines["random"] > 0)

    def _play(
        self, seed: int, games: int, baselines: Sequence[str]
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The results of the policy, and of those scripts in its place."""
        env = self.environment
        observation = jax.eval_shape(lambda key: env.observe(env.reset(key)), jax.random.key(0))
        params = self.load_params(self.network, observation)
        results = partial(_results, env, self.network, params, games)
        play = jax.jit(results, compiler_options=KEEP_BARRIERS)
        by_script = {name: np.asarray(play(seed, SCRIPTS.index(name))) for name in baselines}
        return np.asarray(play(seed, -1)), by_script


def _results(
    env: DuelEnvironment, network: ActorCritic, params: Any, games: int, seed: Array, player: Array
) -> Array:
    """As [opponent, game]. `player` is an index of SCRIPTS, or -1 for the network."""
    opponents = jnp.arange(len(SCRIPTS)).repeat(games)
    script = jax.device_put(scripted(env.rules, env.side)).take(jnp.full_like(opponents, player))

    def step(loop: tuple[DuelEnvState, tuple]) -> tuple[DuelEnvState, tuple]:
        states, first = loop[0], jnp.zeros(len(opponents), bool)
        logits, _, carry = network.step(params, env.observe(states), loop[1], first)
        scripts_press = choose(env.rules, states.duel, env.side, script, states.seed)
        press = jnp.where(player < 0, as_press(network.distribution.mode(logits).T), scripts_press)
        return env.advance(states, press), carry

    starts = jax.vmap(env.reset)(jax.random.split(jax.random.key(seed), len(opponents)))
    ends, _ = jax.lax.while_loop(
        lambda loop: ~is_over(env.rules, loop[0].duel).all(),
        step,
        (starts._replace(script=opponents), network.initial_carry(len(opponents))),
    )
    return result(ends.duel, env.side).reshape(len(SCRIPTS), -1)
