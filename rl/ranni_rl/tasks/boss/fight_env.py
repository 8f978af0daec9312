"""The twin with positions, stamina and attacks, for the move and fight tasks."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.observations.actions import ATTACK, DODGE, DODGE_ACTIONS, KEYS
from ranni_models.twin.sim.dodge import StepNoise
from ranni_models.twin.sim.fight import Abilities, StepInfo, observe_fight, reset_fight, step_fight
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.rewards import Events
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.boss.twin_env import EnvState, TwinEnvironment

START_EPISODES, START_STEPS = 128, 256
START_KEY_PROBS = {  # in the random play that episodes start from; other keys stay up
    "move_forward": 0.85,
    "move_back": 0.1,
    "move_left": 0.2,
    "move_right": 0.2,
    "dodge": 0.08,
    "attack": 0.05,
}
_UNIFORMS = 2 + len(StepNoise._fields)


class FightEnvironment(TwinEnvironment):
    """Each start state has its own draw of the assumed abilities and, unless refilled, of HP."""

    def __init__(self, run: BossRun) -> None:
        self._params, self._refills_hp = jax.device_put(run.fight_params), run.REFILLS_HP
        super().__init__(run)

    def step(
        self, key: Array, state: EnvState, action: Array, progress: Array
    ) -> tuple[EnvState, TimeStep]:
        keys, uniforms = self.actions.to_keys(action), jax.random.uniform(key, (_UNIFORMS,))
        late = self.releases_late(state.twin.dodge.hero, uniforms[0]) & DODGE_ACTIONS.mask
        state, info = self._advance(state, keys | late, uniforms, self._refills_hp)
        died = state.twin.hero_hp <= 0
        won = (state.twin.boss_hp <= 0) & ~died
        events = Events(
            hit=info.hit_chance,  # It has the same mean as the hit itself, and less variance.
            dodge=keys[DODGE],
            attack=keys[ATTACK],
            hero_hp_lost_frac=info.hit_chance * info.threat / self._params.hero_hp,
            boss_hp_lost_frac=info.damage_dealt / self._params.boss_hp,
            distance=state.twin.dodge.distances[0],
            arena_distance=info.arena_distance,
            out_of_bounds=info.out_of_bounds,
            won=won,
            died=died,
        )
        logged = {
            "hits": info.damage_taken > 0,
            "presses": keys[DODGE],
            "exits": info.out_of_bounds,
        }
        if not self._refills_hp:
            logged |= {"blows": info.damage_dealt > 0, "deaths": died}
        reward = self.config.reward(events, progress)
        return state, TimeStep(reward, won | died, self.is_truncated(state), logged)

    def random_play(self, seed: int) -> EnvState:
        key_probs = np.array([START_KEY_PROBS.get(key, 0) for key in KEYS]) * self.actions.mask

        def step(state: EnvState, uniforms: Array) -> tuple[EnvState, EnvState]:
            keys = uniforms[: len(KEYS)] < key_probs
            state, _ = self._advance(state, keys, uniforms[len(KEYS) :], refill_hp=True)
            return state, state

        def episode(key: Array) -> EnvState:
            uniforms = jax.random.uniform(key, (START_STEPS + 1, len(KEYS) + _UNIFORMS))
            twin = reset_fight(self._params, uniforms[0, : len(Abilities._fields)])
            if not self._refills_hp:
                twin = twin._replace(
                    hero_hp=twin.hero_hp * jnp.minimum(0.3 + uniforms[0, -1], 1),
                    boss_hp=twin.boss_hp * (1 - uniforms[0, -2]),
                )
            return jax.lax.scan(step, self.initial_state(twin), uniforms[1:])[1]

        return jax.vmap(episode)(jax.random.split(jax.random.key(seed), START_EPISODES))

    def _advance(
        self, state: EnvState, keys: Array, uniforms: Array, refill_hp: bool
    ) -> tuple[EnvState, StepInfo]:
        twin, info = step_fight(self._params, state.twin, keys, StepNoise(*uniforms[2:]))
        if refill_hp:
            twin = twin._replace(hero_hp=state.twin.hero_hp, boss_hp=state.twin.boss_hp)
        # The twin's ground is flat and the game's is not, so a policy must learn to ignore height.
        raw = observe_fight(self._params, twin)._replace(boss_height=4 * uniforms[1] - 2)
        return self.next_state(state, twin, raw), info
