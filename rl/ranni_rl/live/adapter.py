"""From the live game's samples to what a policy reads, and from its chances to keys."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ranni_ingest.siphon.game import Rules, Sample
from ranni_ingest.siphon.recorder import Choice
from ranni_models.observations.groups import ATTACK, DODGE, FORWARD, KEYS, Scene
from ranni_models.observations.raw import UNKNOWN_ANIM_ID, Reading
from ranni_rl.rewards import Events
from ranni_rl.runs.config import TrainConfig
from ranni_rl.tasks.boss.policy import TASK_KEYS

MAX_CATCH_UP_STEPS = 30


def task_actions(task: str) -> list[str]:
    return [KEYS[key] for key in sorted({FORWARD, *TASK_KEYS[task]})]


def task_rules(config: TrainConfig, **more: Any) -> Rules:
    """Only the fight task can be lost, and only it needs stamina and the boss's HP at each step."""
    mortal = config.task == "fight"
    margins = config.model_dump(include={"soft_margin", "hard_margin"})
    rules = {
        "refund_player_hp": not mortal,
        "teleport": True,
        "needed": ["HeroSp"] * (config.task != "dodge"),
    }
    return Rules.parse(rules | margins | more, "The options")


def scene_of(sample: Sample, keys: np.ndarray) -> Scene:
    def read(name: str) -> float:
        return sample.values.get(name, math.nan)

    x, y, height = (read(f"NpcGlobalPos{axis}") - read(f"HeroLocalPos{axis}") for axis in "XYZ")
    hero = read("HeroGlobalPosX"), read("HeroGlobalPosY")
    shares = (
        read(who + what) / (read(f"{who}Max{what}") or math.nan)
        for who, what in (("Hero", "Sp"), ("Hero", "Hp"), ("Npc", "Hp"))
    )
    anim_ids = (
        np.int32(sample.values.get(x, UNKNOWN_ANIM_ID)) for x in ("NpcAnimId", "HeroAnimId")
    )
    reading = Reading(
        *anim_ids,
        distance=np.float32(math.hypot(x, y)),
        pressed=keys[DODGE],
        was_hit=np.bool_(sample.damage_taken),
    )
    return Scene(
        reading, np.array([*hero, hero[0] + x, hero[1] + y, height, *shares], np.float32), keys
    )


def events_of(sample: Sample, keys: np.ndarray, latest: dict[str, float]) -> Events:
    """`latest` holds the last good value of each attribute."""
    offsets = (latest.get(f"NpcGlobalPos{x}", 0) - latest.get(f"HeroLocalPos{x}", 0) for x in "XY")
    return Events(
        hit=bool(sample.damage_taken),
        dodge=bool(keys[DODGE]),
        attack=bool(keys[ATTACK]),
        hero_hp_lost_frac=(sample.damage_taken or 0) / (latest.get("HeroMaxHp") or math.inf),
        boss_hp_lost_frac=(sample.damage_dealt or 0) / (latest.get("NpcMaxHp") or math.inf),
        distance=math.hypot(*offsets),
        arena_distance=-math.inf if sample.arena_distance is None else sample.arena_distance,
        out_of_bounds=sample.teleported,
        won=sample.outcome == "won",
        died=sample.outcome == "died",
    )


def choice_of(keys: np.ndarray, chances: Sequence[float] | np.ndarray | None = None) -> Choice:
    actions = [key for key, down in zip(KEYS, keys, strict=True) if down]
    if chances is None:
        return Choice(actions)
    together = np.where(keys, chances, np.subtract(1, chances)).prod()
    return Choice(actions, round(float(chances[DODGE]), 9), float(together))


class OnlinePolicy:
    """Runs `act(parameters, memory, scene, *more)` along a live episode, one call for each step.

    Through a missed step it is shown the last scene again, so that its clocks keep time.
    """

    def __init__(self, act: Callable, parameters: Any, blank_memory: Any) -> None:
        device = jax.devices()[-1]  # Updates run on the first.
        parameters, self._blank = jax.device_put((parameters, blank_memory), device)
        self._act = jax.jit(lambda *inputs: act(parameters, *inputs))
        self.restart()

    def restart(self) -> None:
        self._memory, self._last = self._blank, None

    def see(self, sample: Sample, keys: np.ndarray, *more: Any) -> Any:
        if self._last is not None:
            stale = scene_of(self._last._replace(damage_taken=0), keys)
            for _ in range(min(sample.step - self._last.step - 1, MAX_CATCH_UP_STEPS)):
                self._memory, _ = self._act(self._memory, stale, *more)
        self._last = sample
        self._memory, output = self._act(self._memory, scene_of(sample, keys), *more)
        return jax.tree.map(np.asarray, output)

    def compile(self, *more: Any) -> None:
        nothing = Sample(0, 0, {}, None, None, None, False, None)
        for _ in range(2):  # The blank memory's types may be weaker than a later one's.
            self.see(nothing, np.zeros(len(KEYS), bool), *more)
        self.restart()
