"""The keys that the duel task adds to a training config."""

from typing import Any

from pydantic import Field

from ranni_datasets.util.files import Document
from ranni_rl.duel.rules import Rules, Side

DEFAULTS: dict[str, Any] = {  # where the task's differ from PPO's
    "total_timesteps": 40_000_000,
    "learning_rate": 3e-3,
    "gamma": 0.98,
    "gae_lambda": 0.9,
    "ent_coef": 0.003,
    "initial_key_prob": 0.3,
}


class DuelSettings(Document):
    duel_side: Side = Field(default="tarnished", description="Who learns the duel")
    duel_rules: Rules = Field(default=Rules(), description="Changes to the duel's rules")
