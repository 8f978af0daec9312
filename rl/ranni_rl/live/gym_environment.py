"""The running game as a Gymnasium environment, for other trainers."""

import atexit
from collections.abc import Mapping
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from ranni_datasets.errors import RanniError
from ranni_ingest.siphon.footage import FrameStream
from ranni_ingest.siphon.game import Game, Rules, Sample
from ranni_ingest.siphon.recorder import Recorder
from ranni_ingest.siphon.roll_timing import match_usual_timing
from ranni_ingest.siphon.settings import Setup
from ranni_models.observations.actions import DODGE_ACTIONS, MOVE_ACTIONS, ActionSet
from ranni_models.observations.encoder import Encoder
from ranni_models.observations.tables import EncoderParams
from ranni_rl.live.adapter import NO_KEYS, OnlinePolicy, choice_of, events_of
from ranni_rl.rewards import RewardTerms

# Those of eldengym, so that its users' scripts keep their meaning.
USUAL_REWARDS = {
    "hit_penalty": -1.0,
    "dodge_penalty": -0.01,
    "danger_zone_penalty": -0.1,
    "oob_penalty": -1.0,
    "win_reward": 100.0,
    "death_penalty": -100.0,
}
_MAX_ID = 2**31 - 1
_FLOATS = {
    "dist_to_boss": (0, 100),
    "boss_z_relative": (-100, 100),
    "elapsed_frames": (0, 10**6),
    "sdf_value": (-15, 15),
    "sdf_normal_x": (-1, 1),
    "sdf_normal_y": (-1, 1),
    "hero_hp_frac": (0, 1),
    "hero_stamina_frac": (0, 1),
    "boss_hp_frac": (0, 1),
}
_ENCODER = Encoder(("boss_unscaled", "arena_edge_unscaled", "hp", "stamina"))


