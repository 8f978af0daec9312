"""What a policy that moves and attacks is told, and its encoding: the dodge encoder's, extended."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import polars as pl
from jax import Array

from ranni_datasets.game.arena import DistanceField, look_up
from ranni_features.runs import FIGHT_COLUMNS
from ranni_models.observations import encoder
from ranni_models.observations.encoder import EncoderTables, Memory, Observation, bits
from ranni_models.observations.raw import Policy, Reading, recorded_readings, replay

# In upstream's order. The move task has the first five.
KEYS = ("move_forward", "move_back", "move_left", "move_right", "dodge", "attack")
FORWARD, BACK, LEFT, RIGHT, DODGE, ATTACK = range(len(KEYS))
GAUGES = (
    "hero_x",
    "hero_y",
    "boss_x",
    "boss_y",
    "height",
    "hero_stamina_frac",
    "hero_hp_frac",
    "boss_hp_frac",
)
SCENE_COLUMNS = (
    *FIGHT_COLUMNS,
    "video_time_s",
    "hero_z",
    "boss_z",
    "actions",
    *(name for name in GAUGES if name != "height"),
)
SWING_HISTORY_STEPS = 10
SCENE_FEATURES = 14 + len(KEYS) + 2 * SWING_HISTORY_STEPS


class Scene(NamedTuple):
    reading: Reading
    gauges: Any  # [GAUGES]; NaN when unknown
    keys: Any  # [KEYS], on the row before


class EncoderParams(NamedTuple):
    vocabulary: EncoderTables
    field: DistanceField
    strike_range: Any  # [token]: of the move's next strike; 0 if it has no more


class SceneMemory(NamedTuple):
    fight: Memory
    gauges: Array  # the last known
    keys: Array
    closing: Array  # the fall in distance over the last step
    attacks: Array  # bits, the latest lowest: the key was down
    efforts: Array  # stamina fell, so a roll or a swing really began


def blank_scene_memory() -> SceneMemory:
    gauges = jnp.array([np.nan] * 4 + [0, 1, 1, 1], jnp.float32)
    zero = jnp.int32(0)
    return SceneMemory(
        encoder.blank_memory(), gauges, jnp.zeros(len(KEYS), bool), jnp.float32(0), zero, zero
    )


def remember_scene(known: EncoderParams, memory: SceneMemory, scene: Scene) -> SceneMemory:
    fight = encoder.remember(known.vocabulary, memory.fight, scene.reading)
    gauges = jnp.where(jnp.isnan(scene.gauges), memory.gauges, scene.gauges)
    stamina = GAUGES.index("hero_stamina_frac")
    spent = gauges[stamina] < memory.gauges[stamina] - 0.02
    return SceneMemory(
        fight=fight,
        gauges=gauges,
        keys=scene.keys,
        closing=memory.fight.distance - fight.distance,
        attacks=(2 * memory.attacks + scene.keys[ATTACK]) % 2**SWING_HISTORY_STEPS,
        efforts=(2 * memory.efforts + spent) % 2**SWING_HISTORY_STEPS,
    )


def encode_scene(known: EncoderParams, memory: SceneMemory) -> Observation:
    """The dodge task's features come first. The edge's normal is relative to facing the boss."""
    base = encoder.encode(known.vocabulary, memory.fight)
    hero, boss, (height, stamina, hero_hp, boss_hp) = jnp.split(memory.gauges, [2, 4])
    placed = ~jnp.isnan(memory.gauges[:4]).any()
    edge = jnp.where(placed, look_up(known.field, jnp.nan_to_num(hero)), jnp.array([-10.0, 0, 0]))
    ahead, across = facing(jnp.nan_to_num(boss - hero))
    nearness = jnp.clip(1 + edge[0] / 5, 0, 1)
    within_range = known.strike_range[base.tokens[0]] - memory.fight.distance
    scalars = [
        jnp.clip(within_range / 3, 0, 1),
        jnp.clip(within_range / 1.5 + 1, 0, 1),
        jnp.clip(height / 7, -1, 1),
        jnp.clip(edge[0] / 15, -1, 1),
        nearness,
        nearness * (edge[1:] * ahead).sum(),
        nearness * (edge[1:] * across).sum(),
        jnp.clip(memory.closing, -1, 1),
        jnp.clip(memory.fight.distance - 2, 0, 1.2),  # finer, round a weapon's reach
        stamina,
        jnp.clip(1 - 4 * stamina, 0, 1),
        jnp.clip(1 - 2 * stamina, 0, 1),
        hero_hp,
        boss_hp,
    ]
    histories = (bits(x, SWING_HISTORY_STEPS) for x in (memory.attacks, memory.efforts))
    features = jnp.concatenate([base.features, jnp.stack(scalars), memory.keys, *histories])
    return Observation(features, base.tokens)


def observe_scene(
    known: EncoderParams, memory: SceneMemory, scene: Scene
) -> tuple[SceneMemory, Observation]:
    memory = remember_scene(known, memory, scene)
    return memory, encode_scene(known, memory)


def without_scene(observation: Observation) -> Observation:
    """What the dodge task would have seen."""
    return observation._replace(features=observation.features[..., :-SCENE_FEATURES])


def facing(offset: Array) -> tuple[Array, Array]:
    """Unit vectors along an offset, and to its right."""
    ahead = offset / jnp.maximum(jnp.sqrt((offset**2).sum()), 1e-6)
    return ahead, jnp.stack([ahead[1], -ahead[0]])


class _HoldingForward(NamedTuple):
    act: Any

    def __call__(self, parameters: Any, memory: Any, scene: Scene) -> tuple[Any, Array]:
        memory, chance = self.act(parameters, memory, scene.reading)
        return memory, jnp.zeros(len(KEYS)).at[FORWARD].set(1).at[DODGE].set(chance)


def holding_forward(policy: Policy) -> Policy:
    """A dodge policy as a pilot: a policy that reads scenes, and gives a chance for each key."""
    return policy._replace(act=_HoldingForward(policy.act))


def keys_down(steps: pl.DataFrame, keys: Sequence[str] = KEYS) -> np.ndarray:
    """[row, key]. Recordings that list no actions are of dodging with forward held."""
    columns = (
        pl.col("dodge").fill_null(False)
        if key == "dodge"
        else pl.col("actions").list.contains(key).fill_null(key == KEYS[FORWARD]).alias(key)
        for key in keys
    )
    return steps.select(columns).to_numpy()


def recorded_scenes(steps: pl.DataFrame) -> Scene:
    gauges = steps.with_columns(height=pl.col("boss_z") - pl.col("hero_z")).select(GAUGES)
    before = np.roll(keys_down(steps), 1, axis=0) & (steps["step"].to_numpy() > 0)[:, None]
    return Scene(recorded_readings(steps), gauges.to_numpy().astype(np.float32), before)


def encode_scenes(known: EncoderParams, steps: pl.DataFrame) -> Observation:
    return replay(Policy(observe_scene, known, blank_scene_memory()), steps, recorded_scenes)
