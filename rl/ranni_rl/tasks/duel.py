"""The duel for PPO: one side learns against the scripted opponents."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.observations.encoder import Observation
from ranni_rl.duel.arena import Duel, begin, is_over, result, tick, varied_start
from ranni_rl.duel.observations import sense
from ranni_rl.duel.players import SCRIPTS, as_press, choose, scripted
from ranni_rl.duel.rules import Rules, Side, foe_of
from ranni_rl.duel.scores import BASELINES, SCORED_GAMES, Standing
from ranni_rl.ppo.distributions import MultiBernoulli
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.ppo.learner import Ppo
from ranni_rl.ppo.network import ActorCritic
from ranni_rl.runs.random_check import EPISODES, RandomCheck
from ranni_rl.runs.registry import Connection
from ranni_rl.runs.report import write_report
from ranni_rl.runs.run import Run
from ranni_rl.xla import KEEP_BARRIERS

REWARD_DEALT, REWARD_TAKEN = 10.0, -3.0  # for all of a fighter's health
REWARD_PER_PIXEL_CLOSER = 0.002


class Bout(NamedTuple):
    duel: Duel
    script: Array  # the opponent's place in SCRIPTS
    seed: Array


class DuelEnvironment:
    """Each game draws its start and its opponent. A step is one tick."""

    token_count = 0

    def __init__(self, rules: Rules, side: Side) -> None:
        self.rules, self.head = rules, MultiBernoulli(len(rules.buttons(side)))
        self.side: Side = side
        self._foes = jax.device_put(scripted(rules, foe_of(side)))

    def reset(self, key: Array) -> Bout:
        *start, script, seed = jax.random.uniform(key, (8,))
        duel = begin(self.rules, varied_start(self.rules, jnp.stack(start)))
        return Bout(
            duel, (script * len(SCRIPTS)).astype(jnp.int32), (seed * 2.0**31).astype(jnp.uint32)
        )

    def observe(self, state: Bout) -> Observation:
        features = jnp.stack(sense(self.rules, state.duel, self.side), axis=-1)
        return Observation(features, jnp.zeros((*features.shape[:-1], 0), jnp.int32))

    def step(
        self, key: Array, state: Bout, action: Array, progress: Array
    ) -> tuple[Bout, TimeStep]:
        before, after = state.duel, self.advance(state, as_press(action))
        outcome, over = result(after.duel, self.side), is_over(self.rules, after.duel)
        reward = self._worth(after.duel) - self._worth(before)
        events = {"wins": outcome > 0, "losses": outcome < 0}
        return after, TimeStep(reward, outcome != 0, over & (outcome == 0), events)

    def advance(self, state: Bout, press: Array) -> Bout:
        foe = self._foes.take(state.script)
        answer = choose(self.rules, state.duel, foe_of(self.side), foe, state.seed)
        presses = (press, answer) if self.side == "tarnished" else (answer, press)
        return state._replace(duel=tick(self.rules, state.duel, *presses))

    def _worth(self, duel: Duel) -> Array:
        """Rewards are changes in this. A fall takes all health, so it never pays."""
        lost, foe_lost = (
            1 - duel.fighter(side).health / self.rules.body(side).health
            for side in (self.side, foe_of(self.side))
        )
        closer = REWARD_PER_PIXEL_CLOSER * duel.fighter(self.side).approached
        return REWARD_DEALT * foe_lost + REWARD_TAKEN * lost + closer


@contextmanager
def open_ppo(run: Run, connection: Connection) -> Iterator[Ppo]:
    config = run.card.config
    yield Ppo(DuelEnvironment(config.duel_rules, config.duel_side), config)


def describe(metrics: dict[str, float]) -> str:
    wins = metrics["wins_per_1000"] / max(metrics["episodes_per_1000"], 1e-9)
    return f"wins {wins:.0%} of its games"


def assess(run: Run, seed: int) -> Standing:
    """The opponents are those that it trained against. The starts and their luck are new."""
    own, baselines = _play(run, seed, SCORED_GAMES, BASELINES)
    standing = Standing.of(run.card.config.duel_side, own, baselines)
    write_report(run, [standing.section()])
    return standing


def check_against_random(run: Run) -> RandomCheck:
    own, baselines = _play(run, 0, EPISODES, ["random"])
    return RandomCheck.of("wins per game against the scripts", own > 0, baselines["random"] > 0)


def _play(
    run: Run, seed: int, games: int, baselines: Sequence[str]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The results of the policy, and of those scripts in its place."""
    config = run.card.config
    env = DuelEnvironment(config.duel_rules, config.duel_side)
    network = ActorCritic(config, env.head, env.token_count)
    weights = run.weights(
        network, jax.eval_shape(lambda key: env.observe(env.reset(key)), jax.random.key(0))
    )
    scripts = jax.device_put(scripted(env.rules, env.side))

    def press(bouts: Bout, player: Array) -> Array:
        logits = network.step(weights, env.observe(bouts))[0]
        script = scripts.take(jnp.full_like(bouts.script, player))
        baseline = choose(env.rules, bouts.duel, env.side, script, bouts.seed)
        return jnp.where(player < 0, as_press(env.head.mode(logits).T), baseline)

    play = jax.jit(partial(_results, env, press, games), compiler_options=KEEP_BARRIERS)
    scripts_results = {name: np.asarray(play(seed, SCRIPTS.index(name))) for name in baselines}
    return np.asarray(play(seed, -1)), scripts_results


def _results(
    env: DuelEnvironment, press: Callable, games: int, seed: Array, player: Array
) -> Array:
    """As [script, game]."""
    scripts = jnp.arange(len(SCRIPTS)).repeat(games)
    bouts = jax.vmap(env.reset)(jax.random.split(jax.random.key(seed), len(scripts)))
    bouts = jax.lax.while_loop(
        lambda bouts: ~is_over(env.rules, bouts.duel).all(),
        lambda bouts: env.advance(bouts, press(bouts, player)),
        bouts._replace(script=scripts),
    )
    return result(bouts.duel, env.side).reshape(len(SCRIPTS), -1)
