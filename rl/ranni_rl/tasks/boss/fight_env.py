"""The move and fight tasks in the twin."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ranni_models.observations.encoder import Observation, token_count
from ranni_models.observations.groups import (
    ATTACK,
    DODGE,
    GAUGES,
    KEYS,
    SceneMemory,
    blank_scene_memory,
    encode_scene,
    remember_scene,
)
from ranni_models.twin.sim.dodge import StepNoise
from ranni_models.twin.sim.fight import (
    Abilities,
    FightState,
    StepInfo,
    observe_fight,
    reset_fight,
    step_fight,
)
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.rewards import Events
from ranni_rl.runs.run import Run
from ranni_rl.tasks.boss.policy import HEADS

START_FIGHTS, START_STEPS = 128, 256
_UNIFORMS = 2 + len(StepNoise._fields)


class FightEnvState(NamedTuple):
    bout: FightState
    memory: SceneMemory
    steps: Array


class FightEnvironment:
    """As in the dodge task, each episode starts at some moment of random play.

    Each such moment has its own draw of the assumed abilities. In `fight`, it also has its own
    HP on both sides, and a death or a win ends it. In `move`, HP is refilled.
    """

    def __init__(self, run: Run) -> None:
        self._config = run.card.config
        self.head, self._mortal = HEADS[self._config.task], self._config.task == "fight"
        self.token_count = token_count(run.encoder_params.vocabulary)
        self._rules, self._known = jax.device_put((run.fight_params, run.encoder_params))
        self._starts = jax.device_put(jax.device_get(jax.jit(self._random_play)(self._config.seed)))

    def reset(self, key: Array) -> FightEnvState:
        place = jax.random.uniform(key) * len(self._starts.steps)
        return jax.tree.map(lambda states: states[place.astype(jnp.int32)], self._starts)

    def observe(self, state: FightEnvState) -> Observation:
        return encode_scene(self._known, state.memory)

    def step(
        self, key: Array, state: FightEnvState, action: Array, progress: Array
    ) -> tuple[FightEnvState, TimeStep]:
        keys, rules = jnp.pad(action, (0, len(KEYS) - len(action))), self._rules
        uniforms = jax.random.uniform(key, (_UNIFORMS,))
        late = (state.bout.dodge.hero.held_steps == 1) & (
            uniforms[0] < self._config.late_release_prob
        )
        state, exchange = self._advance(
            state, keys | (late & (jnp.arange(len(KEYS)) == DODGE)), uniforms, self._mortal
        )
        died = state.bout.hero_hp <= 0
        won = (state.bout.boss_hp <= 0) & ~died
        events = Events(
            hit=exchange.hit_chance,  # The chance has the same mean as the hit, and less noise.
            dodge=keys[DODGE],
            attack=keys[ATTACK],
            hero_hp_lost_frac=exchange.hit_chance * exchange.threat / rules.hero_hp,
            boss_hp_lost_frac=exchange.damage_dealt / rules.boss_hp,
            distance=state.bout.dodge.distances[0],
            arena_distance=exchange.arena_distance,
            out_of_bounds=exchange.out_of_bounds,
            won=won,
            died=died,
        )
        logged = {
            "hits": exchange.damage_taken > 0,
            "presses": keys[DODGE],
            "exits": exchange.out_of_bounds,
        }
        if self._mortal:
            logged |= {"blows": exchange.damage_dealt > 0, "deaths": died}
        truncated = state.steps >= self._config.episode_steps
        return state, TimeStep(self._config.reward(events, progress), won | died, truncated, logged)

    def _advance(
        self, state: FightEnvState, keys: Array, uniforms: Array, mortal: bool
    ) -> tuple[FightEnvState, StepInfo]:
        bout, exchange = step_fight(self._rules, state.bout, keys, StepNoise(*uniforms[2:]))
        if not mortal:
            bout = bout._replace(hero_hp=state.bout.hero_hp, boss_hp=state.bout.boss_hp)
        scene = observe_fight(self._rules, bout)
        # The twin's ground is flat and the game's is not, so a policy must learn to ignore height.
        height = (jnp.arange(len(GAUGES)) == GAUGES.index("height")) * (4 * uniforms[1] - 2)
        memory = remember_scene(
            self._known, state.memory, scene._replace(gauges=scene.gauges + height)
        )
        return FightEnvState(bout, memory, state.steps + 1), exchange

    def _random_play(self, seed: int) -> FightEnvState:
        key_probs = jnp.array([0.85, 0.1, 0.2, 0.2, 0.08, 0.05 * self._mortal])

        def row(state: FightEnvState, uniforms: Array) -> tuple[FightEnvState, FightEnvState]:
            state, _ = self._advance(
                state, uniforms[: len(KEYS)] < key_probs, uniforms[len(KEYS) :], False
            )
            # Uneven lengths keep the environments from all starting again at the same moment.
            return state, state._replace(steps=state.steps % (self._config.episode_steps // 2 + 1))

        def fight(key: Array) -> FightEnvState:
            uniforms = jax.random.uniform(key, (START_STEPS + 1, len(KEYS) + _UNIFORMS))
            bout = reset_fight(self._rules, uniforms[0, : len(Abilities._fields)])
            if self._mortal:
                hero_share, boss_share = jnp.minimum(0.3 + uniforms[0, -1], 1), 1 - uniforms[0, -2]
                bout = bout._replace(
                    hero_hp=bout.hero_hp * hero_share, boss_hp=bout.boss_hp * boss_share
                )
            return jax.lax.scan(
                row, FightEnvState(bout, blank_scene_memory(), jnp.int32(0)), uniforms[1:]
            )[1]

        states = jax.vmap(fight)(jax.random.split(jax.random.key(seed), START_FIGHTS))
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), states)
