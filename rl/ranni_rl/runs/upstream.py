"""Translating the configs of the two PPO trainers in dhmnr/ProjectRanni, here "upstream"."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note
from ranni_datasets.util.settings import overlaid
from ranni_models.artifacts.folder import CARD_NAME
from ranni_rl.ppo.config import PpoConfig
from ranni_rl.runs.config import TrainConfig

GROUPS = ("ppo", "env")  # Only the trainer that also moves has the first.
UPSTREAM_ROLLOUT_STEPS = 2048
_NO_USE = {
    key: reason
    for keys, reason in {
        "host": "only --host starts live play",
        "track wandb_project wandb_entity": "only --track logs to Weights & Biases",
        "exp_name log_dir checkpoint_dir resume_from": "--out names the run, and resumes it",
        "log_interval save_interval eval_interval rudder_save_freq": "save_freq sets all saving",
        "env_id boundary_path player_dodge_anim_min player_dodge_anim_max": "the profile has these",
        "launch_game save_file_name save_file_dir": "see --siphon and --restore-save",
        "refund_player_hp refund_boss_hp": "the task decides",
        "normalize_advantages": "advantages are always normalised",
        "anim_embed_dim": "the first hidden layer embeds animations",
        "live_plot plot_position plot_size": "report.html has the charts",
    }.items()
    for key in keys.split()
}
# Upstream turns a shaper on by naming its model. Each has its keys' prefix, and the weight
# that turns it on here.
_SHAPERS = {
    "dodge_window_model": ("dodge_window", "dodge_window_reward", 2.0),
    "world_model": ("world_model", "world_model_dodge_bonus", 1.0),
    "rudder_model": ("rudder", "rudder_credit_scale", 1.0),
}
_CONSTANT = {
    "learning_rate": {"anneal_lr": False},
    "ent_coef": {"anneal_ent": False},
    "dodge_penalty": {"final_dodge_penalty": None},
}


def is_upstream(settings: Mapping[str, Any]) -> bool:
    return any(key in settings for key in (*GROUPS, "hidden_dim", "exp_name"))


def from_upstream(
    settings: Mapping[str, Any], overrides: Mapping[str, Any], live: bool
) -> dict[str, Any]:
    """Our settings for a config of upstream's, under the user's `overrides`. Says what changed."""
    draft, overrides = _Draft(_ungrouped(settings)), _ungrouped(overrides)
    _Draft(overrides).rename_widths()
    draft.drop({key: _NO_USE[key] for key in draft.keys if key in _NO_USE})
    draft.rename_widths()
    draft.add_implied(moves="ppo" in settings)
    for model in _SHAPERS:
        draft.translate_shaper(model, overrides)
    draft.keys = {key: value for key, value in draft.keys.items() if key not in overrides}
    given = overrides | ({"live": True} if live else {})
    draft.split_rollout(given)
    unused = draft.parse(given).unused(draft.keys)
    draft.drop({key: f"no effect without {condition}" for key, condition in unused.items()})
    note(draft.account(overrides))
    return overlaid(draft.keys, overrides)


def _ungrouped(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A key at the top level wins over one in a group."""
    flat: dict[str, Any] = {}
    for group in GROUPS:
        if not isinstance(keys := settings.get(group) or {}, Mapping):
            raise RanniError(f"The config: {group} must hold indented lines of 'key: value'.")
        flat |= keys
    return flat | {key: value for key, value in settings.items() if key not in GROUPS}


class _Draft:
    """Settings being translated, with a record of each change for the user."""

    def __init__(self, keys: dict[str, Any]) -> None:
        self.keys = keys
        self._added: dict[str, str] = {}  # each key, and why
        self._dropped: dict[str, str] = {}
        self._fitted: list[str] = []

    def parse(self, overrides: Mapping[str, Any]) -> TrainConfig:
        return TrainConfig.parse(overlaid(self.keys, overrides), "The config")

    def drop(self, reasons: Mapping[str, str]) -> None:
        for key, reason in reasons.items():
            del self.keys[key]
            if not self._added.pop(key, None):
                self._dropped[key] = reason

    def add(self, keys: Mapping[str, Any], reason: str) -> None:
        for key in (key for key in keys if key not in self.keys):
            self.keys[key], self._added[key] = keys[key], reason

    def rename_widths(self) -> None:
        if "hidden_dims" in self.keys:
            self.add({"hidden_sizes": self.keys.pop("hidden_dims")}, "from hidden_dims")
        if "hidden_dim" in self.keys:
            self.add({"hidden_sizes": [self.keys.pop("hidden_dim")] * 2}, "from hidden_dim")

    def add_implied(self, moves: bool) -> None:
        """What upstream's code fixes, and so its files leave out."""
        moving = {"task": "move", "activation": "tanh", "shared_trunk": False}
        self.add(moving if moves else {"task": "dodge"}, "fixed in that trainer's code")
        for key, constant in _CONSTANT.items():
            if key in self.keys:
                self.add(constant, "that trainer anneals nothing")

    def translate_shaper(self, model: str, overrides: Mapping[str, Any]) -> None:
        (prefix, weight, usual), named = _SHAPERS[model], self.keys.get(model)
        if not (named or overrides.get(model)):
            own = [key for key in self.keys if str(key).startswith(prefix)]
            self.drop(dict.fromkeys(own, f"no {model} is named"))
        elif isinstance(named, str) and model not in overrides and not _is_readable(named):
            self.add({weight: usual}, "to turn its shaper on")
            if overrides.get(weight, self.keys[weight]) or model == "world_model":
                del self.keys[model]
                self._fitted.append(f"{model} {named}")

    def split_rollout(self, overrides: Mapping[str, Any]) -> None:
        """Split one long rollout over many environments, keeping its steps and updates."""
        budget = self.keys.keys() & {"total_timesteps", "num_steps", "num_envs"}
        if not budget or overrides.keys() & {"num_steps", "num_envs"}:
            self.add({} if not budget else {"num_envs": 1}, "that trainer plays one game")
            return
        self.keys = {"num_envs": 1, "num_steps": UPSTREAM_ROLLOUT_STEPS} | self.keys
        config, usual = self.parse(overrides), PpoConfig().num_steps
        if config.in_real_time or (rollout := config.rollout_steps) <= usual:
            return
        steps = next(x for x in range(usual, rollout + 1) if rollout % x == 0)
        del self.keys["num_envs"], self.keys["num_steps"]
        split = {"num_envs": rollout // steps, "num_steps": steps}
        self.add(split, f"the same rollouts of {rollout:,} steps, played side by side")

    def account(self, overrides: Mapping[str, Any]) -> str:
        added = {f"{k} {self.keys[k]}": why for k, why in self._added.items() if k not in overrides}
        added |= dict.fromkeys(self._fitted, "not readable here, so fitted to the dataset")
        lines = ["This config is upstream's. Translated:", *_by_reason(added)]
        lines += ["Of no use here:", *_by_reason(self._dropped)] if self._dropped else []
        return "\n".join([*lines, "Its other keys apply as they are."])


def _is_readable(model: str) -> bool:
    """Upstream's windows files are readable. Its model files are for other networks."""
    path = Path(model)
    return (path.suffix == ".json" and path.is_file()) or (path / CARD_NAME).is_file()


def _by_reason(reasons: Mapping[str, str]) -> list[str]:
    return [
        f"  {', '.join(key for key in reasons if reasons[key] == reason)} ({reason})"
        for reason in dict.fromkeys(reasons.values())
    ]
