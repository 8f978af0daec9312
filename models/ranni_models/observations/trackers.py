"""What the encoder remembers between steps. It needs only the game's memory and our own keys."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.observations.actions import ATTACK, DODGE, KEYS
from ranni_models.observations.raw import UNKNOWN_ANIM_ID, RawObservation
from ranni_models.observations.tables import EncoderParams, EncoderTables

GLITCH_STEPS = 2  # an unknown animation this short is a bad read
_ZERO = np.int32(0)


class HistoryTracker(NamedTuple):
    name: str
    initial: Any
    update: Callable[[EncoderParams, Any, RawObservation], Any]


class AnimationClock(NamedTuple):
    """A value, such as an animation, and the steps since it changed."""

    value: Any
    step: Any = np.int32(-1)

    def tick(self, value: Any) -> AnimationClock:
        return AnimationClock(value, jnp.where(value == self.value, self.step + 1, 0))


class BossMove(NamedTuple):
    clock: AnimationClock  # of the move's index in the tables
    overrun_steps: Any
    unknown_steps: Any

    def token(self, tables: EncoderTables) -> Array:
        first, last = tables.first_token[self.clock.value], tables.last_token[self.clock.value]
        return jnp.clip(first + self.clock.step, first, last)


def _follow_boss(params: EncoderParams, before: BossMove, raw: RawObservation) -> BossMove:
    tables, last_move = params.tables, before.clock.value
    matches = tables.boss_anim_ids == raw.boss_anim_id
    read_move = (matches * jnp.arange(1, len(matches) + 1)).sum()
    unknown_steps = jnp.where(read_move == 0, before.unknown_steps + 1, 0)
    move = jnp.where((read_move == 0) & (unknown_steps <= GLITCH_STEPS), last_move, read_move)
    overrun_steps = tables.overrun_steps[before.token(tables), move]
    return BossMove(
        before.clock.tick(move),
        jnp.where(move == last_move, before.overrun_steps, overrun_steps),
        unknown_steps,
    )


def _follow_hero(
    params: EncoderParams, clock: AnimationClock, raw: RawObservation
) -> AnimationClock:
    lowest, highest, states = params.tables.hero_ranges.T
    return clock.tick((states * (lowest <= raw.hero_anim_id) * (raw.hero_anim_id <= highest)).max())


def _if_known(value: Any, otherwise: Any) -> Any:
    return jnp.where(jnp.isnan(value), otherwise, value)


def last_known(**initial: float) -> HistoryTracker:
    """Fields of the raw observation as a vector. Each keeps its value while it is unknown."""

    def update(params: EncoderParams, before: Array, raw: RawObservation) -> Array:
        return _if_known(jnp.stack([getattr(raw, name) for name in initial]), before)

    return HistoryTracker("_".join(initial), np.array([*initial.values()], np.float32), update)


def event_history(name: str, happened: Callable[[RawObservation], Any]) -> HistoryTracker:
    """Whether something happened on each of the last 32 steps, as bits with the latest lowest."""
    return HistoryTracker(name, _ZERO, lambda _, bits, raw: 2 * bits + happened(raw))


def _follow_closing(params: EncoderParams, before: Array, raw: RawObservation) -> Array:
    distance = _if_known(raw.dist_to_boss, before[0])
    return jnp.stack([distance, before[0] - distance])


def _follow_stamina_use(params: EncoderParams, before: tuple, raw: RawObservation) -> tuple:
    stamina = _if_known(raw.hero_stamina_frac, before[0])
    return stamina, 2 * before[1] + (stamina < before[0] - 0.02)


BOSS_MOVE = HistoryTracker(
    "boss_move", BossMove(AnimationClock(_ZERO), np.float32(0), _ZERO), _follow_boss
)
BOSS_ANIMATION = HistoryTracker(  # by its raw id, for what has no tables
    "boss_animation",
    AnimationClock(np.int32(UNKNOWN_ANIM_ID)),
    lambda _, x, raw: x.tick(raw.boss_anim_id),
)
HERO_STATE = HistoryTracker("hero_state", AnimationClock(_ZERO), _follow_hero)
DISTANCE = last_known(dist_to_boss=0)
POSITIONS = last_known(hero_x=np.nan, hero_y=np.nan, boss_x=np.nan, boss_y=np.nan)
BOSS_HEIGHT = last_known(boss_height=0)
STAMINA = last_known(hero_stamina_frac=1)
HP = last_known(hero_hp_frac=1, boss_hp_frac=1)
KEYS_DOWN = HistoryTracker("keys", np.zeros(len(KEYS), bool), lambda _, __, raw: raw.keys)
DODGES = event_history("dodges", lambda raw: raw.keys[DODGE])
ATTACKS = event_history("attacks", lambda raw: raw.keys[ATTACK])
HITS = event_history("hits", lambda raw: raw.was_hit)
# The last distance and its fall over a step; the last stamina and a history of its falls.
CLOSING = HistoryTracker("closing", np.zeros(2, np.float32), _follow_closing)
STAMINA_USE = HistoryTracker("stamina_use", (np.float32(1), _ZERO), _follow_stamina_use)
