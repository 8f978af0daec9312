"""The spatial twin as an environment. Each episode is in one member of its ensemble."""

import jax
import jax.numpy as jnp
from jax import Array

from ranni_models.observations.actions import ATTACK, DODGE, KEYS
from ranni_models.observations.spatial_groups import HERO_CLOCK, allowed_keys
from ranni_models.policies.explorers import wandering_key_probs
from ranni_models.twin.spatial import fight
from ranni_models.twin.spatial.fight import SpatialInfo
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.rewards import Events
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.boss.twin_env import EnvState, TwinEnvironment

START_EPISODES, START_STEPS = 4096, 8
OPENING_SHARE = 0.1  # of episodes, that start at the gate


class SpatialEnvironment(TwinEnvironment):
    def __init__(self, run: BossRun) -> None:
        self._params, self._refills_hp = jax.device_put(run.fight_params), run.REFILLS_HP
        super().__init__(run)

    def step(
        self, key: Array, state: EnvState, action: Array, progress: Array
    ) -> tuple[EnvState, TimeStep]:
        params = self._params
        keys = self.actions.to_keys(action)
        if not self._refills_hp:
            keys &= allowed_keys(self.encoder_params, state.encoder)
        uniforms = jax.random.uniform(key, (fight.STEP_DRAWS,))
        state, info = self._advance(state, keys, uniforms, self._refills_hp)
        died, hit = state.twin.hero_hp <= 0, state.twin.was_hit
        won = (state.twin.boss_hp <= 0) & ~died
        events = Events(
            hit=hit,
            dodge=keys[DODGE],
            attack=keys[ATTACK],
            hero_hp_lost_frac=(info.damage_taken - info.healed) / params.hero.hp,
            boss_hp_lost_frac=info.damage_dealt / params.boss.hp,
            distance=jnp.abs(state.twin.hero.position - state.twin.boss.position),
            arena_distance=info.arena_distance,
            out_of_bounds=info.out_of_bounds,
            won=won,
            died=died,
        )
        logged = {"hits": hit, "presses": keys[DODGE]}
        if not self._refills_hp:
            logged |= {"blows": info.damage_dealt > 0, "flasks": info.drank, "deaths": died}
            logged |= {"exits": info.out_of_bounds}
        reward = self.config.reward(events, progress)
        return state, TimeStep(reward, won | died, self.is_truncated(state), logged)

    def random_play(self, seed: int) -> EnvState:
        def step(state: EnvState, uniforms: Array) -> tuple[EnvState, EnvState]:
            keys = uniforms[: len(KEYS)] < wandering_key_probs(state.twin.hero.keys)
            keys = self.actions.to_keys(self.actions.from_keys(keys))
            after, _ = self._advance(state, keys, uniforms[len(KEYS) :], refill_hp=True)
            return after, after

        def episode(key: Array) -> EnvState:
            start_key, play_key = jax.random.split(key)
            uniforms = jax.random.uniform(play_key, (START_STEPS, len(KEYS) + fight.STEP_DRAWS))
            return jax.lax.scan(step, self._start(start_key), uniforms)[1]

        return jax.vmap(episode)(jax.random.split(jax.random.key(seed), START_EPISODES))

    def _start(self, key: Array) -> EnvState:
        """A recorded moment, with the hero's HP, the flasks and the cooldowns drawn afresh."""
        params, moves = self._params, len(self._params.boss.anim_ids)
        opens, place, hp, flasks, stance, *more = jax.random.uniform(key, (8 + moves,))
        later = opens > OPENING_SHARE
        count = jnp.where(later, len(params.starts.move), params.starts.opening_count)
        twin = fight.resume(params, (place * count).astype(jnp.int32), jnp.stack(more[:3]))
        drunk = (later * flasks * (params.hero.flasks + 1)).astype(jnp.int32)
        boss = twin.boss._replace(
            since_s=jnp.where(later, 90 * jnp.stack(more[3:]), twin.boss.since_s),
            stance=twin.boss.stance * (1 - later * 0.9 * stance),
        )
        hero_hp = twin.hero_hp * jnp.minimum(0.15 + 1.3 * hp + ~later, 1)
        state = self.initial_state(twin._replace(boss=boss, hero_hp=hero_hp, flasks_drunk=drunk))
        remembered = {HERO_CLOCK.name: HERO_CLOCK.initial._replace(flasks_drunk=drunk)}
        encoder_state = state.encoder | remembered
        raw = fight.observe(params, state.twin)
        return state._replace(encoder=self.encoder.update(self.encoder_params, encoder_state, raw))

    def _advance(
        self, state: EnvState, keys: Array, uniforms: Array, refill_hp: bool
    ) -> tuple[EnvState, SpatialInfo]:
        twin, info = fight.step(self._params, state.twin, keys, uniforms)
        if refill_hp:
            twin = twin._replace(hero_hp=state.twin.hero_hp, boss_hp=state.twin.boss_hp)
        return self.next_state(state, twin, fight.observe(self._params, twin)), info
