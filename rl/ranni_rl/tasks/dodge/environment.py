"""The dodge task in the twin."""

import jax
import jax.numpy as jnp
from jax import Array

from ranni_datasets.game.profile import USUAL_DODGE_PROB, USUAL_EPISODE_STEPS
from ranni_models.twin.sim.dodge import StepNoise, observe_dodge, reset_dodge, step_dodge
from ranni_models.twin.sim.params import twin_params
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.rewards import Events
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.boss.twin_env import EnvState, TwinEnvironment

START_EPISODES = 32
_UNIFORMS = 1 + len(StepNoise._fields)


class DodgeEnvironment(TwinEnvironment):
    def __init__(self, run: BossRun) -> None:
        self._params = jax.device_put(twin_params(run.twin))
        super().__init__(run)

    def step(
        self, key: Array, state: EnvState, action: Array, progress: Array
    ) -> tuple[EnvState, TimeStep]:
        pressed, uniforms = action[0], jax.random.uniform(key, (_UNIFORMS,))
        late = self.releases_late(state.twin.hero, uniforms[0])
        state, hit_prob = self._advance(state, pressed | late, uniforms[1:])
        # The probability of a hit has the same mean as the hit itself, and less variance.
        reward = self.config.reward(Events(hit_prob, pressed), progress)
        events = {"hits": state.twin.damage_taken > 0, "presses": pressed}
        return state, TimeStep(reward, jnp.bool_(False), self.is_truncated(state), events)

    def random_play(self, seed: int) -> EnvState:
        def step(state: EnvState, uniforms: Array) -> tuple[EnvState, EnvState]:
            state, _ = self._advance(state, uniforms[0] < USUAL_DODGE_PROB, uniforms[1:])
            return state, state

        start = self.initial_state(reset_dodge(self._params))
        shape = (START_EPISODES, USUAL_EPISODE_STEPS, _UNIFORMS)
        uniforms = jax.random.uniform(jax.random.key(seed), shape)
        return jax.vmap(lambda episode: jax.lax.scan(step, start, episode)[1])(uniforms)

    def _advance(self, state: EnvState, pressed: Array, uniforms: Array) -> tuple[EnvState, Array]:
        twin, hit_prob = step_dodge(self._params, state.twin, pressed, StepNoise(*uniforms))
        return self.next_state(state, twin, observe_dodge(self._params, twin)), hit_prob
