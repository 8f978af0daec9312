"""From the live game's samples to raw observations, and from key probabilities to presses."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ranni_datasets.game.profile import Profile
from ranni_ingest.attributes import boss_offset
from ranni_ingest.senses.compass import Compass
from ranni_ingest.siphon.game import Sample
from ranni_ingest.siphon.recorder import Choice
from ranni_models.observations.actions import ATTACK, DODGE, KEYS
from ranni_models.observations.raw import UNKNOWN_ANIM_ID, RawObservation
from ranni_models.policies.policy import Policy
from ranni_rl.rewards import Events

MAX_CATCH_UP_STEPS = 30
NO_KEYS = np.zeros(len(KEYS), bool)


def observe_live(sample: Sample, keys: np.ndarray, frame: Any = None) -> RawObservation:
    def read(name: str) -> float:
        return sample.values.get(name, math.nan)

    def share(who: str, what: str) -> float:
        return read(who + what) / (read(f"{who}Max{what}") or math.nan)

    x, y, height = boss_offset(sample.values)
    numbers = {
        "dist_to_boss": math.hypot(x, y),
        "hero_x": read("HeroGlobalPosX"),
        "hero_y": read("HeroGlobalPosY"),
        "boss_x": read("HeroGlobalPosX") + x,
        "boss_y": read("HeroGlobalPosY") + y,
        "boss_height": height,
        "hero_stamina_frac": share("Hero", "Sp"),
        "hero_hp_frac": share("Hero", "Hp"),
        "boss_hp_frac": share("Npc", "Hp"),
        "boss_angle": read(Compass.HEADING),
        "boss_stance_frac": np.clip(share("Npc", "Stance"), 0, 1),
        "boss_anim_time_s": read("NpcAnimTime"),
        "hero_anim_time_s": read("HeroAnimTime"),
    }
    return RawObservation(
        boss_anim_id=np.int32(sample.values.get("NpcAnimId", UNKNOWN_ANIM_ID)),
        hero_anim_id=np.int32(sample.values.get("HeroAnimId", UNKNOWN_ANIM_ID)),
        boss_current_anim_id=np.int32(sample.values.get("NpcCurrentAnimId", UNKNOWN_ANIM_ID)),
        hero_current_anim_id=np.int32(sample.values.get("HeroCurrentAnimId", UNKNOWN_ANIM_ID)),
        keys=keys,
        was_hit=np.bool_(sample.damage_taken),
        frame=frame,
        **{name: np.float32(value) for name, value in numbers.items()},
    )


def events_of(sample: Sample, keys: np.ndarray, latest: dict[str, float]) -> Events:
    """`latest` holds the last good value of each attribute."""
    return Events(
        hit=bool(sample.damage_taken),
        dodge=bool(keys[DODGE]),
        attack=bool(keys[ATTACK]),
        hero_hp_lost_frac=(sample.damage_taken or 0) / (latest.get("HeroMaxHp") or math.inf),
        boss_hp_lost_frac=(sample.damage_dealt or 0) / (latest.get("NpcMaxHp") or math.inf),
        distance=np.nan_to_num(math.hypot(*boss_offset(latest)[:2])),
        arena_distance=-math.inf if sample.arena_distance is None else sample.arena_distance,
        out_of_bounds=sample.teleported,
        won=sample.outcome == "won",
        died=sample.outcome == "died",
    )


def choice_of(keys: np.ndarray, key_probs: Sequence[float] | np.ndarray | None = None) -> Choice:
    actions = [key for key, down in zip(KEYS, keys, strict=True) if down]
    if key_probs is None:
        return Choice(actions)
    joint_prob = np.where(keys, key_probs, np.subtract(1, key_probs)).prod()
    return Choice(actions, round(float(key_probs[DODGE]), 9), float(joint_prob))


class OnlinePolicy:
    """Runs a policy, or an encoder, along a live episode, with one call for each step.

    Through a missed step it is shown the last observation again, so that its clocks keep time.
    While the boss flinches, it is shown the move underneath.
    """

    def __init__(
        self,
        step: Callable,
        params: Any,
        initial_state: Any,
        profile: Profile,
        frame: np.ndarray | None = None,
    ) -> None:
        """It compiles now, before play starts. `frame` is any of the size that it will be given."""
        self._profile, self._compass = profile, Compass()
        # One step of a small network is quickest on a CPU. Updates run on the first device.
        device = jax.devices("cpu" if frame is None else None)[-1]
        params, self._initial_state = jax.device_put((params, initial_state), device)
        self._step = jax.jit(lambda state, raw: step(params, state, raw))
        self.reset()
        for _ in range(2):  # The initial state's types may be weaker than a later one's.
            self.see(Sample(0, 0, {}, None, None, None, False, None), NO_KEYS, frame)
        self.reset()

    def reset(self) -> None:
        self._state, self._last, self._move_id = self._initial_state, None, None

    def see(self, sample: Sample, keys: np.ndarray, frame: np.ndarray | None = None) -> Any:
        """`keys` were down on the step before."""
        if (anim_id := sample.values.get("NpcAnimId")) is not None:
            if self._move_id is None or not self._profile.is_flinch(anim_id):
                self._move_id = anim_id
            sample = sample._replace(values=sample.values | {"NpcAnimId": self._move_id})
        sample = sample._replace(values=sample.values | self._compass.read(sample.values))
        if self._last is not None:
            for _ in range(min(sample.step - self._last.step - 1, MAX_CATCH_UP_STEPS)):
                stale = observe_live(self._last._replace(damage_taken=0), keys, frame)
                self._state, _ = self._step(self._state, stale)
        self._last = sample
        self._state, output = self._step(self._state, observe_live(sample, keys, frame))
        return jax.tree.map(np.asarray, output)


class Player:
    """Draws a policy's keys at each live step. `tap` times the release of dodge, if it is given."""

    def __init__(
        self,
        policy: Policy,
        tap: Policy | None,
        profile: Profile,
        rng: np.random.Generator,
        frame: np.ndarray | None = None,
    ) -> None:
        self._policy, self._rng = OnlinePolicy(*policy, profile, frame), rng
        self._tap, self._keys = tap and OnlinePolicy(*tap, profile), NO_KEYS

    def reset(self) -> None:
        self._keys = NO_KEYS
        for online in filter(None, (self._policy, self._tap)):
            online.reset()

    def choose(self, sample: Sample, frame: Any = None, flip_probs: Any = 0) -> Choice:
        tap_steps = float(self._tap.see(sample, self._keys)) if self._tap else math.nan
        key_probs = np.abs(self._policy.see(sample, self._keys, frame) - flip_probs)
        self._keys = self._rng.random(len(KEYS)) < key_probs
        choice = choice_of(self._keys, key_probs)
        return choice if math.isnan(tap_steps) else choice._replace(tap_steps=tap_steps)
