"""What the environments in the twin share."""

from copy import copy
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from ranni_models.nn.observation import Observation
from ranni_models.observations.encoder import EncoderState
from ranni_models.observations.raw import RawObservation
from ranni_models.twin.mechanics.hero import Hero
from ranni_models.xla import UNOPTIMISED
from ranni_rl.tasks.boss.run import BossRun

STARTS_SEED = 42  # Every seed draws on one pool of starts, so that all share a compiled program.


class EnvState(NamedTuple):
    twin: Any
    encoder: EncoderState
    steps: Array


class TwinEnvironment:
    """Each episode starts at some moment of random play.

    A good policy is seldom staggered or caught in a badly timed roll, so from its own play it
    would never learn to recover. In the game, one late read puts it there.
    """

    def __init__(self, run: BossRun) -> None:
        self.config, self.encoder, self.actions = run.config, run.encoder, run.actions
        self.encoder_params = jax.device_put(run.encoder_params)
        states = jax.device_get(
            jax.jit(self.random_play, compiler_options=UNOPTIMISED)(STARTS_SEED)
        )
        self._starts = jax.device_put(jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), states))

    def with_config(self, config: Any) -> Self:
        """The same, with other weights for its rewards."""
        changed = copy(self)
        changed.config = config
        return changed

    def random_play(self, seed: int) -> EnvState:
        """The states that it passes through, as [episode, step]."""
        raise NotImplementedError

    def reset(self, key: Array) -> EnvState:
        index = (jax.random.uniform(key) * len(self._starts.steps)).astype(jnp.int32)
        state = jax.tree.map(lambda states: states[index], self._starts)
        # Uneven lengths keep the environments from all resetting at the same moment.
        return state._replace(steps=state.steps % (self.config.episode_steps // 2 + 1))

    def observe(self, state: EnvState) -> Observation:
        return self.encoder.encode(self.encoder_params, state.encoder)

    def initial_state(self, twin: Any) -> EnvState:
        return EnvState(twin, self.encoder.initial_state, jnp.int32(0))

    def next_state(self, state: EnvState, twin: Any, raw: RawObservation) -> EnvState:
        encoder_state = self.encoder.update(self.encoder_params, state.encoder, raw)
        return EnvState(twin, encoder_state, state.steps + 1)

    def releases_late(self, hero: Hero, uniform: Array) -> Array:
        """A live loop stalls now and then, so a policy must tolerate a late release."""
        return (hero.held_steps == 1) & (uniform < self.config.late_release_prob)

    def is_truncated(self, state: EnvState) -> Array:
        return state.steps >= self.config.episode_steps
