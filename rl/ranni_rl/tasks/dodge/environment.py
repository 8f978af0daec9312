"""The dodge-only task in the twin: forward is held, HP is refilled, and one key is chosen."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ranni_datasets.game.profile import USUAL_DODGE_PROB, USUAL_EPISODE_STEPS
from ranni_models.observations.encoder import (
    Memory,
    Observation,
    blank_memory,
    build_tables,
    encode,
    remember,
    token_count,
)
from ranni_models.twin.sim.dodge import (
    DodgeState,
    StepNoise,
    observe_dodge,
    reset_dodge,
    step_dodge,
)
from ranni_models.twin.sim.params import twin_params
from ranni_models.twin.tables import Twin
from ranni_rl.ppo.distributions import MultiBernoulli
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.rewards import Events
from ranni_rl.runs.config import TrainConfig

START_EPISODES = 32


class DodgeEnvState(NamedTuple):
    fight: DodgeState
    memory: Memory
    steps: Array


class DodgeEnvironment:
    """Episodes are short, and each starts at some moment of random play.

    A good policy is seldom staggered or caught in a badly timed roll, so from its own play it
    would never learn to recover. In the game, one late read puts it there.
    """

    head = MultiBernoulli(1)

    def __init__(self, twin: Twin, config: TrainConfig) -> None:
        vocabulary = build_tables(twin)
        self.token_count = token_count(vocabulary)
        self._twin, self._vocabulary = jax.device_put((twin_params(twin), vocabulary))
        self._config = config
        self._starts = jax.device_put(jax.device_get(jax.jit(self._random_play)(config.seed)))

    def reset(self, key: Array) -> DodgeEnvState:
        place = jax.random.uniform(key) * len(self._starts.steps)
        state = jax.tree.map(lambda states: states[place.astype(jnp.int32)], self._starts)
        # Uneven lengths keep the environments from all starting again at the same moment.
        return state._replace(steps=state.steps % (self._config.episode_steps // 2 + 1))

    def observe(self, state: DodgeEnvState) -> Observation:
        return encode(self._vocabulary, state.memory)

    def step(
        self, key: Array, state: DodgeEnvState, action: Array, progress: Array
    ) -> tuple[DodgeEnvState, TimeStep]:
        pressed, uniforms = action[0], jax.random.uniform(key, (1 + len(StepNoise._fields),))
        # A live loop stalls now and then, so a policy must not need the last possible step.
        late = (state.fight.hero.held_steps == 1) & (uniforms[0] < self._config.late_release_prob)
        state, hit_chance = self._advance(state, pressed | late, uniforms[1:])
        # The chance of a hit has the same mean as the hit itself, and less noise.
        reward = self._config.reward(Events(hit_chance, pressed), progress)
        truncated = state.steps >= self._config.episode_steps
        events = {"hits": state.fight.damage_taken > 0, "presses": pressed}
        return state, TimeStep(reward, jnp.bool_(False), truncated, events)

    def _advance(
        self, state: DodgeEnvState, pressed: Array, uniforms: Array
    ) -> tuple[DodgeEnvState, Array]:
        fight, hit_chance = step_dodge(self._twin, state.fight, pressed, StepNoise(*uniforms))
        memory = remember(self._vocabulary, state.memory, observe_dodge(self._twin, fight))
        return DodgeEnvState(fight, memory, state.steps + 1), hit_chance

    def _random_play(self, seed: int) -> DodgeEnvState:
        def row(state: DodgeEnvState, uniforms: Array) -> tuple[DodgeEnvState, DodgeEnvState]:
            state, _ = self._advance(state, uniforms[0] < USUAL_DODGE_PROB, uniforms[1:])
            return state, state

        start = DodgeEnvState(reset_dodge(self._twin), blank_memory(), jnp.int32(0))
        shape = (START_EPISODES, USUAL_EPISODE_STEPS, 1 + len(StepNoise._fields))
        uniforms = jax.random.uniform(jax.random.key(seed), shape)
        states = jax.vmap(lambda episode: jax.lax.scan(row, start, episode)[1])(uniforms)
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), states)