class EldenRingEnv(gymnasium.Env):
    """Each `step` waits for the next tick of a fixed clock. docs/live.md lists the observations.

    `dodge` is Discrete(2) with forward held, and `move` is MultiBinary(5). `attacks` adds a third
    choice or a sixth key. `rules` are the keys of `Rules`, and `rewards` those of `RewardTerms`.
    The first `reset` times some rolls, as `rl play` does, unless `correct_timing` is off.
    """

    def __init__(
        self,
        setup: Setup | str | None = None,
        *,
        actions: Literal["dodge", "move"] = "dodge",
        attacks: bool = False,
        max_steps: int = 1024,
        rewards: Mapping[str, Any] | None = None,
        frame_size: tuple[int, int] | None = None,
        dataset: str | None = None,
        correct_timing: bool = True,
        **rules: Any,
    ) -> None:
        if actions not in ("dodge", "move"):
            raise RanniError(f"There is no action space {actions!r}. Choose dodge or move.")
        setup = setup if isinstance(setup, Setup) else Setup.load(setup)
        self._terms = RewardTerms.parse(USUAL_REWARDS | dict(rewards or {}), "rewards")
        usual = {"refund_player_hp": True, "teleport": True, "needed": ["HeroSp"] * attacks}
        usual |= self._terms.model_dump(include={"soft_margin", "hard_margin"})
        checked = Rules.parse(usual | rules, "The options")
        self._max_steps, self._frame_size = max_steps, frame_size
        self._anim_ids = setup.profile.demo_vocabulary
        params = EncoderParams(arena=setup.profile.boundary and setup.profile.boundary.field())
        self._encoder = OnlinePolicy(_ENCODER, params, _ENCODER.initial_state, setup.profile)
        arguments = {"setup": setup, "actions": actions, "attacks": attacks, "max_steps": max_steps}
        arguments |= {"rewards": rewards, "frame_size": frame_size, "dataset": dataset, **rules}
        arguments["correct_timing"] = correct_timing
        self._untimed = correct_timing and "release_shift_steps" not in rules
        self.spec = EnvSpec(
            "Ranni/EldenRing-v0", type(self), nondeterministic=True, kwargs=arguments
        )
        moves = actions == "move"
        self._actions = ActionSet(
            (MOVE_ACTIONS if moves else DODGE_ACTIONS).chosen + ("attack",) * attacks
        )
        count = len(self._actions.chosen)
        self.action_space = spaces.MultiBinary(count) if moves else spaces.Discrete(1 + count)
        self.observation_space = self._observation_space()
        self._fresh = attacks and not checked.refund_boss_hp
        game = Game(setup, checked, self._actions.used, frames=bool(frame_size))
        self._recorder = Recorder(game, dataset, "gymnasium")
        self._stream = FrameStream(game.link, *frame_size) if frame_size else None
        self._under_way = False
        atexit.register(self.close)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        """A fight that is under way goes on, unless the boss can be hurt or `options["fresh"]`."""
        super().reset(seed=seed)
        if self._untimed:
            match_usual_timing(self._recorder.game)
            self._untimed = False
        if self._stream:
            self._stream.latest()  # The first is waited for before the episode's clock starts.
        sample = self._recorder.reset(
            self._max_steps, fresh=(options or {}).get("fresh", self._fresh)
        )
        self._under_way = True
        self._encoder.reset()
        return self._observe(sample, NO_KEYS)

    def step(self, action: Any) -> tuple[dict, float, bool, bool, dict]:
        if not self._under_way:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset.")
        discrete = isinstance(self.action_space, spaces.Discrete)
        if not self.action_space.contains(int(action) if discrete else np.asarray(action)):
            raise RanniError(f"{action!r} is not in {self.action_space}.")
        one_hot = np.arange(len(self._actions.chosen)) + 1 == action if discrete else action
        keys = self._actions.to_keys(np.asarray(one_hot, bool))

        def reward(sample: Sample) -> float:
            return float(
                self._terms.reward(events_of(sample, keys, self._recorder.game.sampler.latest))
            )

        sample = self._recorder.step(choice_of(keys), reward)
        observation, info = self._observe(sample, keys)
        terminated, self._under_way = sample.outcome in ("won", "died"), sample.outcome is None
        return observation, reward(sample), terminated, not (terminated or self._under_way), info

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._stream:
            self._stream.close()
        self._recorder.close()

    def _observation_space(self) -> spaces.Dict:
        parts: dict[str, spaces.Space] = {
            name: spaces.Box(*bounds, (1,)) for name, bounds in _FLOATS.items()
        }
        parts["anim_idx"] = spaces.Discrete(len(self._anim_ids) + 1)
        parts |= {
            f"{who}_anim_id": spaces.Box(-_MAX_ID - 1, _MAX_ID, (1,), np.int32)
            for who in ("boss", "hero")
        }
        if self._frame_size:
            parts["frame"] = spaces.Box(0, 255, (*self._frame_size[::-1], 3), np.uint8)
        return spaces.Dict(parts)

    def _observe(self, sample: Sample, keys: np.ndarray) -> tuple[dict, dict]:
        """A value that could not be read repeats its last good one, except in `info`."""
        known = self._recorder.game.sampler.latest
        seen = self._encoder.see(sample._replace(values=dict(known)), keys)
        anim_id = int(known["NpcAnimId"])
        hero_hp, boss_hp = seen["hp"]
        shares = hero_hp, seen["stamina"][0], boss_hp
        numbers = (*seen["boss_unscaled"], *seen["arena_edge_unscaled"], *shares)
        observation: dict[str, Any] = {
            name: np.clip([value], *bounds).astype(np.float32)
            for (name, bounds), value in zip(_FLOATS.items(), numbers, strict=True)
        }
        observation["anim_idx"] = np.int64(
            anim_id in self._anim_ids and self._anim_ids.index(anim_id) + 1
        )
        observation["boss_anim_id"] = np.array([anim_id], np.int32)
        observation["hero_anim_id"] = np.array([known.get("HeroAnimId", 0)], np.int32)
        info = sample._asdict()
        if self._stream:
            observation["frame"], info["frame_age_s"] = self._stream.latest()
        return observation, info
